#include "util/writer.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "util/codec.h"

/* A blocking write returns only when it is complete, so this is how finely we see progress. */
enum {
    MOST_WRITE = 256 * 1024,
    WATCHED_WRITE = 1024,
    /* Cuts a large write short when we begin to watch. Until then it is ignored, as by default. */
    NUDGE = SIGURG,
};

struct batch {
    int fd;
    struct evbuffer *data;
    TAILQ_ENTRY(batch) entry;
};

struct writer {
    struct event_base *loop;
    const struct writer_ops *ops;
    void *owner;
    struct watch *news;
    size_t backlog;
    bool started;
    bool discarding;
    bool moved;

    /* Shared with the thread. */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t work;
    int doorbell;
    TAILQ_HEAD(batches, batch) queue;
    size_t written;
    int failed_fd;
    int cause;
    bool closing;
    _Atomic bool watched;
};

static void batch_destroy(struct batch *batch)
{
    evbuffer_free(batch->data);
    free(batch);
}

static bool write_batch(struct writer *writer, const struct batch *batch)
{
    while (evbuffer_get_length(batch->data)) {
        const int count = evbuffer_write_atmost(batch->data, batch->fd,
                                                writer->watched ? WATCHED_WRITE : MOST_WRITE);
        const int cause = count < 0 ? errno : 0;
        if (cause == EAGAIN || cause == EINTR) {
            poll(&(struct pollfd){.fd = batch->fd, .events = POLLOUT}, 1, -1);
            continue;
        }
        pthread_mutex_lock(&writer->lock);
        writer->written += cause ? 0 : (size_t)count;
        writer->failed_fd = batch->fd;
        writer->cause = cause;
        pthread_mutex_unlock(&writer->lock);
        eventfd_write(writer->doorbell, 1);
        if (cause)
            return false;
    }
    return true;
}

static void *run(void *argument)
{
    struct writer *writer = argument;
    sigset_t nudge;
    sigemptyset(&nudge);
    sigaddset(&nudge, NUDGE);
    pthread_sigmask(SIG_UNBLOCK, &nudge, NULL);
    for (bool going = true; going;) {
        pthread_mutex_lock(&writer->lock);
        while (TAILQ_EMPTY(&writer->queue) && !writer->closing)
            pthread_cond_wait(&writer->work, &writer->lock);
        struct batch *batch = TAILQ_FIRST(&writer->queue);
        if (batch)
            TAILQ_REMOVE(&writer->queue, batch, entry);
        pthread_mutex_unlock(&writer->lock);
        if (!batch)
            break;
        going = write_batch(writer, batch);
        batch_destroy(batch);
    }
    return NULL;
}

static void on_news(void *owner)
{
    struct writer *writer = owner;
    eventfd_read(writer->doorbell, &(eventfd_t){0});
    pthread_mutex_lock(&writer->lock);
    const int cause = writer->cause;
    writer->backlog -= writer->written;
    writer->written = 0;
    pthread_mutex_unlock(&writer->lock);
    writer->moved = true;
    if (cause && !writer->discarding) {
        writer->discarding = true;
        writer->ops->failed(writer->owner, writer->failed_fd, cause);
    }
    writer->ops->progressed(writer->owner);
}

static void start(struct writer *writer)
{
    writer->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    writer->news = watch_create(writer->loop, writer->doorbell, EV_READ, on_news, writer);
    writer->started =
        writer->doorbell >= 0 && pthread_create(&writer->thread, NULL, run, writer) == 0;
    if (writer->started)
        watch_start(writer->news);
}

struct writer *writer_create(struct event_base *loop, const struct writer_ops *ops, void *owner)
{
    struct writer *writer = xmalloc(sizeof *writer);
    *writer = (struct writer){
        .loop = loop,
        .ops = ops,
        .owner = owner,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .doorbell = -1,
    };
    TAILQ_INIT(&writer->queue);
    return writer;
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    watch_destroy(writer->news);
    if (writer->started) {
        pthread_mutex_lock(&writer->lock);
        const bool busy = writer->backlog > writer->written && !writer->cause;
        writer->closing = true;
        pthread_cond_signal(&writer->work);
        pthread_mutex_unlock(&writer->lock);
        /* It may be inside a write that never ends, so what it uses has to stay. */
        if (busy)
            return;
        pthread_join(writer->thread, NULL);
    }
    for (struct batch *batch = TAILQ_FIRST(&writer->queue), *next; batch; batch = next) {
        next = TAILQ_NEXT(batch, entry);
        batch_destroy(batch);
    }
    if (writer->doorbell >= 0)
        close(writer->doorbell);
    free(writer);
}

void writer_add(struct writer *writer, int fd, struct evbuffer *data)
{
    if (writer->discarding) {
        evbuffer_drain(data, evbuffer_get_length(data));
        return;
    }
    if (!writer->news)
        start(writer);
    writer->backlog += evbuffer_get_length(data);
    /* Out of processes or descriptors, blocking is better than not saying so. */
    if (!writer->started) {
        write_batch(writer, &(struct batch){.fd = fd, .data = data});
        evbuffer_drain(data, evbuffer_get_length(data));
        watch_trigger(writer->news);
        return;
    }
    pthread_mutex_lock(&writer->lock);
    struct batch *batch = TAILQ_LAST(&writer->queue, batches);
    if (!batch || batch->fd != fd) {
        batch = xmalloc(sizeof *batch);
        *batch = (struct batch){.fd = fd, .data = evbuffer_new()};
        TAILQ_INSERT_TAIL(&writer->queue, batch, entry);
    }
    buffer_move(data, batch->data);
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->work);
}

size_t writer_backlog(const struct writer *writer)
{
    return writer->discarding ? 0 : writer->backlog;
}

static void on_nudge(int number)
{
    (void)number;
}

void writer_watch_progress(struct writer *writer)
{
    writer->watched = true;
    writer->moved = false;
    sigaction(NUDGE, &(struct sigaction){.sa_handler = on_nudge}, NULL);
    if (writer->started)
        pthread_kill(writer->thread, NUDGE);
}

bool writer_is_stuck(struct writer *writer)
{
    const bool stuck = writer_backlog(writer) && !writer->moved;
    writer->moved = false;
    return stuck;
}

void writer_abandon(struct writer *writer)
{
    writer->discarding = true;
}
