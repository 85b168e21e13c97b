#include "launcher/node/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

#include "launcher/node/lines.h"
#include "launcher/node/outfile.h"
#include "util/blob.h"
#include "util/fd.h"
#include "util/writer.h"

enum {
    PIPE_CAPACITY = 64 * 1024,
    PIPE_BLOCK = 4096,
    TERMINAL_BLOCK = 1024,
    PROMPT_MS = 250,
    /* For the likes of `exec > >(tee log)`, which has work left when its rank has exited. The time
     * is renewed as long as it is our reader that holds it up, up to a limit in bytes. */
    LINGER_MS = 500,
    LINGER_BYTES = 4 * 1024 * 1024,
    FILE_BACKLOG = 1024 * 1024,
};

struct stream {
    struct streams *streams;
    uint32_t rank;
    enum stream_kind kind;
    int fd; /* -1 once it has ended */
    struct watch *readable;
    struct watch *prompt; /* NULL if it has no prompts */
    struct lines lines;
    int64_t budget; /* while draining: the most that can have been written before that began */
    bool paused;
    TAILQ_ENTRY(stream) pause_entry;
    int file;
    char *path;
};

struct streams {
    struct event_base *loop;
    struct tree *tree;
    const struct job *job;
    const struct streams_ops *ops;
    void *owner;
    struct stream **all;
    size_t count;
    size_t open_count;
    TAILQ_HEAD(, stream) paused;
    struct writer *writer; /* for the streams that have files */
    struct watch *linger;
    bool lingering;
    bool held_up; /* since the linger timer was set */
    size_t linger_bytes;
    bool draining;
    struct blob *bytes; /* for one read; its pages stay untouched while there is no output */
};

static bool has_room(const struct streams *streams)
{
    return writer_backlog(streams->writer) < FILE_BACKLOG && tree_has_room(streams->tree);
}

/* The only rank has nobody to mix with, so its progress bar need not wait for silence. */
static bool is_alone(const struct stream *stream)
{
    return stream->streams->job->layout.size == 1;
}

/* Bulk is sent from where it was read to, and the next read goes elsewhere. */
static void hand_over(struct streams *streams, size_t size, struct evbuffer *body)
{
    streams->bytes->size = size;
    blob_append_to(streams->bytes, body);
    blob_release(streams->bytes);
    streams->bytes = blob_create(PIPE_CAPACITY);
}

/* Passes on what these bytes complete, or with none, all that is held. */
static void pass_on(struct stream *stream, struct span bytes)
{
    struct streams *streams = stream->streams;
    if (!bytes.size && !stream->lines.rest)
        return;
    struct evbuffer *body = evbuffer_new();
    if (stream->path) {
        evbuffer_add(body, bytes.data, bytes.size);
        writer_add(streams->writer, stream->file, body);
        evbuffer_free(body);
        return;
    }

    pack_u32(body, stream->rank);
    pack_u32(body, stream->kind);
    const size_t empty = evbuffer_get_length(body);
    if (bytes.data == streams->bytes->data && bytes.size > PIPE_CAPACITY / 2)
        hand_over(streams, lines_cut(&stream->lines, bytes, body), body);
    else if (bytes.size)
        lines_feed(&stream->lines, bytes, body);
    else
        lines_flush(&stream->lines, body);
    if (evbuffer_get_length(body) > empty)
        tree_send_output(streams->tree, streams->job->id, body);
    evbuffer_free(body);
    if (!stream->prompt)
        return;
    if (!lines_hold_prompt(&stream->lines))
        watch_stop(stream->prompt);
    else if (!is_alone(stream) || !watch_is_pending(stream->prompt))
        timer_start(stream->prompt, PROMPT_MS);
}

static void end(struct stream *stream)
{
    struct streams *streams = stream->streams;
    pass_on(stream, (struct span){0});
    watch_stop(stream->readable);
    fd_close(&stream->fd);
    if (--streams->open_count == 0)
        streams->ops->progressed(streams->owner);
}

static void pause_reading(struct stream *stream)
{
    if (stream->paused)
        return;
    stream->paused = true;
    watch_stop(stream->readable);
    TAILQ_INSERT_TAIL(&stream->streams->paused, stream, pause_entry);
}

