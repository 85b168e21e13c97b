/* A connect, disconnect or fence that has members in other launches, as when two meet through
 * MPI_Comm_accept. Each launch goes through these steps:
 *
 * 1. Its hosts fetch from libpmix what their members have put, and join that in a collective.
 * 2. The host of its first member has the head trade that, and the members' layouts, for the same
 *    from the other launches.
 * 3. A second collective brings those to its other hosts, which register the foreign jobs and keep
 *    their data. So no rank needs anything of another launch afterwards. */
#include "wireup/pmix/server.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "util/list.h"

struct met_job {
    char *namespace_name;
    uint32_t size;
    struct blob **modexes; /* by rank; NULL for one that we have not met */
    LIST_ENTRY(met_job) link;
};

struct joint_collective {
    struct upcall *upcall;
    uint32_t id;
    uint64_t key;
    struct rankset members; /* in this launch */
    uint32_t ranks;         /* on this host */
    struct evbuffer *share;
    LIST_ENTRY(joint_collective) link;
};

static struct {
    LIST_HEAD(, met_job) jobs;
    LIST_HEAD(, joint_collective) collectives;
    uint32_t last_id;
} foreign;

bool foreign_is_among(const struct wireup_host *host, const pmix_proc_t *procs, size_t count)
{
    while (count && !proc_is_foreign(host, &procs[count - 1]))
        count--;
    return count;
}

static struct met_job *find_job(const char *namespace_name)
{
    struct met_job *job = LIST_FIRST(&foreign.jobs);
    while (job && strcmp(job->namespace_name, namespace_name) != 0)
        job = LIST_NEXT(job, link);
    return job;
}

const struct blob *foreign_modex_of(const pmix_proc_t *proc)
{
    const struct met_job *job = find_job(proc->nspace);
    return job && proc->rank < job->size ? job->modexes[proc->rank] : NULL;
}

static bool add_job(const struct foreign_job *told)
{
    const struct layout *layout = &told->layout;
    if (find_job(told->namespace_name))
        return true;
    AUTO_FREE uint32_t *node_ranks = xcalloc(layout->nodes.count, sizeof *node_ranks);
    const struct exchange_job described = {
        .parent = NOBODY,
        .name = told->name,
        .secret_name = told->namespace_name,
        .layout = layout,
        .node_ranks = node_ranks,
        .programs = &(struct exchange_program){0, layout->size, &(struct words){0}, "/", NULL},
        .program_count = 1,
        .universe_size = layout->size,
        .node = (uint32_t)layout->nodes.count,
    };
    if (strlen(told->namespace_name) > PMIX_MAX_NSLEN ||
        register_job(upcalls_host(), &described, false, &(struct error){{0}}) < 0)
        return false;
    struct met_job *job = xmalloc(sizeof *job);
    *job = (struct met_job){.namespace_name = xstrdup(told->namespace_name),
                            .size = layout->size,
                            .modexes = xcalloc(layout->size, sizeof(struct blob *))};
    LIST_INSERT_HEAD(&foreign.jobs, job, link);
    return true;
}

static bool add_modex(const struct foreign_modex *told)
{
    const struct met_job *job = find_job(told->namespace_name);
    if (!job || told->rank >= job->size)
        return false;
    blob_release(job->modexes[told->rank]);
    job->modexes[told->rank] = blob_copy(told->data);
    return true;
}

static enum outcome take_shares(struct span shares)
{
    enum outcome outcome = OUTCOME_DONE;
    for (struct reader in = {.rest = shares}; in.rest.size && outcome == OUTCOME_DONE;) {
        struct foreign_share share = {0};
        record_read(foreign_share_visit, &share, &in);
        bool valid = !in.failed;
        for (size_t i = 0; valid && i < share.job_count; i++)
            valid = add_job(&share.jobs[i]);
        for (size_t i = 0; valid && i < share.modex_count; i++)
            valid = add_modex(&share.modexes[i]);
        outcome = valid ? share.outcome : OUTCOME_REFUSED;
        record_clear(foreign_share_visit, &share);
    }
    return outcome;
}

static void joint_destroy(struct joint_collective *joint)
{
    LIST_REMOVE(joint, link);
    rankset_clear(&joint->members);
    evbuffer_free(joint->share);
    free(joint);
}

