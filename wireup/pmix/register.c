/* Tells libpmix about a job: all that a rank can learn with PMIx_Get before any fence. */
#include "wireup/pmix/server.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wireup/pmix/job_data.h"
#include "wireup/pmix/rank_keys.h"
#include "wireup/pmix/shared_segment.h"
#include "wireup/pmix/translator.h"

/* A rank's keys take 10 KiB on their way to libpmix. */
enum {
    RANKS_AT_ONCE = 512
};

static struct {
    const struct exchange_job *job;
    bool completed;
} outlined;

static void add_directory(void *list, const char *key, char *path)
{
    mkdir(path, S_IRWXU);
    info_take_text(list, key, path);
}

/* Each node's ranks, with commas between them. */
static struct words list_ranks_by_node(const struct layout *layout)
{
    AUTO_FREE struct evbuffer **ranks = xcalloc(layout->nodes.count, sizeof *ranks);
    for (size_t node = 0; node < layout->nodes.count; node++)
        ranks[node] = evbuffer_new();
    for (uint32_t rank = 0; rank < layout->size; rank++) {
        struct evbuffer *text = ranks[layout_node_of(layout, rank)];
        evbuffer_add_printf(text, "%s%u", evbuffer_get_length(text) ? "," : "", rank);
    }
    struct words lists = {0};
    for (size_t node = 0; node < layout->nodes.count; node++)
        words_take(&lists, buffer_to_string(ranks[node]));
    return lists;
}

/* From the node and process maps libpmix derives each node's peers, leader and size. "raw:" is
 * plain text, which for libpmix 3 has no mark: the compact forms garble host names that differ only
 * in leading zeros. */
static void add_maps(void *list, const struct layout *layout)
{
    const char *plain = PMIX_VERSION_MAJOR < 4 ? "" : "raw:";
    AUTO(words_clear) struct words ranks = list_ranks_by_node(layout);
    AUTO_FREE char *nodes = words_join(&layout->nodes, ",");
    AUTO_FREE char *procs = words_join(&ranks, ";");
    info_take_text(list, PMIX_NODE_MAP, xasprintf("%s%s", plain, nodes));
    info_take_text(list, PMIX_PROC_MAP, xasprintf("%s%s", plain, procs));
}

/* What libpmix would derive from the maps, less the record of 1.5 KiB that it adds for
 * each rank. */
static void add_nodes(void *list, const struct layout *layout)
{
    AUTO(words_clear) struct words ranks = list_ranks_by_node(layout);
    AUTO_FREE uint32_t *sizes = layout_count_by_node(layout);
    info_add_u32(list, PMIX_NUM_NODES, (uint32_t)layout->nodes.count);
    info_take_text(list, PMIX_NODE_LIST, words_join(&layout->nodes, ","));
    for (uint32_t node = 0; node < layout->nodes.count; node++) {
        void *keys = PMIx_Info_list_start();
        info_add_text(keys, PMIX_HOSTNAME, layout->nodes.items[node]);
        info_add_u32(keys, PMIX_NODEID, node);
        info_add_text(keys, PMIX_LOCAL_PEERS, ranks.items[node]);
        info_add_rank(keys, PMIX_LOCALLDR, (pmix_rank_t)strtoul(ranks.items[node], NULL, 10));
        info_add_u32(keys, PMIX_LOCAL_SIZE, sizes[node]);
        info_add_list(list, PMIX_NODE_INFO_ARRAY, keys);
    }
}

/* libpmix 4 answers a client with an error unless it has a record of the last rank. */
static void add_last_rank(void *list, const struct exchange_job *job)
{
    const uint32_t last = job->layout->size - 1;
    void *proc = PMIx_Info_list_start();
    info_add_rank(proc, PMIX_RANK, last);
    info_add_u32(proc, PMIX_APPNUM, exchange_program_of(job, last));
    info_add_list(list, PMIX_PROC_DATA, proc);
}

static void add_programs(void *list, const struct exchange_job *job)
{
    for (size_t i = 0; i < job->program_count; i++) {
        const struct exchange_program *program = &job->programs[i];
        void *app = PMIx_Info_list_start();
        info_add_u32(app, PMIX_APPNUM, (uint32_t)i);
        info_add_u32(app, PMIX_APP_SIZE, program->count);
        info_add_u32(app, PMIX_MAX_PROCS, job->universe_size);
        info_add_rank(app, PMIX_APPLDR, program->first);
        info_take_text(app, PMIX_APP_ARGV, words_join(program->argv, " "));
        info_add_text(app, PMIX_WDIR, program->directory);
        if (program->set)
            info_add_text(app, PMIX_PSET_NAME, program->set);
        info_add_list(list, PMIX_APP_INFO_ARRAY, app);
    }
}

