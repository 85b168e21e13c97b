/* PMIx_Log and PMIx_Job_control. libpmix itself removes the files that ranks register with it. */
#include "wireup/pmix/serve.h"

/* Open MPI 5 prints its fatal errors no other way. */
static void print(struct hub *hub, struct upcall *log)
{
    const struct exchange_job *job = terms_job(hub, log->caller.nspace);
    const struct exchange *exchange = job ? job->exchange : NULL;
    for (struct reader in = {.rest = span_of(log->data)}; exchange && in.rest.size;) {
        const bool to_stderr = unpack_u32(&in);
        exchange->ops->print(exchange->owner, log->caller.rank, to_stderr, unpack_string(&in));
    }
    upcall_end(log,
               exchange && evbuffer_get_length(log->data) ? PMIX_SUCCESS : PMIX_ERR_NOT_SUPPORTED);
}

void control_log(const pmix_proc_t *caller, const pmix_info_t data[], size_t data_count,
                 const pmix_info_t directives[], size_t directive_count, pmix_op_cbfunc_t done,
                 void *context)
{
    (void)directives, (void)directive_count;
    struct upcall *log = upcall_create(caller, NULL, 0, context);
    for (const pmix_info_t *item = data; item < data + data_count; item++) {
        const char *error_text = info_text(item, 1, PMIX_LOG_STDERR);
        const char *text = error_text ? error_text : info_text(item, 1, PMIX_LOG_STDOUT);
        if (text) {
            pack_u32(log->data, error_text != NULL);
            pack_string(log->data, text);
        }
    }
    log->done.op = done;
    upcall_post(log, print);
}

static void send_signal(struct hub *hub, struct upcall *control)
{
    struct rankset targets = {0};
    const pmix_proc_t *procs = control->proc_count ? control->procs : &control->caller;
    const uint32_t caller = terms_process(hub, &control->caller);
    /* No targets means the caller's job. */
    control->caller.rank = PMIX_RANK_WILDCARD;
    if (terms_add_processes(hub, procs, control->proc_count ? control->proc_count : 1, &targets)) {
        struct evbuffer *body = evbuffer_new();
        pack_u32(body, control->number);
        pack_u32(body, control->flag);
        rankset_pack(&targets, body);
        hub_call(hub, SERVICE_SIGNAL, caller, body, upcall_end_with, control);
    } else {
        upcall_end(control, PMIX_ERR_NOT_FOUND);
    }
    rankset_clear(&targets);
}

static void finish(struct upcall *control)
{
    control->done.info(control->status, NULL, 0, control->context, NULL, NULL);
}

pmix_status_t control_job(const pmix_proc_t *caller, const pmix_proc_t targets[],
                          size_t target_count, const pmix_info_t info[], size_t info_count,
                          pmix_info_cbfunc_t done, void *context)
{
    static const struct {
        const char *key;
        uint32_t number;
    } actions[] = {{PMIX_JOB_CTRL_KILL, SIGKILL},
                   {PMIX_JOB_CTRL_TERMINATE, SIGTERM},
                   {PMIX_JOB_CTRL_PAUSE, SIGSTOP},
                   {PMIX_JOB_CTRL_RESUME, SIGCONT}};
    uint32_t number = info_number(info, info_count, PMIX_JOB_CTRL_SIGNAL);
    bool ending = false;
    for (size_t i = 0; !number && i < COUNT_OF(actions); i++) {
        number = info_flag(info, info_count, actions[i].key) ? actions[i].number : 0;
        ending = number == SIGKILL || number == SIGTERM;
    }
    if (!number)
        return PMIX_ERR_NOT_SUPPORTED;
    struct upcall *control = upcall_create(caller, targets, target_count, context);
    control->number = number;
    control->flag = ending;
    control->finish = finish;
    control->done.info = done;
    return upcall_post(control, send_signal);
}
