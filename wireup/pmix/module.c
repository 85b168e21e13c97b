/* Starts libpmix, and follows each rank from init to finalize or abort. */
#include "wireup/pmix/module.h"

#include <stdlib.h>
#include <string.h>

#include "util/module.h"
#include "wireup/pmix/register.h"
#include "wireup/pmix/relay.h"
#include "wireup/pmix/serve.h"

/* While there is one, nothing may wait for libpmix: its thread blocks on a new connection until
 * the relay has passed the rank's greeting on. */
static struct relay *relay;
static uint16_t port;

enum step {
    STEP_INIT,
    STEP_FINALIZE,
    STEP_ABORT
};

static void take_step(struct hub *hub, struct upcall *step)
{
    const struct exchange_job *job = terms_job(hub, step->caller.nspace);
    struct exchange *exchange = job ? job->exchange : NULL;
    const uint32_t rank = step->caller.rank;
    if (exchange && exchange_local_rank(exchange, rank) >= 0) {
        if (step->number == STEP_INIT)
            exchange_rank_init(exchange, rank, COLLECTIVE_PMIX);
        else if (step->number == STEP_FINALIZE)
            exchange_rank_finalize(exchange, rank);
        else
            exchange->ops->abort(exchange->owner, rank, step->status, false, step->text);
    }
    upcall_end(step, PMIX_SUCCESS);
}

static void post_step(enum step kind, const pmix_proc_t *proc, int code, const char *reason)
{
    struct upcall *step = upcall_create(proc, NULL, 0, NULL);
    step->number = kind;
    step->status = code;
    step->text = xstrdup(reason);
    upcall_post(step, take_step);
}