/* One read. False if the stream is silent. */
static bool take(struct stream *stream)
{
    struct streams *streams = stream->streams;
    if (stream->paused || !has_room(streams)) {
        streams->held_up = true;
        pause_reading(stream);
        return true;
    }
    const ssize_t got = read(stream->fd, streams->bytes->data, PIPE_CAPACITY);
    const bool silent = got < 0 && errno == EAGAIN;
    if (got > 0) {
        pass_on(stream, (struct span){streams->bytes->data, (size_t)got});
        stream->budget -= got;
        streams->linger_bytes += (size_t)got;
    }
    /* A terminal's end is an error, EIO. */
    if (streams->draining ? got <= 0 || stream->budget <= 0 : got <= 0 && !silent)
        end(stream);
    else if (streams->draining)
        watch_trigger(stream->readable);
    return !silent;
}

static void on_readable(void *stream)
{
    take(stream);
}

static void on_prompt(void *owner)
{
    struct stream *stream = owner;
    const bool silent = !take(stream);
    if (stream->paused)
        timer_start(stream->prompt, PROMPT_MS);
    else if (silent || (is_alone(stream) && lines_hold_prompt(&stream->lines)))
        pass_on(stream, (struct span){0});
}

void streams_resume(struct streams *streams)
{
    /* In the order in which they were paused, so that no rank is starved. */
    for (struct stream *stream; has_room(streams) && (stream = TAILQ_FIRST(&streams->paused));) {
        TAILQ_REMOVE(&streams->paused, stream, pause_entry);
        stream->paused = false;
        watch_start(stream->readable);
        take(stream);
    }
}

void streams_print(struct streams *streams, uint32_t rank, enum stream_kind kind, const char *text)
{
    struct stream *stream = NULL;
    for (size_t i = 0; i < streams->count; i++) {
        if (streams->all[i]->rank == rank && streams->all[i]->kind <= kind)
            stream = streams->all[i];
    }
    if (!stream || !*text || streams->draining)
        return;
    pass_on(stream, (struct span){text, strlen(text)});
    if (text[strlen(text) - 1] != '\n')
        pass_on(stream, (struct span){"\n", 1});
}

static void on_written(void *owner)
{
    struct streams *streams = owner;
    streams_resume(streams);
    streams->ops->progressed(streams->owner);
}

static void on_write_failure(void *owner, int fd, int cause)
{
    const struct streams *streams = owner;
    size_t i = 0;
    while (streams->all[i]->file != fd)
        i++;
    struct error error;
    error_set(&error, "cannot write to %s: %s", streams->all[i]->path, strerror(cause));
    streams->ops->failed(streams->owner, error.text);
}

static void on_linger_over(void *owner)
{
    struct streams *streams = owner;
    const bool held_up = streams->held_up || !TAILQ_EMPTY(&streams->paused);
    streams->held_up = false;
    if (held_up && streams->linger_bytes < LINGER_BYTES)
        timer_start(streams->linger, LINGER_MS);
    else
        streams_stop_lingering(streams);
}

struct streams *streams_create(struct event_base *loop, struct tree *tree, const struct job *job,
                               const struct streams_ops *ops, void *owner)
{
    static const struct writer_ops writer_ops = {on_written, on_write_failure};
    struct streams *streams = xmalloc(sizeof *streams);
    *streams = (struct streams){
        .loop = loop,
        .tree = tree,
        .job = job,
        .ops = ops,
        .owner = owner,
        .writer = writer_create(loop, &writer_ops, streams),
        .linger = timer_new(loop, on_linger_over, streams),
        .bytes = blob_create(PIPE_CAPACITY),
    };
    TAILQ_INIT(&streams->paused);
    return streams;
}

void streams_destroy(struct streams *streams)
{
    if (!streams)
        return;
    writer_destroy(streams->writer);
    for (size_t i = 0; i < streams->count; i++) {
        struct stream *stream = streams->all[i];
        watch_destroy(stream->readable);
        watch_destroy(stream->prompt);
        lines_clear(&stream->lines);
        fd_close(&stream->fd);
        fd_close(&stream->file);
        free(stream->path);
        free(stream);
    }
    watch_destroy(streams->linger);
    blob_release(streams->bytes);
    free(streams->all);
    free(streams);
}