static void add_key(void *list, const char *key, const void *value, pmix_data_type_t type)
{
    PMIx_Info_list_add(list, key, value, type);
}

/* Adds some from `first` on, which is where `keys` has come to. */
static void add_ranks(void *list, const struct exchange_job *job, struct rank_keys *keys,
                      uint32_t first)
{
    for (uint32_t rank = first; rank < job->layout->size && rank < first + RANKS_AT_ONCE; rank++) {
        void *proc = PMIx_Info_list_start();
        info_add_rank(proc, PMIX_RANK, rank); /* must come first */
        rank_keys_next(keys, add_key, proc);
        info_add_list(list, PMIX_PROC_DATA, proc);
    }
}

/* A client older than libpmix 3.2 looks for its host's keys among the job's. libpmix copies them
 * there only if it knows the client's version, which the relay hides from libpmix 6. */
static void add_host_for_old_clients(void *list, const struct exchange_job *job, uint32_t node_size)
{
    struct evbuffer *peers = evbuffer_new();
    for (uint32_t i = 0; i < job->local_size; i++)
        evbuffer_add_printf(peers, "%s%u", i ? "," : "", job->local_ranks[i]);
    void *keys = PMIx_Info_list_start();
    info_take_text(keys, PMIX_LOCAL_PEERS, buffer_to_string(peers));
    info_add_u32(keys, PMIX_LOCAL_SIZE, job->local_size);
    info_add_rank(keys, PMIX_LOCALLDR, job->local_ranks[0]);
    info_add_u32(keys, PMIX_NODE_SIZE, node_size);
    info_add_list(list, PMIX_JOB_INFO_ARRAY, keys);
}

static void add_this_host(void *list, const struct wireup_host *host,
                          const struct exchange_job *job)
{
    AUTO_FREE pmix_proc_t *procs = NULL;
    uint32_t count = 0;
    for (size_t i = 0; i < host->job_count; i++) {
        for (uint32_t j = 0; j < host->jobs[i]->local_size; j++)
            APPEND(procs, count, rank_to_proc(host->jobs[i], host->jobs[i]->local_ranks[j]));
    }
    info_add_u32(list, PMIX_NODE_SIZE, count);
    if (server_crashes_on_old_clients(PMIx_Get_version()))
        add_host_for_old_clients(list, job, count);
    info_add_array(list, PMIX_LOCAL_PROCS, procs, count, PMIX_PROC);
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    info_add_text(list, PMIX_HOSTNAME_ALIASES, name);
    /* Open MPI 5 takes the key's presence as true. */
    if (job->oversubscribed)
        info_add_flag(list, PMIX_NODE_OVERSUBSCRIBED, true);
    /* Open MPI removes these when it is done with them, so they must not be libpmix's own. */
    add_directory(list, PMIX_TMPDIR, xasprintf("%s/session", job->directory));
    add_directory(list, PMIX_NSDIR, xasprintf("%s/session/job", job->directory));
    info_add_flag(list, PMIX_TDIR_RMCLEAN, true);
}

static void *describe(const struct wireup_host *host, const struct exchange_job *job)
{
    void *list = PMIx_Info_list_start();
    info_add_u32(list, PMIX_SESSION_ID, (uint32_t)strtoull(job->name, NULL, 16) >> 1);
    info_add_text(list, PMIX_SERVER_NSPACE, PMIX_SERVER_NAME);
    info_add_rank(list, PMIX_SERVER_RANK, host->host);
    info_add_text(list, PMIX_NSPACE, job->secret_name);
    info_add_text(list, PMIX_JOBID, job->name);
    info_add_u32(list, PMIX_JOB_SIZE, job->layout->size);
    info_add_u32(list, PMIX_UNIV_SIZE, job->universe_size);
    info_add_u32(list, PMIX_MAX_PROCS, job->universe_size);
    info_add_u32(list, PMIX_JOB_NUM_APPS, (uint32_t)job->program_count);
    info_add_rank(list, PMIX_NPROC_OFFSET, job->id);
    if (job == outlined.job) {
        add_nodes(list, job->layout);
        add_last_rank(list, job);
    } else {
        add_maps(list, job->layout);
    }
    if (job->local_size)
        add_this_host(list, host, job);
    add_programs(list, job);
    return list;
}

