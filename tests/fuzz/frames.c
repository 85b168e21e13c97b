/* Both ends of a link: the head as a daemon speaks to it, and a daemon as its parent and child do.
 * The links are pipes, and a daemon has no ranks. */
#include "tests/fuzz/script.h"

#include "launcher/head/head.h"
#include "launcher/node/tenants.h"

/* Party N writes to the Nth link, in the order of their making, until someone is `over`. */
static void converse(struct span script, const bool *over)
{
    uint32_t party;
    struct evbuffer *bytes = evbuffer_new();
    for (struct span said; !*over && script_next_turn(&script, WORLD_LINKS, &party, &said);) {
        script_assemble(said, ORDER_OF_LINKS, bytes);
        world_write(party, bytes);
    }
    evbuffer_free(bytes);
}

static void on_output(void *client, const struct job *job, uint32_t rank, enum stream_kind kind,
                      struct span text)
{
    (void)client;
    REQUIRE(rank < job->layout.size && kind < STREAM_KINDS);
    free(xstrndup(text.data, text.size));
}

static void on_message(void *client, const char *text)
{
    (void)client;
    free(xstrdup(text));
}

static void on_hurry(void *client, uint64_t patience_ms)
{
    (void)client, (void)patience_ms;
}

static void ignore(void *owner)
{
    (void)owner;
}

static void note(void *flag)
{
    *(bool *)flag = true;
}

/* Accepted is a launch that has finished, with status 0. A first comment can make it a dry run. */
bool fuzz_head(struct span input)
{
    static const struct head_client ops = {
        .output = on_output,
        .message = on_message,
        .want_input = ignore,
        .hurry = on_hurry,
        .finished = note,
    };
    struct error error;
    struct plan plan;
    struct survey survey = {0};
    bool finished = false;
    const bool dry = starts_with(input.data, "# dry run");
    sample_plan(&plan);
    struct head *head =
        head_create(world_loop(), &plan, dry ? &survey : NULL, &ops, &finished, &error);
    REQUIRE(head);
    converse(input, &finished);
    int status;
    REQUIRE(head_conclude(head, &status, &error) == 0);
    head_destroy(head);
    world_close_links();
    survey_clear(&survey);
    plan_clear(&plan);
    return finished && status == 0;
}

struct daemon {
    bool parted;
    struct tree *tree;
    struct tenants *tenants;
};

static void on_frame(void *owner, const struct frame *frame)
{
    struct daemon *daemon = owner;
    if (!daemon->tenants)
        daemon->tenants = tenants_create(world_loop(), daemon->tree, "/nonexistent", ignore, NULL);
    if (frame->type == FRAME_SIGNAL) {
        struct signal_order order;
        signal_order_unpack(&order, &(struct reader){.rest = frame->body});
        rankset_clear(&order.ranks);
    } else if (!tenants_deliver(daemon->tenants, frame)) {
        daemon->parted = true;
    }
}

static void on_parted(void *daemon)
{
    ((struct daemon *)daemon)->parted = true;
}

/* Accepted is a daemon that has been given a frame, and has not given up on its parent. */
bool fuzz_daemon(struct span input)
{
    static const struct tree_ops ops = {on_frame, ignore, on_parted};
    struct daemon daemon = {0};
    const int link = world_open_link();
    daemon.tree = tree_create_branch(world_loop(), link, link, NULL, &ops, &daemon);
    converse(input, &daemon.parted);
    const bool accepted = daemon.tenants && !daemon.parted;
    tenants_destroy(daemon.tenants);
    tree_destroy(daemon.tree);
    world_close_links();
    return accepted;
}