static void end(struct joint_collective *joint, enum outcome outcome)
{
    struct upcall *upcall = joint->upcall;
    joint_destroy(joint);
    collective_end(upcall, &(struct result){.outcome = outcome});
}

static void enter_step(struct joint_collective *joint, int step, struct span data, result_fn *done)
{
    AUTO_FREE char *tag = xasprintf("joint %016" PRIx64 " %d", joint->key, step);
    const struct share share = {COLLECTIVE_PMIX,
                                &joint->members,
                                joint->ranks,
                                data,
                                tag,
                                .timeout_ms = joint->upcall->collective.timeout_ms,
                                .tolerant = true};
    wireup_host_enter(upcalls_host(), &share, done, joint);
}

static void on_spread(void *joint, const struct result *result)
{
    end(joint, result->outcome == OUTCOME_DONE ? take_shares(result->data) : result->outcome);
}

static void on_traded(void *joint, const struct result *result)
{
    AUTO(buffer_free) struct evbuffer *failure = evbuffer_new();
    record_pack(foreign_share_visit, &(struct foreign_share){.outcome = result->outcome}, failure);
    enter_step(joint, 3, result->outcome == OUTCOME_DONE ? result->data : span_of(failure),
               on_spread);
}

static void ignore(void *context, const struct result *result)
{
    (void)context, (void)result;
}

static void list_launches(const struct upcall *upcall, struct meeting *meeting)
{
    for (size_t i = 0; i < upcall->proc_count; i++) {
        const char *name = upcall->procs[i].nspace;
        AUTO_FREE char *launch = xstrndup(name, namespace_launch_length(name));
        if (!proc_is_foreign(upcalls_host(), &upcall->procs[i]))
            meeting->sender = meeting->sender ? meeting->sender : xstrdup(launch);
        else if (!meeting->others.count ||
                 !is_one_of(launch, (const char *const *)meeting->others.items))
            words_add(&meeting->others, launch);
    }
}

/* The other launches wait for this also if the first step has failed. */
static void trade(struct joint_collective *joint, const struct result *gathered)
{
    struct wireup_host *host = upcalls_host();
    struct foreign_share own = {.outcome = gathered->outcome};
    for (size_t i = 0; i < host->job_count; i++) {
        const struct exchange_job *job = host->jobs[i];
        const struct rankset world = {&(struct rank_range){job->id, job->id + job->layout->size},
                                      1};
        if (rankset_first_common(&world, &joint->members, &(uint32_t){0}))
            APPEND(own.jobs, own.job_count,
                   (struct foreign_job){job->name, job->secret_name, *job->layout});
    }
    AUTO(buffer_free) struct evbuffer *share = evbuffer_new();
    record_pack(foreign_share_visit, &own, share);
    free(own.jobs);
    if (gathered->data.size)
        evbuffer_add(share, gathered->data.data, gathered->data.size);
    struct meeting meeting = {.key = joint->key,
                              .timeout_ms = joint->upcall->collective.timeout_ms,
                              .share = span_of(share)};
    list_launches(joint->upcall, &meeting);
    wireup_host_call(host, SERVICE_MEET, joint->members.ranges[0].first, meeting_visit, &meeting,
                     gathered->outcome == OUTCOME_DONE ? on_traded : ignore, joint);
    record_clear(meeting_visit, &meeting);
}

static void on_gathered(void *context, const struct result *result)
{
    struct joint_collective *joint = context;
    const uint32_t first = joint->members.ranges[0].first;
    const struct exchange_job *job = wireup_host_job_of(upcalls_host(), first);
    const bool leads = job && layout_node_of(job->layout, first - job->id) == job->node;
    if (leads)
        trade(joint, result);
    if (result->outcome != OUTCOME_DONE)
        end(joint, result->outcome);
    else if (!leads)
        enter_step(joint, 3, (struct span){0}, on_spread);
}

static struct joint_collective *find_joint(uint32_t id)
{
    struct joint_collective *joint = LIST_FIRST(&foreign.collectives);
    while (joint && joint->id != id)
        joint = LIST_NEXT(joint, link);
    return joint;
}

