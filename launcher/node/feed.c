#include "launcher/node/feed.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "util/blob.h"
#include "util/channel.h"
#include "util/fd.h"

struct eater {
    struct feed *feed;
    uint32_t rank;
    struct channel *pipe;
    bool busy;
    LIST_ENTRY(eater) entry;
};

struct feed {
    struct event_base *loop;
    struct tree *tree;
    const struct job *job;
    LIST_HEAD(, eater) eaters;
    size_t busy_count;
    bool expected; /* as far as the head knows, this host has readers */
};

static void ask(struct feed *feed)
{
    struct evbuffer *body = evbuffer_new();
    feed->expected = !LIST_EMPTY(&feed->eaters);
    pack_u32(body, feed->expected);
    tree_send(feed->tree, FRAME_WANT_INPUT, feed->job->id, TO_HEAD, body);
}

static void eater_destroy(struct eater *eater)
{
    LIST_REMOVE(eater, entry);
    channel_destroy(eater->pipe);
    free(eater);
}

static void on_flushed(void *owner)
{
    struct eater *eater = owner;
    if (eater->busy && --eater->feed->busy_count == 0)
        ask(eater->feed);
    eater->busy = false;
}

static void on_closed(void *owner)
{
    struct eater *eater = owner;
    struct feed *feed = eater->feed;
    const bool was_busy = eater->busy;
    eater_destroy(eater);
    if (was_busy && --feed->busy_count == 0)
        ask(feed);
}

static void close_all(struct feed *feed)
{
    for (struct eater *eater = LIST_FIRST(&feed->eaters), *next; eater; eater = next) {
        next = LIST_NEXT(eater, entry);
        eater_destroy(eater);
    }
}

struct feed *feed_create(struct event_base *loop, struct tree *tree, const struct job *job)
{
    struct feed *feed = xmalloc(sizeof *feed);
    *feed = (struct feed){.loop = loop, .tree = tree, .job = job};
    return feed;
}

void feed_destroy(struct feed *feed)
{
    if (feed)
        close_all(feed);
    free(feed);
}

int feed_open(struct feed *feed, uint32_t rank, int *fd, struct error *error)
{
    static const struct channel_ops ops = {.flushed = on_flushed, .closed = on_closed};
    const uint32_t target = feed->job->request.settings.stdin_target;
    if (target != rank && target != STDIN_ALL)
        return 0;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return FAIL_ERRNO(error, "cannot make a pipe");
    fd_set_nonblocking(ends[1]);
    struct eater *eater = xmalloc(sizeof *eater);
    *eater = (struct eater){
        feed, rank, channel_create(feed->loop, -1, ends[1], &ops, eater), false, {0}};
    LIST_INSERT_HEAD(&feed->eaters, eater, entry);
    feed->expected = true;
    *fd = ends[0];
    return 0;
}

void feed_close(struct feed *feed, uint32_t rank)
{
    struct eater *eater = LIST_FIRST(&feed->eaters);
    while (eater && eater->rank != rank)
        eater = LIST_NEXT(eater, entry);
    if (eater)
        on_closed(eater);
}

void feed_start(struct feed *feed)
{
    if (feed->expected)
        ask(feed);
}

void feed_write(struct feed *feed, struct span piece)
{
    if (!feed->expected)
        return;
    if (!piece.size) {
        close_all(feed);
        return;
    }
    struct blob *shared = blob_copy(piece);
    struct eater *eater;
    LIST_FOREACH (eater, &feed->eaters, entry) {
        blob_append_to(shared, channel_output(eater->pipe));
        eater->busy = true;
        feed->busy_count++;
    }
    blob_release(shared);
    if (!feed->busy_count)
        ask(feed);
}
