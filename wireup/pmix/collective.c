/* Fences, connects, disconnects and groups. libpmix calls once this host's members are all in. */
#include "wireup/pmix/serve.h"

#include <stdlib.h>
#include <string.h>

#include "util/process.h"

/* libpmix 4 keeps its own timer running on all but a fence, and does not survive an answer after
 * that has gone off. So ours go off earlier, and an answer that is still too late is dropped. */
enum {
    EARLIER_MS = 250,
    MARGIN_MS = 50,
    HAS_OWN_TIMER = PMIX_VERSION_MAJOR < 5,
};

static bool is_too_late(const struct upcall *upcall)
{
    return HAS_OWN_TIMER && upcall->timeout_ms &&
           (uint64_t)process_age_ms() >
               upcall->since_ms + upcall->timeout_ms + EARLIER_MS - MARGIN_MS;
}

/* Within one job, a fence that has lost a member ends the launch, unless the job expects faults. */
static void enter(struct hub *hub, struct upcall *upcall)
{
    struct rankset members = {0};
    if (!terms_add_processes(hub, upcall->procs, upcall->proc_count, &members)) {
        rankset_clear(&members);
        upcall_end(upcall, PMIX_ERR_NOT_FOUND);
        return;
    }
    struct share share = {COLLECTIVE_PMIX,       &members,     0,
                          span_of(upcall->data), upcall->text, upcall->timeout_ms,
                          upcall->text != NULL};
    for (size_t i = 0, jobs = 0; i < hub->job_count; i++) {
        const struct exchange_job *job = hub->jobs[i];
        const struct rankset world = {&(struct rank_range){job->id, job->id + job->layout->size},
                                      1};
        if (!rankset_meet(&world, &members, &(uint32_t){0}))
            continue;
        share.tolerant |= ++jobs > 1 || (job->exchange && job->exchange->fault_tolerant);
        /* If libpmix has lost a member, it stays open, and fails when that one's exit is seen. */
        for (uint32_t j = 0; upcall->status == PMIX_SUCCESS && j < job->local_size; j++)
            share.ranks += rankset_has(&members, job->id + job->local_ranks[j]);
    }
    hub_enter(hub, &share, upcall_end_with, upcall);
    rankset_clear(&members);
}

/* Takes over the tag, which a fence does not have. */
static struct upcall *prepare(const pmix_proc_t procs[], size_t proc_count,
                              const pmix_info_t info[], size_t info_count, char *tag, void *context)
{
    struct upcall *upcall = upcall_create(NULL, procs, proc_count, context);
    const pmix_value_t *local = info_find(info, info_count, PMIX_LOCAL_COLLECTIVE_STATUS);
    upcall->status = local ? local->data.status : PMIX_SUCCESS;
    upcall->text = tag;
    upcall->since_ms = (uint64_t)process_age_ms();
    upcall->timeout_ms = 1000ULL * info_number(info, info_count, PMIX_TIMEOUT);
    if (upcall->timeout_ms && tag && HAS_OWN_TIMER)
        upcall->timeout_ms -= EARLIER_MS;
    return upcall;
}

pmix_status_t collective_fence(const pmix_proc_t procs[], size_t proc_count,
                               const pmix_info_t info[], size_t info_count, char *data, size_t size,
                               pmix_modex_cbfunc_t done, void *context)
{
    struct upcall *fence = prepare(procs, proc_count, info, info_count, NULL, context);
    fence->finish = upcall_finish_modex;
    fence->done.modex = done;
    if (size)
        evbuffer_add(fence->data, data, size);
    free(data);
    return upcall_post(fence, enter);
}

static void finish_plain(struct upcall *upcall)
{
    if (!is_too_late(upcall))
        upcall->done.op(upcall->status, upcall->context);
}

/* Every host knows of every job, so to connect is only to meet. */
static pmix_status_t meet(struct upcall *upcall, pmix_op_cbfunc_t done)
{
    upcall->finish = finish_plain;
    upcall->done.op = done;
    return upcall_post(upcall, enter);
}

pmix_status_t collective_connect(const pmix_proc_t procs[], size_t proc_count,
                                 const pmix_info_t info[], size_t info_count, pmix_op_cbfunc_t done,
                                 void *context)
{
    return meet(prepare(procs, proc_count, info, info_count, xstrdup("connect"), context), done);
}

pmix_status_t collective_disconnect(const pmix_proc_t procs[], size_t proc_count,
                                    const pmix_info_t info[], size_t info_count,
                                    pmix_op_cbfunc_t done, void *context)
{
    return meet(prepare(procs, proc_count, info, info_count, xstrdup("disconnect"), context), done);
}

static void finish_group(struct upcall *group)
{
    if (is_too_late(group))
        return;
    void *list = PMIx_Info_list_start();
    const struct span shares = span_of(group->data);
    if (group->flag)
        PMIx_Info_list_add(list, PMIX_GROUP_CONTEXT_ID, &(size_t){group->number}, PMIX_SIZE);
    PMIx_Info_list_add(list, PMIX_GROUP_MEMBERSHIP,
                       &(pmix_data_array_t){PMIX_PROC, group->proc_count, group->procs},
                       PMIX_DATA_ARRAY);
    if (shares.size)
        PMIx_Info_list_add(list, PMIX_GROUP_ENDPT_DATA,
                           &(pmix_byte_object_t){(char *)shares.data, shares.size},
                           PMIX_BYTE_OBJECT);
    pmix_data_array_t *results = list_to_array(list);
    group->done.info(group->status, results->array, results->size, group->context, array_release,
                     results);
}

pmix_status_t collective_group(pmix_group_operation_t operation, char name[],
                               const pmix_proc_t procs[], size_t proc_count,
                               const pmix_info_t info[], size_t info_count, pmix_info_cbfunc_t done,
                               void *context)
{
    /* Members that name only some of their group, and learn of the rest from us. */
    if (!proc_count || info_find(info, info_count, "pmix.grp.btstrp") ||
        info_find(info, info_count, "pmix.grp.add"))
        return PMIX_ERR_NOT_SUPPORTED;
    struct upcall *group = prepare(procs, proc_count, info, info_count,
                                   xasprintf("group %d %s", (int)operation, name), context);
    const pmix_value_t *share = info_find(info, info_count, PMIX_GROUP_ENDPT_DATA);
    if (share && share->type == PMIX_BYTE_OBJECT && share->data.bo.size)
        evbuffer_add(group->data, share->data.bo.bytes, share->data.bo.size);
    group->flag = info_flag(info, info_count, PMIX_GROUP_ASSIGN_CONTEXT_ID);
    group->finish = finish_group;
    group->done.info = done;
    return upcall_post(group, enter);
}
