/* Events: those that ranks raise, on their way to other hosts, and those that we raise. */
#include "wireup/pmix/serve.h"

#include <stdlib.h>
#include <string.h>

#include "wireup/pmix/module.h"

/* libpmix's mark on an event that it has passed to its own clients. */
static const char seen_here[] = "pmix.srvr.internal.notify";

/* What libpmix borrows until it has told the ranks. */
struct notice {
    pmix_proc_t source;
    pmix_data_array_t *info;
};

static void on_notified(pmix_status_t status, void *context)
{
    (void)status;
    struct notice *notice = context;
    array_release(notice->info);
    free(notice);
}

/* In news of a death, Open MPI 5 takes any attribute that is a single process for a dead one. */
static void add_as_array(void *list, const char *key, const pmix_proc_t *proc)
{
    PMIx_Info_list_add(list, key, &(pmix_data_array_t){PMIX_PROC, 1, (void *)proc},
                       PMIX_DATA_ARRAY);
}

/* To this host's ranks, or with a target, to those of them that it names. Consumes the list. */
static void notify(pmix_status_t code, const pmix_proc_t *source, const pmix_proc_t *target,
                   pmix_data_range_t range, void *list)
{
    if (target)
        add_as_array(list, PMIX_EVENT_CUSTOM_RANGE, target);
    struct notice *notice = xcalloc(1, sizeof *notice);
    *notice = (struct notice){*source, list_to_array(list)};
    if (PMIx_Notify_event(code, &notice->source, target ? PMIX_RANGE_CUSTOM : range,
                          notice->info->array, notice->info->size, on_notified,
                          notice) != PMIX_SUCCESS)
        on_notified(PMIX_ERROR, notice);
}

static void broadcast(struct hub *hub, struct upcall *event)
{
    struct evbuffer *message = evbuffer_new();
    pack_u32(message, MESSAGE_EVENT);
    pack_u32(message, hub->host);
    evbuffer_add_buffer(message, event->data);
    hub->ops->send(hub->owner, EVERY_HOST, span_of(message));
    evbuffer_free(message);
    upcall_end(event, PMIX_SUCCESS);
}

pmix_status_t events_forward(pmix_status_t code, const pmix_proc_t *source, pmix_data_range_t range,
                             pmix_info_t info[], size_t info_count, pmix_op_cbfunc_t done,
                             void *context)
{
    (void)done, (void)context;
    if (range == PMIX_RANGE_RM || range == PMIX_RANGE_LOCAL || range == PMIX_RANGE_PROC_LOCAL ||
        strcmp(source->nspace, PMIX_SERVER_NAME) == 0)
        return PMIX_OPERATION_SUCCEEDED;
    struct upcall *event = upcall_create(NULL, NULL, 0, NULL);
    pack_u32(event->data, (uint32_t)code);
    pack_u32(event->data, range);
    pack_string(event->data, source->nspace);
    pack_u32(event->data, source->rank);
    for (size_t i = 0; i < info_count; i++) {
        struct evbuffer *packed = evbuffer_new();
        if (!PMIX_CHECK_KEY(&info[i], seen_here) && terms_pack(&info[i], 1, PMIX_INFO, packed))
            pack_span(event->data, span_of(packed));
        evbuffer_free(packed);
    }
    upcall_post(event, broadcast);
    return PMIX_OPERATION_SUCCEEDED;
}

void events_receive(const struct hub *hub, struct reader *in)
{
    if (unpack_u32(in) == hub->host)
        return;
    const pmix_status_t code = (pmix_status_t)unpack_u32(in);
    const pmix_data_range_t range = (pmix_data_range_t)unpack_u32(in);
    pmix_proc_t source;
    const char *namespace_name = unpack_string(in);
    const pmix_rank_t rank = unpack_u32(in);
    PMIX_LOAD_PROCID(&source, namespace_name, rank);
    void *list = PMIx_Info_list_start();
    while (in->rest.size) {
        pmix_info_t item = {0};
        struct span packed = unpack_span(in);
        if (terms_unpack(&item, 1, PMIX_INFO, &packed))
            PMIx_Info_list_xfer(list, &item);
        PMIx_Value_destruct(&item.value);
    }
    pmix_proc_t job = source;
    job.rank = PMIX_RANK_WILDCARD;
    notify(code, &source, range == PMIX_RANGE_NAMESPACE ? &job : NULL, range, list);
}

/* Only for handlers that ask for the code by name: a runtime's default one ends the process. */
static void *about(const pmix_proc_t *proc, bool plainly)
{
    void *list = PMIx_Info_list_start();
    if (plainly)
        PMIx_Info_list_add(list, PMIX_EVENT_AFFECTED_PROC, proc, PMIX_PROC);
    else
        add_as_array(list, PMIX_EVENT_AFFECTED_PROCS, proc);
    list_add_flag(list, PMIX_EVENT_NON_DEFAULT, true);
    return list;
}

void events_tell_of_death(const struct exchange *survivors, uint32_t process)
{
    const pmix_proc_t dead = terms_proc(survivors->hub, process);
    const pmix_proc_t target = terms_rank(survivors->job, PMIX_RANK_WILDCARD);
    notify(PMIX_EVENT_PROC_TERMINATED, &dead, &target, PMIX_RANGE_CUSTOM, about(&dead, true));
    /* Open MPI 5 always listens for this one, and without ULFM it would abort. */
    notify(PMIX_ERR_PROC_TERM_WO_SYNC, &dead, &target, PMIX_RANGE_CUSTOM,
           about(&dead, survivors->fault_tolerant));
}

void events_tell_of_end(const struct hub *hub, const struct exchange_job *job)
{
    const struct exchange_job *home = hub_job_of(hub, job->parent);
    if (!home || !home->exchange || exchange_local_rank(home->exchange, job->parent - home->id) < 0)
        return;
    const pmix_proc_t ended = terms_rank(job, PMIX_RANK_WILDCARD);
    const pmix_proc_t parent = terms_proc(hub, job->parent);
    void *list = about(&ended, true);
    const pmix_status_t status = job->status ? PMIX_ERR_JOB_NON_ZERO_TERM : PMIX_SUCCESS;
    PMIx_Info_list_add(list, PMIX_JOB_TERM_STATUS, &status, PMIX_STATUS);
    PMIx_Info_list_add(list, PMIX_EXIT_CODE, &job->status, PMIX_INT);
    list_add_flag(list, PMIX_EVENT_DO_NOT_CACHE, true);
    notify(PMIX_EVENT_JOB_END, &ended, &parent, PMIX_RANGE_CUSTOM, list);
}