/* A terminal that changes no byte, so that only the rank's buffering differs from a pipe's. */
static bool open_terminal(const struct job *job, int ends[2])
{
    const struct winsize size = {(unsigned short)job->rows, (unsigned short)job->columns, 0, 0};
    struct termios modes;
    if (openpty(&ends[0], &ends[1], NULL, NULL, &size) < 0)
        return false;
    if (tcgetattr(ends[1], &modes) == 0) {
        modes.c_oflag &= ~(tcflag_t)OPOST;
        tcsetattr(ends[1], TCSANOW, &modes);
    }
    return true;
}

static int open_one(struct streams *streams, uint32_t rank, enum stream_kind kind,
                    bool *on_terminal, int *fd, struct error *error)
{
    const struct job *job = streams->job;
    const struct settings *settings = &job->request.settings;
    int ends[2];
    const bool terminal =
        kind == STREAM_OUT &&
        (settings->unbuffered || (job->on_terminal && !outfile_pattern(settings, kind))) &&
        open_terminal(job, ends);
    if (!terminal && pipe2(ends, O_CLOEXEC) < 0)
        return FAIL_ERRNO(error, "cannot make a pipe");
    *on_terminal |= terminal;
    *fd = ends[1];
    fcntl(ends[0], F_SETFL, O_NONBLOCK);

    const bool prompts = *on_terminal || job->layout.size == 1 || settings->stdin_target == rank ||
                         settings->stdin_target == STDIN_ALL;
    struct stream *stream = xmalloc(sizeof *stream);
    *stream = (struct stream){
        .streams = streams,
        .rank = rank,
        .kind = kind,
        .fd = ends[0],
        .readable = watch_create(streams->loop, ends[0], EV_READ, on_readable, stream),
        .prompt = prompts ? timer_new(streams->loop, on_prompt, stream) : NULL,
        .lines.block = terminal ? TERMINAL_BLOCK : PIPE_BLOCK,
        .file = -1,
    };
    APPEND(streams->all, streams->count, stream);
    streams->open_count++;
    watch_start(stream->readable);
    stream->path = outfile_path(job, rank, kind);
    if (!stream->path)
        return 0;
    stream->file = outfile_open(stream->path, error);
    return stream->file < 0 ? -1 : 0;
}

/* Where a rank has one file to itself for both streams, one pipe keeps them in order. */
static bool share_a_pipe(const struct job *job, uint32_t rank)
{
    const struct settings *settings = &job->request.settings;
    if (!outfile_pattern(settings, STREAM_OUT) && !outfile_pattern(settings, STREAM_ERR))
        return job->layout.size == 1 && job->one_output && !settings->label_pattern;
    char *out = outfile_path(job, rank, STREAM_OUT);
    char *err = outfile_path(job, rank, STREAM_ERR);
    const bool same = out && err && strcmp(out, err) == 0;
    free(out);
    free(err);
    return same;
}

int streams_open(struct streams *streams, uint32_t rank, int fds[STREAM_KINDS], struct error *error)
{
    bool on_terminal = false;
    if (open_one(streams, rank, STREAM_OUT, &on_terminal, &fds[STREAM_OUT], error) < 0)
        return -1;
    if (share_a_pipe(streams->job, rank)) {
        fds[STREAM_ERR] = fcntl(fds[STREAM_OUT], F_DUPFD_CLOEXEC, 0);
        return fds[STREAM_ERR] < 0 ? FAIL_ERRNO(error, "cannot make a pipe") : 0;
    }
    return open_one(streams, rank, STREAM_ERR, &on_terminal, &fds[STREAM_ERR], error);
}

void streams_linger(struct streams *streams, bool patient)
{
    streams->lingering = true;
    streams->linger_bytes = 0;
    streams->held_up = false;
    if (!patient)
        timer_start(streams->linger, LINGER_MS);
}

void streams_stop_lingering(struct streams *streams)
{
    streams->lingering = false;
    streams->ops->progressed(streams->owner);
}

bool streams_are_lingering(const struct streams *streams)
{
    return streams->lingering && streams->open_count > 0;
}

void streams_drain(struct streams *streams)
{
    streams->draining = true;
    for (size_t i = 0; i < streams->count; i++) {
        struct stream *stream = streams->all[i];
        if (stream->fd < 0)
            continue;
        const int capacity = fcntl(stream->fd, F_GETPIPE_SZ);
        stream->budget = MAX(capacity, 2 * PIPE_CAPACITY);
        take(stream);
    }
}

bool streams_are_drained(const struct streams *streams)
{
    return streams->open_count == 0 && writer_backlog(streams->writer) == 0;
}
