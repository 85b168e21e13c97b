/* Starts libpmix, and follows each rank from init to finalize or abort. */
#include "wireup/pmix/module.h"

#include <pmix.h>
#include <pmix_server.h>
#include <stdlib.h>
#include <string.h>

#include "util/module.h"
#include "wireup/pmix/log.h"
#include "wireup/pmix/modex.h"
#include "wireup/pmix/register.h"
#include "wireup/pmix/upcall.h"

static const char *namespace_name;

enum event_type {
    EVENT_INIT,
    EVENT_FINALIZE,
    EVENT_ABORT
};

struct rank_event {
    enum event_type type;
    uint32_t rank;
    int code;
    char *reason;
};

static void run_event(struct exchange *exchange, void *argument)
{
    struct rank_event *event = argument;
    if (event->type == EVENT_INIT) {
        exchange_rank_init(exchange, event->rank, COLLECTIVE_PMIX);
    } else if (event->type == EVENT_FINALIZE) {
        exchange_rank_finalize(exchange, event->rank);
    } else {
        exchange->ops->abort(exchange->owner, event->rank, event->code, false, event->reason);
    }
    free(event->reason);
    free(event);
}

static void post_event(enum event_type type, const pmix_proc_t *proc, int code, const char *reason)
{
    struct rank_event *event = xmalloc(sizeof *event);
    *event = (struct rank_event){type, proc->rank, code, xstrdup(reason)};
    upcall_post(run_event, event);
}

static pmix_status_t on_connected(const pmix_proc_t *proc, void *object, pmix_op_cbfunc_t done,
                                  void *context)
{
    (void)object, (void)done, (void)context;
    post_event(EVENT_INIT, proc, 0, "");
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalized(const pmix_proc_t *proc, void *object, pmix_op_cbfunc_t done,
                                  void *context)
{
    (void)object, (void)done, (void)context;
    post_event(EVENT_FINALIZE, proc, 0, "");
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
    post_event(EVENT_ABORT, proc, code, has_reason ? message : "");
    return PMIX_SUCCESS;
}

static pmix_status_t init_server(const struct exchange_job *job)
{
    static pmix_server_module_t upcalls = {
        .client_connected = on_connected,
        .client_finalized = on_finalized,
        .abort = on_abort,
        .fence_nb = modex_fence,
        .direct_modex = modex_fetch,
        .log = log_print,
    };
    const bool yes = true;
    void *list = PMIx_Info_list_start();
    PMIx_Info_list_add(list, PMIX_SERVER_NSPACE, PMIX_SERVER_NAME, PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_SERVER_RANK, &job->node, PMIX_PROC_RANK);
    PMIx_Info_list_add(list, PMIX_SERVER_TMPDIR, job->directory, PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_SYSTEM_TMPDIR, job->directory, PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_HOSTNAME, job->layout->nodes.items[job->node], PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_HOSTNAME_KEEP_FQDN, &yes, PMIX_BOOL);
    PMIx_Info_list_add(list, PMIX_NODEID, &job->node, PMIX_UINT32);
    /* One discovery of the hardware for the host, not one for each rank. */
    PMIx_Info_list_add(list, PMIX_SERVER_SHARE_TOPOLOGY, &yes, PMIX_BOOL);
    pmix_data_array_t info;
    PMIx_Info_list_convert(list, &info);
    PMIx_Info_list_release(list);
    const pmix_status_t status = PMIx_server_init(&upcalls, info.array, info.size);
    PMIX_DATA_ARRAY_DESTRUCT(&info);
    return status;
}

/* libpmix itself is left running: finalizing it takes time and can wait on dead ranks, and its
 * files are all in the job's directory. */
static void stop(void)
{
    modex_stop();
    upcalls_stop();
}

static int start(struct exchange *exchange, struct error *error)
{
    if (upcalls_start(exchange, error) < 0)
        return -1;
    modex_start(exchange);
    namespace_name = exchange->job->secret_name;
    const pmix_status_t status = init_server(exchange->job);
    if (status != PMIX_SUCCESS)
        error_set(error, "cannot start libpmix: %s", PMIx_Error_string(status));
    else if (register_job(exchange, error) == 0)
        return 0;
    stop();
    return -1;
}

static int prepare_rank(uint32_t rank, struct env *env, struct error *error)
{
    pmix_proc_t proc;
    PMIX_LOAD_PROCID(&proc, namespace_name, rank);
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

static void settle(uint32_t rank)
{
    (void)rank;
    upcalls_drain();
    modex_rank_exited();
}

static void on_notified(pmix_status_t status, void *info)
{
    (void)status;
    PMIX_DATA_ARRAY_DESTRUCT((pmix_data_array_t *)info);
    free(info);
}

static void mourn(uint32_t rank)
{
    pmix_proc_t proc;
    PMIX_LOAD_PROCID(&proc, namespace_name, rank);
    void *list = PMIx_Info_list_start();
    PMIx_Info_list_add(list, PMIX_EVENT_AFFECTED_PROC, &proc, PMIX_PROC);
    pmix_data_array_t *info = xmalloc(sizeof *info);
    PMIx_Info_list_convert(list, info);
    PMIx_Info_list_release(list);
    if (PMIx_Notify_event(PMIX_ERR_PROC_TERM_WO_SYNC, &proc, PMIX_RANGE_LOCAL, info->array,
                          info->size, on_notified, info) != PMIX_SUCCESS)
        on_notified(PMIX_ERROR, info);
}

MODULE_EXPORT const struct pmix_module rollcall_pmix_module = {
    .start = start,
    .stop = stop,
    .prepare_rank = prepare_rank,
    .settle = settle,
    .mourn = mourn,
    .receive = modex_receive,
};
