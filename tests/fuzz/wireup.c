/* What ranks say to their daemon. The job has two ranks, both here. Party N is rank N's connection,
 * and the last party is one more. Accepted is a script that does not fail the exchange. */
#include "tests/fuzz/script.h"

#include "wireup/checkin/server.h"

enum {
    RANKS = 2,
    PARTIES = RANKS + 1,
    JOB_ID = 5, /* as if spawned, so that a rank is not also its process's number */
};

struct rig {
    struct layout layout;
    struct exchange_job job;
    struct hub *hub;
    struct evbuffer *inputs[PARTIES];
    struct evbuffer *replies;
    struct evbuffer *key; /* of the open collective */
    struct evbuffer *shares;
    uint32_t arrived;
    uint32_t answered; /* calls */
    bool failed;
};

static void empty(struct evbuffer *buffer)
{
    evbuffer_drain(buffer, evbuffer_get_length(buffer));
}

static void on_contribute(void *owner, struct span key, const struct share *share)
{
    struct rig *rig = owner;
    empty(rig->key);
    evbuffer_add(rig->key, key.data, key.size);
    evbuffer_add(rig->shares, share->data.data, share->data.size);
    /* A rank that is counted twice would end the collective for one that has not entered it. */
    rig->arrived += share->ranks;
    REQUIRE(rig->arrived <= RANKS);
}

static void on_stranded(void *owner, uint32_t process)
{
    (void)owner;
    REQUIRE(process - JOB_ID < RANKS);
}

static void on_call(void *owner, uint32_t call, enum service service, uint32_t process,
                    struct span body)
{
    (void)owner, (void)call, (void)body;
    REQUIRE(service < SERVICES && process - JOB_ID < RANKS);
}

static void on_abort(void *owner, uint32_t rank, int code, bool quiet, const char *reason)
{
    (void)owner, (void)code, (void)quiet;
    REQUIRE(rank < RANKS);
    free(xstrdup(reason ? reason : ""));
}

static void on_stalled(void *owner)
{
    (void)owner;
}

static void on_failure(void *rig, const char *text)
{
    REQUIRE(*text);
    ((struct rig *)rig)->failed = true;
}

/* A rank's words must not be able to name a file elsewhere. */
static void on_remove_later(void *owner, const char *path)
{
    (void)owner;
    REQUIRE(starts_with(path, "/dev/shm/") || starts_with(path, "/tmp/"));
    REQUIRE(!strstr(path, "/../"));
}

static int on_check_address(void *owner, struct span address, struct error *error)
{
    (void)owner;
    return address.size && *address.data == '!' ? FAIL(error, "the backend objects") : 0;
}

static void rig_init(struct rig *rig)
{
    static const struct hub_ops hub_ops = {
        .contribute = on_contribute, .stranded = on_stranded, .call = on_call};
    static const struct exchange_ops ops = {
        .abort = on_abort,
        .stalled = on_stalled,
        .fail = on_failure,
        .remove_later = on_remove_later,
        .check_address = on_check_address,
    };
    static char *argv[] = {"program", NULL};
    static const struct words command = {argv, 1};
    static const struct words none;
    static const struct exchange_program program = {
        .count = RANKS, .argv = &command, .directory = "/"};
    static const uint32_t ranks[RANKS] = {0, 1};
    *rig = (struct rig){
        .layout.size = RANKS,
        .job =
            {
                .id = JOB_ID,
                .name = "job",
                .layout = &rig->layout,
                .hosts = ranks,
                .node_ranks = ranks,
                .programs = &program,
                .program_count = 1,
                .universe_size = RANKS,
                .preputs = &none,
                .local_size = RANKS,
                .local_ranks = ranks,
                .directory = "/nonexistent",
            },
        .hub = hub_create(world_loop(), 0, "/nonexistent", &hub_ops, rig),
        .replies = evbuffer_new(),
        .key = evbuffer_new(),
        .shares = evbuffer_new(),
    };
    words_add(&rig->layout.nodes, "a");
    layout_append(&rig->layout, 0, RANKS);
    for (size_t i = 0; i < PARTIES; i++)
        rig->inputs[i] = evbuffer_new();
    rig->job.exchange = exchange_create(rig->hub, &rig->job, &ops, rig);
    hub_add_job(rig->hub, &rig->job);
}

/* Plays the rest of the tree, between turns. */
static void rig_answer(struct rig *rig)
{
    while (rig->answered < rig->hub->calls) {
        const uint32_t call = ++rig->answered;
        hub_answer(rig->hub, call, &(struct result){call % OUTCOMES, JOB_ID, {"", 0}});
    }
    if (rig->arrived == RANKS) {
        struct evbuffer *key = rig->key;
        struct evbuffer *shares = rig->shares;
        rig->key = evbuffer_new();
        rig->shares = evbuffer_new();
        rig->arrived = 0;
        hub_complete(rig->hub, span_of(key), &(struct result){.data = span_of(shares)});
        evbuffer_free(shares);
        evbuffer_free(key);
    }
    empty(rig->replies);
}

static bool rig_conclude(struct rig *rig)
{
    exchange_destroy(rig->job.exchange);
    hub_destroy(rig->hub);
    layout_clear(&rig->layout);
    for (size_t i = 0; i < PARTIES; i++)
        evbuffer_free(rig->inputs[i]);
    evbuffer_free(rig->replies);
    evbuffer_free(rig->key);
    evbuffer_free(rig->shares);
    return !rig->failed;
}

static struct evbuffer *checkin_output(void *replies, bool last)
{
    (void)last;
    return replies;
}

/* A party that says nothing hangs up, and connects anew. */
bool fuzz_check_in(struct span input)
{
    struct rig rig;
    rig_init(&rig);
    struct checkin_server *server = checkin_server_create(rig.job.exchange, checkin_output);
    struct checkin_client *clients[PARTIES] = {0};
    uint32_t party;
    for (struct span said; script_next_turn(&input, PARTIES, &party, &said); rig_answer(&rig)) {
        if (!said.size || !clients[party]) {
            checkin_client_destroy(clients[party]);
            clients[party] = checkin_client_create(server, rig.replies);
            empty(rig.inputs[party]);
        }
        script_assemble(said, ORDER_OF_HOST, rig.inputs[party]);
        checkin_client_feed(clients[party], rig.inputs[party]);
    }
    for (size_t i = 0; i < PARTIES; i++)
        checkin_client_destroy(clients[i]);
    checkin_server_destroy(server);
    return rig_conclude(&rig);
}
