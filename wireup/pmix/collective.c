/* Fences, connects, disconnects and groups. libpmix calls once this host's members have all
 * entered. */
#include "wireup/pmix/server.h"

#include <stdlib.h>
#include <string.h>

#include "util/process.h"

/* libpmix 3 keeps its own timer running on every collective, and 4 on all but a fence. Neither
 * survives an answer after that timer has gone off. So our timer goes off earlier, and an answer
 * that is still too late is dropped. */
enum {
    EARLIER_MS = 250,
    MARGIN_MS = 50,
};

static bool has_own_timer(const struct upcall *upcall)
{
    return upcall->collective.timeout_ms && PMIX_VERSION_MAJOR < (upcall->text ? 5 : 4);
}

static bool is_too_late(const struct upcall *upcall)
{
    const uint64_t timeout_ms = upcall->collective.timeout_ms;
    return has_own_timer(upcall) && (uint64_t)process_age_ms() > upcall->collective.started_ms +
                                                                     timeout_ms + EARLIER_MS -
                                                                     MARGIN_MS;
}

/* libpmix keeps a fence of a whole job apart from one that lists all its ranks, and may have both
 * open. To us they are the same collective, so the later one waits here for the earlier to end. */
static struct upcall **queued;
static size_t queued_count;

static upcall_task_fn enter;

void collective_end(void *upcall, const struct result *result)
{
    upcall_end_with(upcall, result);
    AUTO_FREE struct upcall **retried = queued;
    const size_t count = queued_count;
    queued = NULL;
    queued_count = 0;
    for (size_t i = 0; i < count; i++)
        enter(upcalls_host(), retried[i]);
}

/* Within one job, a fence that has lost a member ends the launch, unless the job expects faults. */
static void enter(struct wireup_host *host, struct upcall *upcall)
{
    struct rankset members = {0};
    const bool foreign = foreign_is_among(host, upcall->procs, upcall->proc_count);
    if (!procs_to_processes(host, upcall->procs, upcall->proc_count, &members) ||
        (foreign && !members.range_count)) {
        rankset_clear(&members);
        upcall_end(upcall, PMIX_ERR_NOT_FOUND);
        return;
    }
    struct share share = {COLLECTIVE_PMIX, &members, .data = span_of(upcall->data)};
    share.tag = upcall->text;
    share.timeout_ms = upcall->collective.timeout_ms;
    share.tolerant = upcall->text != NULL;
    for (size_t i = 0, jobs = 0; i < host->job_count; i++) {
        const struct exchange_job *job = host->jobs[i];
        const struct rankset world = {&(struct rank_range){job->id, job->id + job->layout->size},
                                      1};
        if (!rankset_first_common(&world, &members, &(uint32_t){0}))
            continue;
        share.tolerant |= ++jobs > 1 || (job->exchange && job->exchange->fault_tolerant);
        /* If libpmix has lost a member, nobody here is counted, so the collective stays open
         * until that member's exit fails it. */
        for (uint32_t j = 0; upcall->status == PMIX_SUCCESS && j < job->local_size; j++)
            share.ranks += rankset_has(&members, job->id + job->local_ranks[j]);
    }
    if (foreign ? foreign_has_entered(upcall) : wireup_host_has_entered(host, &share))
        APPEND(queued, queued_count, upcall);
    else if (foreign)
        foreign_enter(host, upcall, &share);
    else
        wireup_host_enter(host, &share, collective_end, upcall);
    rankset_clear(&members);
}

/* Takes over the tag, which is NULL for a fence. */
static struct upcall *prepare(const pmix_proc_t procs[], size_t proc_count,
                              const pmix_info_t info[], size_t info_count, char *tag, void *context)
{
    struct upcall *upcall = upcall_create(NULL, procs, proc_count, context);
    const pmix_value_t *local = info_find(info, info_count, PMIX_LOCAL_COLLECTIVE_STATUS);
    upcall->status = local ? local->data.status : PMIX_SUCCESS;
    upcall->text = tag;
    upcall->collective.started_ms = (uint64_t)process_age_ms();
    upcall->collective.timeout_ms = 1000ULL * info_number(info, info_count, PMIX_TIMEOUT);
    if (has_own_timer(upcall))
        upcall->collective.timeout_ms -= EARLIER_MS;
    return upcall;
}