static pmix_status_t on_connected(const pmix_proc_t *proc, void *object, pmix_op_cbfunc_t done,
                                  void *context)
{
    (void)object, (void)done, (void)context;
    post_step(STEP_INIT, proc, 0, "");
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalized(const pmix_proc_t *proc, void *object, pmix_op_cbfunc_t done,
                                  void *context)
{
    (void)object, (void)done, (void)context;
    post_step(STEP_FINALIZE, proc, 0, "");
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_abort(const pmix_proc_t *proc, void *object, int code, const char message[],
                              pmix_proc_t targets[], size_t target_count, pmix_op_cbfunc_t done,
                              void *context)
{
    (void)object, (void)targets, (void)target_count, (void)done, (void)context;
    /* Open MPI has printed its reason, and passes a placeholder. */
    const bool has_reason = message && strcmp(message, "N/A") != 0;
    /* Never answered: the rank waits to be stopped with the rest, so none sees it vanish. */
    post_step(STEP_ABORT, proc, code, has_reason ? message : "");
    return PMIX_SUCCESS;
}

/* libpmix answers "not supported" for what is missing here. */
static pmix_server_module_t upcalls = {
    .client_connected = on_connected,
    .client_finalized = on_finalized,
    .abort = on_abort,
    .fence_nb = collective_fence,
    .connect = collective_connect,
    .disconnect = collective_disconnect,
    .group = collective_group,
    .direct_modex = modex_fetch,
    .spawn = spawn_request,
    .publish = names_publish,
    .lookup = names_look_up,
    .unpublish = names_unpublish,
    .notify_event = events_forward,
    .query = query_answer,
    .log = control_log,
    .job_control = control_job,
    .tool_connected = tools_admit,
};

static pmix_status_t init_server(const struct hub *hub, const struct exchange_job *job)
{
    void *list = PMIx_Info_list_start();
    PMIx_Info_list_add(list, PMIX_SERVER_NSPACE, PMIX_SERVER_NAME, PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_SERVER_RANK, &hub->host, PMIX_PROC_RANK);
    PMIx_Info_list_add(list, PMIX_SERVER_TMPDIR, hub->directory, PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_SYSTEM_TMPDIR, hub->directory, PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_HOSTNAME, job->layout->nodes.items[job->node], PMIX_STRING);
    list_add_flag(list, PMIX_HOSTNAME_KEEP_FQDN, true);
    list_add_u32(list, PMIX_NODEID, job->node);
    list_add_flag(list, PMIX_SERVER_TOOL_SUPPORT, job->tools_pid);
    /* Only a gateway has streams to print to. Without this, libpmix 6 dies of its first warning. */
    list_add_flag(list, PMIX_IOF_LOCAL_OUTPUT, false);
    /* One discovery of the hardware for the host, not one for each rank. */
    list_add_flag(list, PMIX_SERVER_SHARE_TOPOLOGY, true);
    pmix_data_array_t *info = list_to_array(list);
    const pmix_status_t status = PMIx_server_init(&upcalls, info->array, info->size);
    array_release(info);
    return status;
}

static void on_job_added(const struct exchange_job *job)
{
    struct error error;
    if (register_job(upcalls_hub(), job, !relay, &error) < 0 && job->exchange)
        exchange_fail(job->exchange, "%s", error.text);
}

static void on_job_removed(const struct exchange_job *job)
{
    modex_job_ended();
    events_tell_of_end(upcalls_hub(), job);
    deregister_job(job, false);
}

/* libpmix itself is left running: finalizing it takes time and can wait on dead ranks, and its
 * files are all in the job's directory. */
static void on_closing(void)
{
    const struct hub *hub = upcalls_hub();
    relay_destroy(relay);
    for (size_t i = 0; hub->observer && i < hub->job_count; i++)
        deregister_job(hub->jobs[i], true);
    modex_stop();
    upcalls_stop();
}

static int prepare_rank(const struct exchange_job *job, uint32_t rank, struct env *env,
                        struct error *error)
{
    const pmix_proc_t proc = terms_rank(job, rank);
    char **entries = NULL;
    const pmix_status_t status = PMIx_server_setup_fork(&proc, &entries);
    for (char **entry = entries; entry && *entry; entry++) {
        env_put(env, *entry);
        free(*entry);
    }
    free(entries);
    if (status != PMIX_SUCCESS)
        return FAIL(error, "libpmix cannot set up a rank: %s", PMIx_Error_string(status));
    return 0;
}

/* Its URI is NAME.RANK;tcp4://127.0.0.1:PORT. */
static int find_port(const struct exchange_job *job, struct error *error)
{
    struct env real = {0};
    const int result = prepare_rank(job, job->local_ranks[0], &real, error);
    const char *uri = env_get(&real, "PMIX_SERVER_URI4");
    if (uri && strstr(uri, ";tcp4://127.0.0.1:"))
        port = (uint16_t)strtoul(strrchr(uri, ':') + 1, NULL, 10);
    env_clear(&real);
    return result;
}

uint16_t server_port(void)
{
    return port;
}

static int start(struct exchange *first, struct error *error)
{
    static const struct hub_observer observer = {on_job_added, on_job_removed, on_closing};
    struct hub *hub = first->hub;
    if (upcalls_start(hub, error) < 0)
        return -1;
    modex_start(hub);
    const pmix_status_t status = init_server(hub, first->job);
    int result = status == PMIX_SUCCESS
                     ? 0
                     : FAIL(error, "cannot start libpmix: %s", PMIx_Error_string(status));
    for (size_t i = 0; result == 0 && i < hub->job_count; i++)
        result = register_job(hub, hub->jobs[i], true, error);
    if (result < 0 || find_port(first->job, error) < 0) {
        on_closing();
        return -1;
    }
    hub->observer = &observer;
    return 0;
}

static int add_to_relay(int fd, struct error *error)
{
    if (!relay)
        relay = relay_create(upcalls_hub()->loop, port);
    return port ? relay_add(relay, fd, error)
                : FAIL(error, "libpmix is not listening on 127.0.0.1; try --pmi pmix");
}

static void settle(void)
{
    upcalls_drain();
    modex_rank_exited();
}

static void receive(struct span message)
{
    struct reader in = {.rest = message};
    const enum message_type type = unpack_u32(&in);
    if (type == MESSAGE_EVENT)
        events_receive(upcalls_hub(), &in);
    else
        modex_receive(type, &in);
}

MODULE_EXPORT const struct pmix_module rollcall_pmix_module = {
    .start = start,
    .prepare_rank = prepare_rank,
    .relay = add_to_relay,
    .settle = settle,
    .mourn = events_tell_of_death,
    .receive = receive,
};