static void note_fetched(struct wireup_host *host, struct upcall *fetch)
{
    (void)host;
    const struct joint_collective *joint = find_joint(fetch->number);
    struct foreign_modex modex = {fetch->caller.nspace, fetch->caller.rank, span_of(fetch->data)};
    if (joint && modex.data.size)
        record_pack(foreign_share_visit,
                    &(struct foreign_share){.modexes = &modex, .modex_count = 1}, joint->share);
    upcall_end(fetch, PMIX_SUCCESS);
}

static void on_fetched(pmix_status_t status, char *data, size_t size, void *fetch)
{
    upcall_set_data(fetch, (struct span){data, status == PMIX_SUCCESS ? size : 0});
    upcall_post(fetch, note_fetched);
}

static void gather(struct wireup_host *host, struct upcall *marker)
{
    (void)host;
    struct joint_collective *joint = find_joint(marker->number);
    if (joint)
        enter_step(joint, 1, span_of(joint->share), on_gathered);
    upcall_end(marker, PMIX_SUCCESS);
}

/* libpmix never answers a fetch for a rank that has put nothing. But it works in sequence, so when
 * it gets here, it has answered all the others. */
static void after_fetches(struct upcall *marker)
{
    struct upcall *next = upcall_create(NULL, NULL, 0, NULL);
    next->number = marker->number;
    upcall_post(next, gather);
}

static void fetch_members(const struct wireup_host *host, const struct joint_collective *joint)
{
    for (size_t i = 0; i < host->job_count; i++) {
        const struct exchange_job *job = host->jobs[i];
        for (uint32_t j = 0; j < job->local_size; j++) {
            if (!rankset_has(&joint->members, job->id + job->local_ranks[j]))
                continue;
            const pmix_proc_t proc = rank_to_proc(job, job->local_ranks[j]);
            struct upcall *fetch = upcall_create(&proc, NULL, 0, NULL);
            fetch->number = joint->id;
            if (PMIx_server_dmodex_request(&proc, on_fetched, fetch) != PMIX_SUCCESS)
                upcall_end(fetch, PMIX_SUCCESS);
        }
    }
}

/* A sum, because each launch may list the members in its own order. */
static uint64_t key_of(const struct upcall *upcall)
{
    uint64_t key = HASH_START;
    hash_bytes(&key, upcall->text, upcall->text ? strlen(upcall->text) : 0);
    for (size_t i = 0; i < upcall->proc_count; i++) {
        const pmix_proc_t *proc = &upcall->procs[i];
        AUTO_FREE char *name = xasprintf("%u %s", proc->rank, proc->nspace);
        uint64_t hash = HASH_START;
        hash_bytes(&hash, name, strlen(name));
        key += hash;
    }
    return key;
}

bool foreign_has_entered(const struct upcall *upcall)
{
    const uint64_t key = key_of(upcall);
    const struct joint_collective *joint = LIST_FIRST(&foreign.collectives);
    while (joint && joint->key != key)
        joint = LIST_NEXT(joint, link);
    return joint;
}

void foreign_enter(struct wireup_host *host, struct upcall *upcall, const struct share *own)
{
    /* A group needs a number that is unique in all its members' launches. */
    if (own->tag && starts_with(own->tag, "group ")) {
        upcall_end(upcall, PMIX_ERR_NOT_SUPPORTED);
        return;
    }
    struct joint_collective *joint = xmalloc(sizeof *joint);
    *joint = (struct joint_collective){.upcall = upcall,
                                       .id = ++foreign.last_id,
                                       .key = key_of(upcall),
                                       .ranks = own->ranks,
                                       .share = evbuffer_new()};
    rankset_add_set(&joint->members, own->members);
    LIST_INSERT_HEAD(&foreign.collectives, joint, link);
    fetch_members(host, joint);
    struct upcall *marker = upcall_create(NULL, NULL, 0, NULL);
    marker->number = joint->id;
    marker->finish = after_fetches;
    upcall_end(marker, PMIX_SUCCESS);
}

void foreign_stop(void)
{
    LIST_FOREACH_SAFE (joint, &foreign.collectives, link) {
        evbuffer_free(joint->upcall->data);
        free(joint->upcall->text);
        free(joint->upcall);
        joint_destroy(joint);
    }
    LIST_FOREACH_SAFE (job, &foreign.jobs, link) {
        LIST_REMOVE(job, link);
        for (uint32_t rank = 0; rank < job->size; rank++)
            blob_release(job->modexes[rank]);
        free(job->modexes);
        free(job->namespace_name);
        free(job);
    }
}
