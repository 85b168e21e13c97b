/* pmi2_client SIZE SCENARIO: PMI-2, through Slurm's client library.
 *
 *   exchange   checks the store, the ring, attributes and names, and prints who led its host
 *   spawn      spawns two of itself, which print what their parent put
 *   abort      the last rank aborts while the others are in a fence
 *   quit       it aborts itself alone */
#include <err.h>
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "rank %d: not so: %s", rank, #condition))

static int rank;
static int size;
static char job[PMI2_MAX_VALLEN];
static char value[PMI2_MAX_VALLEN];

static const char *text_of(int peer)
{
    static char text[32];
    snprintf(text, sizeof text, "; rank=%d;", (peer + size) % size);
    return text;
}

static int get(const char *key)
{
    return PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &(int){0});
}

static void use_store(void)
{
    CHECK(!PMI2_KVS_Put(text_of(rank), text_of(rank)) && !PMI2_KVS_Fence());
    for (int peer = 0; peer < size; peer++)
        CHECK(!get(text_of(peer)) && strcmp(value, text_of(peer)) == 0);
    CHECK(get("missing") != PMI2_SUCCESS);
}

static void use_ring(void)
{
    char left[64];
    char right[64];
    int place;
    CHECK(!PMIX_Ring(text_of(rank), &place, &(int){0}, left, right, sizeof left) && place == rank);
    CHECK(strcmp(left, text_of(rank - 1)) == 0 && strcmp(right, text_of(rank + 1)) == 0);
}

static void use_names(void)
{
    CHECK(rank != 0 || !PMI2_Nameserv_publish("the ocean", NULL, text_of(0)));
    CHECK(!PMI2_KVS_Fence());
    CHECK(PMI2_Nameserv_publish("the ocean", NULL, "another") != PMI2_SUCCESS);
    CHECK(!PMI2_Nameserv_lookup("the ocean", NULL, value, sizeof value));
    CHECK(strcmp(value, text_of(0)) == 0 && !PMI2_KVS_Fence());
    CHECK(rank != 0 || !PMI2_Nameserv_unpublish("the ocean", NULL));
    CHECK(!PMI2_KVS_Fence());
    CHECK(PMI2_Nameserv_lookup("the ocean", NULL, value, sizeof value) != PMI2_SUCCESS);
}

static void use_attributes(void)
{
    char mapping[PMI2_MAX_ATTRVALUE];
    int found;
    int universe;
    const char *local_rank = getenv("PMI_LOCAL_RANK");
    CHECK(!PMI2_Info_GetJobAttr("missing", value, sizeof value, &found) && !found);
    CHECK(!PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found) && found);
    CHECK(!PMI2_Info_GetJobAttrIntArray("universeSize", &universe, 1, &(int){0}, &found) && found);
    CHECK(!PMI2_Info_GetNodeAttr("missing", value, sizeof value, &found, 0) && !found);
    snprintf(value, sizeof value, "%d", rank);
    if (local_rank && strcmp(local_rank, "0") == 0)
        CHECK(!PMI2_Info_PutNodeAttr("leader", value));
    CHECK(!PMI2_Info_GetNodeAttr("leader", value, sizeof value, &found, 1) && found);
    printf("rank %d follows %s in %s of %d\n", rank, value, mapping, universe);
}

static void spawn(const char *self)
{
    const struct MPID_Info host = {.key = "host", .value = "n2"};
    const struct MPID_Info preput = {.key = "gift", .value = "a; b"};
    CHECK(!PMI2_Job_Spawn(1, &self, (int[]){2}, (const char **[]){(const char *[]){"2", "child"}},
                          (int[]){2}, (int[]){1}, (const struct MPID_Info *[]){&host}, 1,
                          (const struct MPID_Info *[]){&preput}, value, sizeof value, (int[2]){0}));
    printf("spawned %s\n", value + strlen(job));
}

int main(int argc, char **argv)
{
    int spawned;
    CHECK(argc == 3 && !PMI2_Init(&spawned, &size, &rank, &(int){0}) && size == atoi(argv[1]));
    CHECK(!PMI2_Job_GetId(job, sizeof job) && spawned == (strcmp(argv[2], "child") == 0));
    if (spawned) {
        CHECK(!get("gift"));
        printf("child %d got %s\n", rank, value);
    } else if (strcmp(argv[2], "spawn") == 0) {
        spawn(argv[0]);
    } else if (strcmp(argv[2], "exchange") == 0) {
        use_store();
        use_ring();
        use_names();
        use_attributes();
    } else if (rank == size - 1) {
        PMI2_Abort(strcmp(argv[2], "abort") == 0, "no input; giving up");
    } else {
        PMI2_KVS_Fence();
    }
    return PMI2_Finalize();
}
