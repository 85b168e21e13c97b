#include "wireup/pmix/register.h"

#include <limits.h>
#include <pmix_server.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wireup/exchange.h"
#include "wireup/pmix/module.h"
#include "wireup/pmix/terms.h"

static void add_u16(void *list, const char *key, uint32_t value)
{
    PMIx_Info_list_add(list, key, &(uint16_t){(uint16_t)value}, PMIX_UINT16);
}

static void add_rank(void *list, const char *key, pmix_rank_t rank)
{
    PMIx_Info_list_add(list, key, &rank, PMIX_PROC_RANK);
}

/* Frees the text. */
static void add_made(void *list, const char *key, char *text)
{
    PMIx_Info_list_add(list, key, text, PMIX_STRING);
    free(text);
}

static void add_directory(void *list, const char *key, char *path)
{
    mkdir(path, S_IRWXU);
    add_made(list, key, path);
}

/* From these two libpmix derives each node's peers, leader and size. The form "raw:" is plain
 * text; its compact forms garble host names that differ in their leading zeros. */
static void add_maps(void *list, const struct layout *layout)
{
    struct evbuffer **ranks = xcalloc(layout->nodes.count, sizeof *ranks);
    for (uint32_t rank = 0; rank < layout->size; rank++) {
        struct evbuffer **text = &ranks[layout_node_of(layout, rank)];
        const char *comma = *text ? "," : "";
        if (!*text)
            *text = evbuffer_new();
        evbuffer_add_printf(*text, "%s%u", comma, rank);
    }
    struct evbuffer *nodes = evbuffer_new();
    struct evbuffer *procs = evbuffer_new();
    for (size_t node = 0; node < layout->nodes.count; node++) {
        evbuffer_add_printf(nodes, "%s%s", node ? "," : "raw:", layout->nodes.items[node]);
        evbuffer_add_printf(procs, "%s", node ? ";" : "raw:");
        evbuffer_add_buffer(procs, ranks[node]);
        evbuffer_free(ranks[node]);
    }
    add_made(list, PMIX_NODE_MAP, buffer_to_string(nodes));
    add_made(list, PMIX_PROC_MAP, buffer_to_string(procs));
    free(ranks);
}

static void add_programs(void *list, const struct exchange_job *job)
{
    for (size_t i = 0; i < job->program_count; i++) {
        const struct exchange_program *program = &job->programs[i];
        void *app = PMIx_Info_list_start();
        list_add_u32(app, PMIX_APPNUM, (uint32_t)i);
        list_add_u32(app, PMIX_APP_SIZE, program->count);
        list_add_u32(app, PMIX_MAX_PROCS, job->universe_size);
        add_rank(app, PMIX_APPLDR, program->first);
        add_made(app, PMIX_APP_ARGV, words_join(program->argv, " "));
        PMIx_Info_list_add(app, PMIX_WDIR, program->directory, PMIX_STRING);
        if (program->set)
            PMIx_Info_list_add(app, PMIX_PSET_NAME, program->set, PMIX_STRING);
        list_add_list(list, PMIX_APP_INFO_ARRAY, app);
    }
}

/* "SK0:L30:CR0-1" and so on, or NULL. */
static char *locality_of(const char *cpus)
{
    char *text = xasprintf("hwloc:%s", cpus);
    char *locality = NULL;
    pmix_cpuset_t set = {0};
    if (PMIx_Parse_cpuset_string(text, &set) == PMIX_SUCCESS)
        PMIx_server_generate_locality_string(&set, &locality);
    PMIx_Cpuset_destruct(&set);
    free(text);
    return locality;
}

/* A rank that is not bound is wherever we may be. */
static char *common_locality(void)
{
    cpu_set_t allowed;
    struct rankset cpus = {0};
    const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    for (uint32_t cpu = 0; known && cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed))
            rankset_add(&cpus, cpu);
    }
    char *text = rankset_format(&cpus);
    char *locality = known ? locality_of(text) : NULL;
    rankset_clear(&cpus);
    free(text);
    return locality;
}

/* What only a rank's own host knows. `places` has the packages of the ranks before it. */
static void add_local(void *proc, const struct exchange_job *job, const char *common,
                      struct words *places)
{
    const uint32_t local_rank = (uint32_t)places->count;
    char *cpus = job->local_cpus && job->local_cpus[local_rank].range_count
                     ? rankset_format(&job->local_cpus[local_rank])
                     : NULL;
    char *own = cpus ? locality_of(cpus) : NULL;
    const char *locality = cpus ? own : common;
    if (cpus)
        add_made(proc, PMIX_CPUSET, xasprintf("hwloc:%s", cpus));
    if (locality)
        PMIx_Info_list_add(proc, PMIX_LOCALITY_STRING, locality, PMIX_STRING);
    const char *package = locality ? strstr(locality, "SK") : NULL;
    words_take(places, package ? xstrndup(package, strcspn(package, ":")) : xstrdup(""));
    uint32_t package_rank = cpus ? 0 : local_rank;
    for (uint32_t i = 0; cpus && i < local_rank; i++)
        package_rank += strcmp(places->items[i], places->items[local_rank]) == 0;
    add_u16(proc, PMIX_PACKAGE_RANK, package_rank);
    add_directory(proc, PMIX_PROCDIR,
                  xasprintf("%s/session/job/%u", job->directory, job->local_ranks[local_rank]));
    free(own);
    free(cpus);
}