static void on_registered(pmix_status_t status, void *info)
{
    (void)status;
    if (info)
        info_array_release(info);
}

/* Consumes the list. libpmix adds it to what it has of the job, but takes the size as it
 * is given. */
static pmix_status_t register_list(const struct exchange_job *job, uint32_t local_size, void *list,
                                   bool wait)
{
    const pmix_proc_t proc = rank_to_proc(job, PMIX_RANK_WILDCARD);
    pmix_data_array_t *info = info_to_array(list);
    const pmix_status_t status = PMIx_server_register_nspace(
        proc.nspace, (int)local_size, info->array, info->size, wait ? NULL : on_registered, info);
    if (wait || status != PMIX_SUCCESS)
        info_array_release(info);
    return status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
}

/* The first ranks go with what the list has already. */
static pmix_status_t register_ranks(const struct wireup_host *host, const struct exchange_job *job,
                                    uint32_t local_size, void *list, bool wait)
{
    struct rank_keys *keys = rank_keys_create(host, job);
    pmix_status_t status = PMIX_SUCCESS;
    for (uint32_t first = 0; status == PMIX_SUCCESS && first < job->layout->size;
         first += RANKS_AT_ONCE) {
        if (first)
            list = PMIx_Info_list_start();
        add_ranks(list, job, keys, first);
        status = register_list(job, local_size, list, wait);
    }
    rank_keys_destroy(keys);
    return status;
}

int register_job(const struct wireup_host *host, const struct exchange_job *job, bool wait,
                 struct error *error)
{
    if (libpmix_setup()->outlines && host->job_count == 1 && job == host->jobs[0] && !job->id) {
        outlined.job = job;
        outlined.completed = false;
    }
    void *list = describe(host, job);
    pmix_status_t status = job == outlined.job
                               ? register_list(job, job->local_size, list, wait)
                               : register_ranks(host, job, job->local_size, list, wait);
    for (uint32_t i = 0; i < job->local_size; i++) {
        const pmix_proc_t proc = rank_to_proc(job, job->local_ranks[i]);
        if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
            status = PMIx_server_register_client(&proc, geteuid(), getegid(), NULL,
                                                 wait ? NULL : on_registered, NULL);
    }
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        return FAIL(error, "libpmix did not take the job: %s", PMIx_Error_string(status));
    return 0;
}

bool register_is_outlined(const struct exchange_job *job)
{
    return job == outlined.job;
}

/* libpmix takes a client that vanishes off the job's local size, so that fences do without it. */
static uint32_t count_ranks_not_lost(const struct exchange_job *job)
{
    uint32_t count = job->local_size;
    for (uint32_t i = 0; job->exchange && i < job->local_size; i++) {
        const struct rank_progress *rank = exchange_progress(job->exchange, job->local_ranks[i]);
        count -= rank->exited && rank->initialized;
    }
    return count;
}

void register_ranks_after_all(const struct wireup_host *host)
{
    const struct exchange_job *job = outlined.job;
    if (!job || outlined.completed)
        return;
    outlined.completed = true;
    register_ranks(host, job, count_ranks_not_lost(job), PMIx_Info_list_start(), false);
}

void register_size_again(const struct wireup_host *host, const struct exchange_job *job)
{
    static pmix_info_t size_only = {.key = PMIX_REGISTER_NODATA, .value = {PMIX_BOOL, {true}}};
    for (uint32_t i = 0; i < job->local_size; i++) {
        if (rankset_has(&host->exited, job->id + job->local_ranks[i]))
            return;
    }
    const pmix_proc_t proc = rank_to_proc(job, PMIX_RANK_WILDCARD);
    PMIx_server_register_nspace(proc.nspace, (int)job->local_size, &size_only, 1, on_registered,
                                NULL);
}

void deregister_job(const struct exchange_job *job, bool wait)
{
    if (job == outlined.job) {
        outlined.job = NULL;
        job_data_forget();
    }
    if (job->parent == NOBODY)
        shared_segment_forget();
    pmix_proc_t proc = rank_to_proc(job, PMIX_RANK_WILDCARD);
    for (uint32_t i = 0; i < job->local_size; i++) {
        proc.rank = job->local_ranks[i];
        PMIx_server_deregister_client(&proc, on_registered, NULL);
    }
    PMIx_server_deregister_nspace(proc.nspace, wait ? NULL : on_registered, NULL);
}
