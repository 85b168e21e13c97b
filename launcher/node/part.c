#include "launcher/node/part.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "launcher/node/feed.h"
#include "launcher/node/hardware.h"
#include "launcher/node/jobdir.h"
#include "launcher/node/seating.h"
#include "launcher/node/variables.h"

static void tell_head(const struct part *part, enum frame_type type, struct evbuffer *body)
{
    tree_send(part->tree, type, part->job->id, TO_HEAD, body);
}

static void on_failure(void *part, const char *text)
{
    struct evbuffer *body = evbuffer_new();
    pack_string(body, text);
    tell_head(part, FRAME_FAULT, body);
}

static void on_host_failure(void *owner, const char *text)
{
    const struct part *part = owner;
    char *named = xasprintf("%s: %s", part->job->layout.nodes.items[part->view->shown.node], text);
    on_failure(owner, named);
    free(named);
}

static void on_abort(void *owner, uint32_t rank, int code, bool quiet, const char *reason)
{
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, rank);
    pack_u32(body, (uint32_t)code);
    pack_u32(body, quiet);
    pack_string(body, reason);
    tell_head(owner, FRAME_ABORT, body);
}

static void on_stalled(void *owner)
{
    tell_head(owner, FRAME_STALLED, NULL);
}

static void on_print(void *owner, uint32_t rank, bool to_stderr, const char *text)
{
    streams_print(((struct part *)owner)->streams, rank, to_stderr ? STREAM_ERR : STREAM_OUT, text);
}

static void on_remove_later(void *owner, const char *path)
{
    jobdir_adopt(((struct part *)owner)->directory, path);
}

static int on_check_address(void *owner, struct span address, struct error *error)
{
    const struct backend *backend = ((struct part *)owner)->backend;
    return backend && backend->check_address
               ? backend->check_address(address.data, address.size, error)
               : 0;
}

static void on_reached(void *owner, enum milestone milestone)
{
    const struct part *part = owner;
    if (!part->job->request.settings.timing)
        return;
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, part->view->shown.node);
    pack_u32(body, milestone);
    tell_head(part, FRAME_MILESTONE, body);
    /* Starting ranks or libpmix takes a while, which is not to count for this step. */
    tree_push(part->tree);
}

static const char *on_topology_wanted(void *owner)
{
    struct part *part = owner;
    if (!part->topology_file)
        part->topology_file = hardware_file(&part->env);
    return *part->topology_file ? part->topology_file : NULL;
}

static void on_output_progress(void *owner)
{
    const struct part *part = owner;
    part->progressed(part->owner);
}

static int on_prepare_rank(void *owner, uint32_t rank, struct rank_setup *setup,
                           struct error *error)
{
    struct part *part = owner;
    const uint32_t local_rank = (uint32_t)exchange_local_rank(part->exchange, rank);
    variables_for_rank(&setup->env, part->job, rank, local_rank);
    seating_prepare_rank(part->seating, local_rank, setup);
    if (part->backend && part->backend->prepare_rank)
        part->backend->prepare_rank(rank, &setup->env);
    if (feed_open(part->feed, rank, &setup->standard[0], error) < 0 ||
        streams_open(part->streams, rank, &setup->standard[1], error) < 0)
        return -1;
    return wireup_prepare_rank(part->wireup, rank, &setup->env, &setup->extra, error);
}

static void on_all_started(void *owner, struct span started)
{
    const struct part *part = owner;
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, part->view->shown.node);
    evbuffer_add(body, started.data, started.size);
    tell_head(part, FRAME_STARTED, body);
    feed_start(part->feed);
}

static void on_rank_ended(void *owner, struct rank_exit *exit)
{
    struct part *part = owner;
    if (part->wireup)
        wireup_settle(part->wireup, exit->rank);
    const struct rank_progress *progress = exchange_progress(part->exchange, exit->rank);
    exit->initialized = progress->initialized;
    exit->waiting = progress->waiting;
    exit->inits = progress->inits;
    struct evbuffer *body = evbuffer_new();
    rank_exit_pack(exit, body);
    tell_head(part, FRAME_EXIT, body);
    exchange_rank_exited(part->exchange, exit->rank);
    feed_close(part->feed, exit->rank);
}