static void add_ranks(void *list, const struct hub *hub, const struct exchange_job *job)
{
    const struct layout *layout = job->layout;
    const pmix_proc_t parent = terms_proc(hub, job->parent);
    uint32_t *placed = xcalloc(layout->nodes.count, sizeof *placed);
    char *common = job->local_size ? common_locality() : NULL;
    struct words places = {0};
    for (uint32_t rank = 0; rank < layout->size; rank++) {
        const uint32_t node = layout_node_of(layout, rank);
        const uint32_t program = exchange_program_of(job, rank);
        void *proc = PMIx_Info_list_start();
        add_rank(proc, PMIX_RANK, rank); /* must come first */
        add_rank(proc, PMIX_GLOBAL_RANK, job->id + rank);
        add_rank(proc, PMIX_APP_RANK, rank - job->programs[program].first);
        list_add_u32(proc, PMIX_APPNUM, program);
        list_add_u32(proc, PMIX_NODEID, node);
        add_u16(proc, PMIX_LOCAL_RANK, placed[node]);
        add_u16(proc, PMIX_NODE_RANK, job->node_ranks[node] + placed[node]++);
        list_add_u32(proc, PMIX_REINCARNATION, 0);
        list_add_flag(proc, PMIX_SPAWNED, job->id != 0);
        if (node == job->node && *parent.nspace)
            PMIx_Info_list_add(proc, PMIX_PARENT_ID, &parent, PMIX_PROC);
        if (job->programs[program].set)
            PMIx_Info_list_add(proc, PMIX_PSET_NAME, job->programs[program].set, PMIX_STRING);
        if (node == job->node)
            add_local(proc, job, common, &places);
        list_add_list(list, PMIX_PROC_DATA, proc);
    }
    words_clear(&places);
    free(common);
    free(placed);
}

static void add_this_host(void *list, const struct hub *hub, const struct exchange_job *job)
{
    pmix_proc_t *procs = NULL;
    uint32_t count = 0;
    for (size_t i = 0; i < hub->job_count; i++) {
        for (uint32_t j = 0; j < hub->jobs[i]->local_size; j++)
            APPEND(procs, count, terms_rank(hub->jobs[i], hub->jobs[i]->local_ranks[j]));
    }
    list_add_u32(list, PMIX_NODE_SIZE, count);
    PMIx_Info_list_add(list, PMIX_LOCAL_PROCS, &(pmix_data_array_t){PMIX_PROC, count, procs},
                       PMIX_DATA_ARRAY);
    free(procs);
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    PMIx_Info_list_add(list, PMIX_HOSTNAME_ALIASES, name, PMIX_STRING);
    /* Open MPI 5 takes the key's presence as true. */
    if (job->oversubscribed)
        list_add_flag(list, PMIX_NODE_OVERSUBSCRIBED, true);
    /* Open MPI removes these when it is done with them, so they must not be libpmix's own. */
    add_directory(list, PMIX_TMPDIR, xasprintf("%s/session", job->directory));
    add_directory(list, PMIX_NSDIR, xasprintf("%s/session/job", job->directory));
    list_add_flag(list, PMIX_TDIR_RMCLEAN, true);
}

static pmix_data_array_t *describe(const struct hub *hub, const struct exchange_job *job)
{
    void *list = PMIx_Info_list_start();
    list_add_u32(list, PMIX_SESSION_ID, (uint32_t)strtoull(job->name, NULL, 16) >> 1);
    PMIx_Info_list_add(list, PMIX_SERVER_NSPACE, PMIX_SERVER_NAME, PMIX_STRING);
    add_rank(list, PMIX_SERVER_RANK, hub->host);
    PMIx_Info_list_add(list, PMIX_NSPACE, job->secret_name, PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_JOBID, job->name, PMIX_STRING);
    list_add_u32(list, PMIX_JOB_SIZE, job->layout->size);
    list_add_u32(list, PMIX_UNIV_SIZE, job->universe_size);
    list_add_u32(list, PMIX_MAX_PROCS, job->universe_size);
    list_add_u32(list, PMIX_JOB_NUM_APPS, (uint32_t)job->program_count);
    add_rank(list, PMIX_NPROC_OFFSET, job->id);
    add_maps(list, job->layout);
    if (job->local_size)
        add_this_host(list, hub, job);
    add_programs(list, job);
    add_ranks(list, hub, job);
    return list_to_array(list);
}

static void on_registered(pmix_status_t status, void *info)
{
    (void)status;
    if (info)
        array_release(info);
}

int register_job(const struct hub *hub, const struct exchange_job *job, bool wait,
                 struct error *error)
{
    const pmix_op_cbfunc_t done = wait ? NULL : on_registered;
    pmix_proc_t proc = terms_rank(job, PMIX_RANK_WILDCARD);
    pmix_data_array_t *info = describe(hub, job);
    pmix_status_t status = PMIx_server_register_nspace(proc.nspace, (int)job->local_size,
                                                       info->array, info->size, done, info);
    if (wait || status != PMIX_SUCCESS)
        array_release(info);
    for (uint32_t i = 0; i < job->local_size; i++) {
        proc.rank = job->local_ranks[i];
        if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
            status = PMIx_server_register_client(&proc, geteuid(), getegid(), NULL, done, NULL);
    }
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        return FAIL(error, "libpmix did not take the job: %s", PMIx_Error_string(status));
    return 0;
}

void deregister_job(const struct exchange_job *job, bool wait)
{
    pmix_proc_t proc = terms_rank(job, PMIX_RANK_WILDCARD);
    for (uint32_t i = 0; i < job->local_size; i++) {
        proc.rank = job->local_ranks[i];
        PMIx_server_deregister_client(&proc, on_registered, NULL);
    }
    PMIx_server_deregister_nspace(proc.nspace, wait ? NULL : on_registered, NULL);
}