static void finish_fence(struct upcall *fence)
{
    if (!is_too_late(fence))
        upcall_finish_modex(fence);
}

pmix_status_t upcall_fence(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
                           size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                           void *context)
{
    struct upcall *fence = prepare(procs, proc_count, info, info_count, NULL, context);
    fence->finish = finish_fence;
    fence->done.modex = done;
    upcall_set_data(fence, (struct span){data, size});
    free(data);
    return upcall_post(fence, enter);
}

static void finish_barrier(struct upcall *upcall)
{
    if (!is_too_late(upcall))
        upcall->done.op(upcall->status, upcall->context);
}

/* Every host knows of all the launch's jobs, so connecting and disconnecting are only barriers. */
static pmix_status_t post_barrier(struct upcall *upcall, pmix_op_cbfunc_t done)
{
    upcall->finish = finish_barrier;
    upcall->done.op = done;
    return upcall_post(upcall, enter);
}

pmix_status_t upcall_connect(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
                             size_t info_count, pmix_op_cbfunc_t done, void *context)
{
    return post_barrier(prepare(procs, proc_count, info, info_count, xstrdup("connect"), context),
                        done);
}

pmix_status_t upcall_disconnect(const pmix_proc_t procs[], size_t proc_count,
                                const pmix_info_t info[], size_t info_count, pmix_op_cbfunc_t done,
                                void *context)
{
    return post_barrier(
        prepare(procs, proc_count, info, info_count, xstrdup("disconnect"), context), done);
}

#if PMIX_VERSION_MAJOR >= 4

static void finish_group(struct upcall *group)
{
    if (is_too_late(group))
        return;
    void *list = PMIx_Info_list_start();
    const struct span shares = span_of(group->data);
    if (group->collective.wants_context_id)
        PMIx_Info_list_add(list, PMIX_GROUP_CONTEXT_ID, &(size_t){group->number}, PMIX_SIZE);
    info_add_array(list, PMIX_GROUP_MEMBERSHIP, group->procs, group->proc_count, PMIX_PROC);
    if (shares.size)
        PMIx_Info_list_add(list, PMIX_GROUP_ENDPT_DATA,
                           &(pmix_byte_object_t){(char *)shares.data, shares.size},
                           PMIX_BYTE_OBJECT);
    pmix_data_array_t *results = info_to_array(list);
    group->done.info(group->status, results->array, results->size, group->context,
                     info_array_release, results);
}

pmix_status_t upcall_group(pmix_group_operation_t operation, char name[], const pmix_proc_t procs[],
                           size_t proc_count, const pmix_info_t info[], size_t info_count,
                           pmix_info_cbfunc_t done, void *context)
{
    /* With these attributes, members name only part of the group and expect us to find the rest. */
    if (!proc_count || info_find(info, info_count, "pmix.grp.btstrp") ||
        info_find(info, info_count, "pmix.grp.add"))
        return PMIX_ERR_NOT_SUPPORTED;
    struct upcall *group = prepare(procs, proc_count, info, info_count,
                                   xasprintf("group %d %s", (int)operation, name), context);
    const pmix_value_t *share = info_find(info, info_count, PMIX_GROUP_ENDPT_DATA);
    if (share && share->type == PMIX_BYTE_OBJECT)
        upcall_set_data(group, (struct span){share->data.bo.bytes, share->data.bo.size});
    group->collective.wants_context_id = info_flag(info, info_count, PMIX_GROUP_ASSIGN_CONTEXT_ID);
    group->finish = finish_group;
    group->done.info = done;
    return upcall_post(group, enter);
}

#endif
