#include "launcher/node/part.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "launcher/node/feed.h"
#include "launcher/node/jobdir.h"
#include "launcher/node/ranks.h"
#include "launcher/node/seating.h"
#include "launcher/node/streams.h"
#include "launcher/node/variables.h"
#include "launcher/tree/gather.h"
#include "wireup/wireup.h"

struct part {
    struct tree *tree;
    struct job job;
    struct exchange_job view;
    struct exchange_program *programs;
    uint32_t *local_ranks;
    const struct backend *backend;
    struct env env;
    struct gather *gather;
    struct exchange *exchange;
    struct wireup *wireup; /* NULL if the host could not be set up */
    struct seating *seating;
    struct streams *streams;
    struct feed *feed;
    struct ranks *ranks;
    watch_fn *progressed;
    void *owner;
};

static void tell_head(const struct part *part, enum frame_type type, struct evbuffer *body)
{
    tree_send(part->tree, type, part->job.id, TO_HEAD, body);
}

static void on_failure(void *owner, const char *text)
{
    tree_say(((struct part *)owner)->tree, FRAME_FAULT, "%s", text);
}

void part_fail(struct part *part, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    tree_say(part->tree, FRAME_FAULT, "%s: %s", part->job.layout.nodes.items[part->view.node],
             text);
    free(text);
}

static void on_host_failure(void *part, const char *text)
{
    part_fail(part, "%s", text);
}

static void on_contribute(void *owner, const struct share *share)
{
    gather_add(((struct part *)owner)->gather, share);
}

static void on_send(void *owner, uint32_t node, struct span message)
{
    const struct part *part = owner;
    struct evbuffer *body = evbuffer_new();
    evbuffer_add(body, message.data, message.size);
    tree_send(part->tree, FRAME_MESSAGE, part->job.id, part->job.hosts[node], body);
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

static void on_stranded(void *owner, uint32_t rank)
{
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, rank);
    tell_head(owner, FRAME_STRANDED, body);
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
    jobdir_adopt(((struct part *)owner)->view.directory, path);
}

static int on_check_address(void *owner, struct span address, struct error *error)
{
    const struct backend *backend = ((struct part *)owner)->backend;
    return backend && backend->check_address
               ? backend->check_address(address.data, address.size, error)
               : 0;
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
    variables_for_rank(&setup->env, &part->job, rank, local_rank);
    seating_prepare_rank(part->seating, local_rank, setup);
    if (part->backend && part->backend->prepare_rank)
        part->backend->prepare_rank(rank, &setup->env);
    if (feed_open(part->feed, rank, &setup->standard[0], error) < 0 ||
        streams_open(part->streams, rank, &setup->standard[1], error) < 0)
        return -1;
    return wireup_prepare_rank(part->wireup, rank, &setup->env, &setup->extra, error);
}

static void on_all_started(void *owner)
{
    feed_start(((struct part *)owner)->feed);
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

static bool is_oversubscribed(uint32_t ranks)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
           ranks > (uint32_t)CPU_COUNT(&allowed);
}

/* The job as the exchange sees it. False if it has nothing for this host. */
static bool make_view(struct part *part, const char *directory)
{
    const struct job *job = &part->job;
    const struct request *request = &job->request;
    uint32_t node = 0;
    while (node < job->layout.nodes.count && job->hosts[node] != tree_hosts(part->tree).first)
        node++;
    uint32_t local_size;
    part->local_ranks = layout_ranks_on(&job->layout, node, &local_size);
    part->programs = xcalloc(request->program_count, sizeof *part->programs);
    for (uint32_t i = 0, first = 0; i < request->program_count; i++) {
        const struct program *program = &request->programs[i];
        part->programs[i] =
            (struct exchange_program){first, program->count, &program->argv,
                                      program->directory ? program->directory : job->directory};
        first += program->count;
    }
    part->view = (struct exchange_job){
        .name = job->name,
        .secret_name = job->secret_name,
        .directory = directory,
        .layout = &job->layout,
        .programs = part->programs,
        .program_count = request->program_count,
        .universe_size = job->universe_size,
        .node = node,
        .local_ranks = part->local_ranks,
        .local_size = local_size,
        .oversubscribed = is_oversubscribed(local_size),
        .warn_after_ms = request->settings.warn_after_ms,
    };
    return local_size > 0;
}

static int set_up_host(struct part *part, struct error *error)
{
    const struct settings *settings = &part->job.request.settings;
    variables_inherit(&part->env, &part->job);
    part->seating = seating_create(part->tree, &part->job, &part->view, &part->env, error);
    if (!part->seating)
        return -1;
    part->wireup = wireup_create(part->exchange, settings->offer, &part->env, error);
    if (!part->wireup)
        return -1;
    variables_for_host(&part->env, &part->job, &part->view);
    const struct backend_host host = {&settings->backend, &part->job.layout, part->view.node,
                                      wireup_checkin_port(&part->env)};
    return backend_prepare_host(part->backend, &host, &part->env, error);
}

