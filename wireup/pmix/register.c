#include "wireup/pmix/register.h"

#include <pmix.h>
#include <pmix_server.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_u32(void *list, const char *key, uint32_t value)
{
    PMIx_Info_list_add(list, key, &value, PMIX_UINT32);
}

static void add_u16(void *list, const char *key, uint32_t value)
{
    PMIx_Info_list_add(list, key, &(uint16_t){(uint16_t)value}, PMIX_UINT16);
}

static void add_rank(void *list, const char *key, pmix_rank_t rank)
{
    PMIx_Info_list_add(list, key, &rank, PMIX_PROC_RANK);
}

/* Consumes the inner list. */
static void add_list(void *list, const char *key, void *inner)
{
    pmix_data_array_t array;
    PMIx_Info_list_convert(inner, &array);
    PMIx_Info_list_add(list, key, &array, PMIX_DATA_ARRAY);
    PMIX_DATA_ARRAY_DESTRUCT(&array);
    PMIx_Info_list_release(inner);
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
    char *node_map = buffer_to_string(nodes);
    char *proc_map = buffer_to_string(procs);
    PMIx_Info_list_add(list, PMIX_NODE_MAP, node_map, PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_PROC_MAP, proc_map, PMIX_STRING);
    free(proc_map);
    free(node_map);
    free(ranks);
}

static void add_programs(void *list, const struct exchange_job *job)
{
    for (size_t i = 0; i < job->program_count; i++) {
        const struct exchange_program *program = &job->programs[i];
        char *command = words_join(program->argv, " ");
        void *app = PMIx_Info_list_start();
        add_u32(app, PMIX_APPNUM, (uint32_t)i);
        add_u32(app, PMIX_APP_SIZE, program->count);
        add_rank(app, PMIX_APPLDR, program->first);
        PMIx_Info_list_add(app, PMIX_APP_ARGV, command, PMIX_STRING);
        PMIx_Info_list_add(app, PMIX_WDIR, program->directory, PMIX_STRING);
        add_list(list, PMIX_APP_INFO_ARRAY, app);
        free(command);
    }
}

static void add_ranks(void *list, const struct exchange *exchange)
{
    const struct layout *layout = exchange->job->layout;
    uint32_t *placed = xcalloc(layout->nodes.count, sizeof *placed);
    for (uint32_t rank = 0; rank < layout->size; rank++) {
        const uint32_t node = layout_node_of(layout, rank);
        const uint32_t program = exchange_program_of(exchange, rank);
        void *proc = PMIx_Info_list_start();
        add_rank(proc, PMIX_RANK, rank); /* must come first */
        add_rank(proc, PMIX_GLOBAL_RANK, rank);
        add_rank(proc, PMIX_APP_RANK, rank - exchange->job->programs[program].first);
        add_u32(proc, PMIX_APPNUM, program);
        add_u32(proc, PMIX_NODEID, node);
        add_u16(proc, PMIX_LOCAL_RANK, placed[node]);
        add_u16(proc, PMIX_NODE_RANK, placed[node]++);
        add_list(list, PMIX_PROC_DATA, proc);
    }
    free(placed);
}

/* Open MPI removes these when it is done with them, so they must not be libpmix's own. */
static void add_directories(void *list, const struct exchange_job *job)
{
    char *session = xasprintf("%s/session", job->directory);
    char *own = xasprintf("%s/job", session);
    mkdir(session, S_IRWXU);
    mkdir(own, S_IRWXU);
    PMIx_Info_list_add(list, PMIX_TMPDIR, session, PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_NSDIR, own, PMIX_STRING);
    PMIx_Info_list_add(list, PMIX_TDIR_RMCLEAN, &(bool){true}, PMIX_BOOL);
    free(own);
    free(session);
}

static void *describe(const struct exchange *exchange)
{
    const struct exchange_job *job = exchange->job;
    void *list = PMIx_Info_list_start();
    PMIx_Info_list_add(list, PMIX_JOBID, job->name, PMIX_STRING);
    add_u32(list, PMIX_JOB_SIZE, job->layout->size);
    add_u32(list, PMIX_UNIV_SIZE, job->universe_size);
    add_u32(list, PMIX_MAX_PROCS, job->universe_size);
    add_u32(list, PMIX_JOB_NUM_APPS, (uint32_t)job->program_count);
    add_maps(list, job->layout);
    add_u32(list, PMIX_NODE_SIZE, job->local_size);
    /* Open MPI 5 takes the key's presence as true. */
    if (job->oversubscribed)
        PMIx_Info_list_add(list, PMIX_NODE_OVERSUBSCRIBED, &(bool){true}, PMIX_BOOL);
    add_directories(list, job);
    add_programs(list, job);
    add_ranks(list, exchange);
    return list;
}

static bool succeeded(pmix_status_t status)
{
    return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED;
}

int register_job(const struct exchange *exchange, struct error *error)
{
    const struct exchange_job *job = exchange->job;
    pmix_proc_t proc;
    PMIX_LOAD_PROCID(&proc, job->secret_name, PMIX_RANK_WILDCARD);
    pmix_data_array_t info;
    void *list = describe(exchange);
    PMIx_Info_list_convert(list, &info);
    PMIx_Info_list_release(list);
    pmix_status_t status = PMIx_server_register_nspace(proc.nspace, (int)job->local_size,
                                                       info.array, info.size, NULL, NULL);
    PMIX_DATA_ARRAY_DESTRUCT(&info);
    for (uint32_t i = 0; succeeded(status) && i < job->local_size; i++) {
        proc.rank = job->local_ranks[i];
        status = PMIx_server_register_client(&proc, geteuid(), getegid(), NULL, NULL, NULL);
    }
    if (!succeeded(status))
        return FAIL(error, "libpmix did not take the job: %s", PMIx_Error_string(status));
    return 0;
}
