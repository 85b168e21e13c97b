/* pmix_keys SIZE [RANK...]: prints what PMIx_Get tells of the job, and of these ranks or of all. It
 * asks as Open MPI does, only for what the client has without the server. Each line starts with
 * the asking rank. A last line says whether the keys came from a shared store. With ASK_PROGRAM
 * set, it first asks for its program's number without naming a rank. */
#include <err.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pmix_proc_t self;

/* Only what libpmix 2 has too is used, so that the program can run with any version. */
static pmix_value_t *get(const char *namespace_name, pmix_rank_t rank, const char *key)
{
    static const pmix_info_t optional = {.key = PMIX_OPTIONAL, .value = {PMIX_BOOL, {true}}};
    pmix_proc_t whose = {.rank = rank};
    pmix_value_t *value = NULL;
    snprintf(whose.nspace, sizeof whose.nspace, "%s", namespace_name);
    return PMIx_Get(&whose, key, &optional, 1, &value) == PMIX_SUCCESS ? value : NULL;
}

/* The job's name and directory differ from run to run. */
static void print_text(const char *text)
{
    const char *directory = getenv("ROLLCALL_JOB_DIR");
    if (directory && strncmp(text, directory, strlen(directory)) == 0)
        printf("DIRECTORY%s", text + strlen(directory));
    else if (strcmp(text, self.nspace) == 0)
        printf("NAMESPACE");
    else if (strchr(text, '\n'))
        printf("%zu-bytes", strlen(text));
    else
        printf("%s", text);
}

static void print_keys(pmix_rank_t rank, const char *const *keys)
{
    for (; *keys; keys++) {
        const pmix_value_t *value = get(self.nspace, rank, *keys);
        printf(" %s=", *keys + strlen("pmix."));
        if (!value)
            printf("none");
        else if (value->type == PMIX_STRING)
            print_text(value->data.string);
        else if (value->type == PMIX_BOOL)
            printf("%s", value->data.flag ? "true" : "false");
        else if (value->type == PMIX_UINT16)
            printf("%us", value->data.uint16);
        else if (value->type == PMIX_UINT32)
            printf("%u", value->data.uint32);
        else if (value->type == PMIX_PROC_RANK)
            printf("%ur", value->data.rank);
        else if (value->type == PMIX_PROC)
            printf("rank-%u", value->data.proc->rank);
        else if (value->type == PMIX_DATA_ARRAY)
            printf("%zu-items", value->data.darray->size);
        else
            printf("type-%u", value->type);
    }
}

static void print_job(void)
{
    static const char *const keys[] = {
        PMIX_JOB_SIZE,      PMIX_UNIV_SIZE,   PMIX_MAX_PROCS,    PMIX_JOB_NUM_APPS,
        PMIX_NUM_NODES,     PMIX_NODE_LIST,   PMIX_NSPACE,       PMIX_NPROC_OFFSET,
        PMIX_SERVER_NSPACE, PMIX_SERVER_RANK, PMIX_LOCAL_PEERS,  PMIX_LOCAL_SIZE,
        PMIX_LOCALLDR,      PMIX_LOCAL_PROCS, PMIX_NODE_SIZE,    PMIX_NODE_OVERSUBSCRIBED,
        PMIX_TMPDIR,        PMIX_NSDIR,       PMIX_TDIR_RMCLEAN, PMIX_APP_SIZE,
        PMIX_APPLDR,        PMIX_APP_ARGV,    PMIX_HWLOC_XML_V2, NULL};
    printf("%u job:", self.rank);
    print_keys(PMIX_RANK_WILDCARD, keys);
    putchar('\n');
}

static void print_rank(pmix_rank_t rank)
{
    static const char *const keys[] = {
        PMIX_HOSTNAME,     PMIX_LOCAL_RANK,      PMIX_NODE_RANK, PMIX_APPNUM,
        PMIX_APP_RANK,     PMIX_GLOBAL_RANK,     PMIX_PSET_NAME, PMIX_NODEID,
        PMIX_SPAWNED,      PMIX_REINCARNATION,   PMIX_PARENT_ID, PMIX_PROCDIR,
        PMIX_PACKAGE_RANK, PMIX_LOCALITY_STRING, PMIX_CPUSET,    NULL};
    printf("%u of %u:", self.rank, rank);
    print_keys(rank, keys);
    const pmix_value_t *host = get(self.nspace, rank, PMIX_HOSTNAME);
    pmix_proc_t *peers;
    size_t count = 0;
    if (host && PMIx_Resolve_peers(host->data.string, self.nspace, &peers, &count) == 0 && count)
        printf(" peers=%zu:%u-%u", count, peers[0].rank, peers[count - 1].rank);
    putchar('\n');
}

static bool maps_a_store(void)
{
    char line[1024];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        if (strstr(line, "/smdataseg-") || strstr(line, "/segment-") || strstr(line, "/memfd:keys"))
            return true;
    }
    return false;
}

int main(int argc, char **argv)
{
    if (argc < 2 || PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS)
        errx(1, "cannot start");
    const pmix_value_t *size = get(self.nspace, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    if (!size || size->data.uint32 != (uint32_t)atoi(argv[1]))
        errx(1, "the job has not %s ranks", argv[1]);
    pmix_value_t *program;
    if (getenv("ASK_PROGRAM") && PMIx_Get(NULL, PMIX_APPNUM, NULL, 0, &program) == PMIX_SUCCESS)
        printf("%u program: %u\n", self.rank, program->data.uint32);
    print_job();
    for (uint32_t rank = 0; argc == 2 && rank < size->data.uint32; rank++)
        print_rank(rank);
    for (int i = 2; i < argc; i++)
        print_rank((pmix_rank_t)atoi(argv[i]));
    printf("%u store: %s\n", self.rank, maps_a_store() ? "shared" : "own");
    fflush(stdout);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