struct part *part_create(struct event_base *loop, struct tree *tree, const struct frame *frame,
                         const char *directory, watch_fn *progressed, void *owner)
{
    static const struct exchange_ops exchange_ops = {
        .contribute = on_contribute,
        .send = on_send,
        .abort = on_abort,
        .stranded = on_stranded,
        .stalled = on_stalled,
        .fail = on_failure,
        .print = on_print,
        .remove_later = on_remove_later,
        .check_address = on_check_address,
    };
    static const struct streams_ops streams_ops = {on_output_progress, on_host_failure};
    static const struct ranks_ops ranks_ops = {on_prepare_rank, on_all_started, on_rank_ended,
                                               on_host_failure};
    struct part *part = xmalloc(sizeof *part);
    *part =
        (struct part){.tree = tree, .job.id = frame->job, .progressed = progressed, .owner = owner};
    struct reader in = {.rest = frame->body};
    job_unpack(&part->job, &in);
    if (in.failed || !make_view(part, directory)) {
        part_destroy(part);
        return NULL;
    }
    umask(part->job.umask);
    part->backend = backend_find(part->job.request.settings.backend.name);
    part->gather = gather_create(tree, &part->job);
    part->exchange = exchange_create(loop, &part->view, &exchange_ops, part);
    part->streams = streams_create(loop, tree, &part->job, &streams_ops, part);
    part->feed = feed_create(loop, tree, &part->job);
    part->ranks = ranks_create(part->exchange, &part->job, tree_user_files(tree), &ranks_ops, part);
    struct error error;
    if (set_up_host(part, &error) < 0)
        part_fail(part, "%s", error.text);
    else if (!part->job.request.settings.dry_run)
        ranks_start(part->ranks, &part->env);
    return part;
}

void part_destroy(struct part *part)
{
    if (!part)
        return;
    ranks_destroy(part->ranks);
    feed_destroy(part->feed);
    streams_destroy(part->streams);
    seating_destroy(part->seating);
    wireup_destroy(part->wireup);
    exchange_destroy(part->exchange);
    gather_destroy(part->gather);
    env_clear(&part->env);
    free(part->local_ranks);
    free(part->programs);
    job_clear(&part->job);
    free(part);
}

static void answer_census(const struct part *part)
{
    struct rankset waiting = {0};
    uint32_t kinds = 0;
    for (uint32_t i = 0; i < part->view.local_size; i++) {
        const struct rank_progress *rank = exchange_progress(part->exchange, part->local_ranks[i]);
        if (rank->waiting && !rank->exited) {
            rankset_add(&waiting, part->local_ranks[i]);
            kinds |= 1U << rank->kind;
        }
    }
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, part->view.node);
    pack_u32(body, kinds);
    rankset_pack(&waiting, body);
    tell_head(part, FRAME_WAITING, body);
    rankset_clear(&waiting);
}

static void note_departures(const struct part *part, struct reader *in)
{
    struct rankset ranks = {0};
    rankset_unpack(&ranks, part->job.layout.size, in);
    const uint32_t idlest = unpack_u32(in);
    exchange_departed(part->exchange, &ranks, idlest, unpack_u32(in));
    rankset_clear(&ranks);
    rankset_unpack(&ranks, part->job.layout.size, in);
    for (size_t i = 0; part->wireup && i < ranks.range_count; i++) {
        for (uint32_t rank = ranks.ranges[i].first; rank < ranks.ranges[i].end; rank++)
            wireup_mourn(part->wireup, rank);
    }
    rankset_clear(&ranks);
}

void part_deliver(struct part *part, const struct frame *frame)
{
    struct reader in = {.rest = frame->body};
    struct rankset ranks = {0};
    struct share all;
    if (frame->type == FRAME_SHARE) {
        gather_add_frame(part->gather, frame);
    } else if (frame->type == FRAME_RELEASE &&
               share_unpack(&all, &ranks, &part->job, frame->body)) {
        exchange_complete(part->exchange, &all);
    } else if (frame->type == FRAME_MESSAGE && part->wireup) {
        wireup_receive(part->wireup, frame->body);
    } else if (frame->type == FRAME_INPUT) {
        feed_write(part->feed, frame->body);
    } else if (frame->type == FRAME_DEPARTED) {
        note_departures(part, &in);
    } else if (frame->type == FRAME_CENSUS) {
        answer_census(part);
    }
    rankset_clear(&ranks);
}

void part_signal(struct part *part, int number, bool stopping)
{
    ranks_signal(part->ranks, number, stopping);
    if (number == SIGKILL)
        streams_stop_lingering(part->streams);
}

bool part_reaped(struct part *part, pid_t pid, int wait_status, const struct rusage *usage)
{
    return ranks_reaped(part->ranks, pid, wait_status, usage);
}

void part_resume_output(struct part *part)
{
    streams_resume(part->streams);
}

void part_finish(struct part *part, bool patient)
{
    streams_linger(part->streams, patient);
}

bool part_is_lingering(const struct part *part)
{
    return streams_are_lingering(part->streams);
}

void part_drain(struct part *part)
{
    streams_drain(part->streams);
}

bool part_is_drained(const struct part *part)
{
    return streams_are_drained(part->streams);
}