static int prepare_host(struct part *part, struct error *error)
{
    if (part->job->spawn && mkdir(part->directory, S_IRWXU) < 0)
        return FAIL_ERRNO(error, "cannot make %s", part->directory);
    variables_inherit(&part->env, part->job);
    part->seating = seating_create(part->tree, part->job, &part->view->shown, &part->env, error);
    if (!part->seating)
        return -1;
    part->view->shown.local_cpus = seating_cpus(part->seating);
    return 0;
}

static int offer_wireup(struct part *part, struct error *error)
{
    const struct settings *settings = &part->job->request.settings;
    part->wireup = wireup_create(part->exchange, settings->offer, &part->env, error);
    if (!part->wireup)
        return -1;
    variables_for_host(&part->env, part->job, &part->view->shown);
    const struct backend_host host = {&settings->backend, &part->job->layout,
                                      part->view->shown.node, wireup_checkin_port(&part->env)};
    return backend_prepare_host(part->backend, &host, &part->env, error);
}

void part_start(struct part *part)
{
    struct error error;
    on_reached(part, MILESTONE_READY);
    if (part->seating && offer_wireup(part, &error) < 0)
        on_host_failure(part, error.text);
    else if (part->seating && !part->job->request.settings.dry_run)
        ranks_start(part->ranks, &part->env, part->view->held);
}

struct part *part_create(struct hub *hub, struct tree *tree, struct view *view,
                         watch_fn *progressed, void *owner)
{
    static const struct exchange_ops exchange_ops = {
        .abort = on_abort,
        .stalled = on_stalled,
        .fail = on_failure,
        .print = on_print,
        .remove_later = on_remove_later,
        .check_address = on_check_address,
        .reached = on_reached,
        .topology_file = on_topology_wanted,
    };
    static const struct streams_ops streams_ops = {on_output_progress, on_host_failure};
    static const struct ranks_ops ranks_ops = {on_prepare_rank, on_all_started, on_rank_ended,
                                               on_host_failure};
    const struct job *job = &view->job;
    struct part *part = xmalloc(sizeof *part);
    *part = (struct part){
        .tree = tree,
        .view = view,
        .job = job,
        .backend = backend_find(job->request.settings.backend.name),
        .directory = job->spawn ? xasprintf("%s/spawn.%u", hub->directory, job->spawn)
                                : xstrdup(hub->directory),
        .exchange = exchange_create(hub, &view->shown, &exchange_ops, part),
        .streams = streams_create(hub->loop, tree, job, &streams_ops, part),
        .feed = feed_create(hub->loop, tree, job),
        .progressed = progressed,
        .owner = owner,
    };
    part->ranks = ranks_create(part->exchange, job, tree_user_files(tree), &ranks_ops, part);
    view->shown.directory = part->directory;
    view->shown.exchange = part->exchange;
    umask(job->umask);
    struct error error;
    if (prepare_host(part, &error) < 0)
        on_host_failure(part, error.text);
    return part;
}

void part_retire(struct part *part)
{
    wireup_destroy(part->wireup);
    part->wireup = NULL;
}

void part_destroy(struct part *part)
{
    if (!part)
        return;
    ranks_destroy(part->ranks);
    feed_destroy(part->feed);
    streams_destroy(part->streams);
    wireup_destroy(part->wireup);
    seating_destroy(part->seating);
    exchange_destroy(part->exchange);
    part->view->shown.exchange = NULL;
    part->view->shown.local_cpus = NULL;
    if (part->job->spawn)
        jobdir_remove(part->directory);
    env_clear(&part->env);
    free(part->topology_file);
    free(part->directory);
    free(part);
}

static void answer_census(const struct part *part)
{
    const struct exchange_job *shown = &part->view->shown;
    struct rankset waiting = {0};
    uint32_t kinds = 0;
    for (uint32_t i = 0; i < shown->local_size; i++) {
        const struct rank_progress *rank = exchange_progress(part->exchange, shown->local_ranks[i]);
        if (rank->waiting && !rank->exited) {
            rankset_add(&waiting, shown->local_ranks[i]);
            kinds |= 1U << rank->kind;
        }
    }
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, shown->node);
    pack_u32(body, kinds);
    rankset_pack(&waiting, body);
    tell_head(part, FRAME_WAITING, body);
    rankset_clear(&waiting);
}

void part_deliver(struct part *part, const struct frame *frame)
{
    if (frame->type == FRAME_INPUT)
        feed_write(part->feed, frame->body);
    else if (frame->type == FRAME_CENSUS)
        answer_census(part);
}
