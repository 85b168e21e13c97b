/* Hosts h0, h1 and so on, whose daemons are all vertices in this process and on one loop.
 *
 * The test stands in for the pool, to which the pool agent hands each child's link and stderr. It
 * relays every link, so that it can count, hold back or add frames. The clock stands still unless
 * a test moves it, so no result depends on the speed of the machine. */
#pragma once

#include "tests/unit/unit.h"

#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "launcher/overlay/request.h"
#include "util/channel.h"
#include "util/fd.h"

enum {
    MOST_HOSTS = 24,
    TICK_MS = 10,
};

/* What the owner of a vertex has been given. */
struct inbox {
    struct words lines;        /* one for each message that is not bulk */
    uint32_t pieces;           /* of bulk */
    uint32_t pieces_at_line;   /* that had come before the last line */
    uint32_t next[MOST_HOSTS]; /* by sender: the number that its next piece should start with */
    bool out_of_order;
    struct request_id request; /* the last one */
};

struct fake_host {
    struct tree *tree;
    struct inbox inbox;
    struct channel *parent_end; /* of the relay; NULL unless the agent has asked for this host */
    struct channel *daemon_end;
    int errors;
    unsigned sent[MESSAGE_TYPES]; /* frames that have gone up its link */
    bool has_no_daemon;           /* the test writes to the link itself */
    bool holds_up;
    bool holds_down;
    bool greeted;
    bool finishing;
    bool parted;
};

static struct event_base *loop;
static struct fake_host hosts[MOST_HOSTS];
static int pool_sockets[2]; /* the agent's end, and the test's */
static int64_t clock_ms = 1000;

/* Takes the place of libc's, for libevent too. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    *now = (struct timespec){clock_ms / 1000, clock_ms % 1000 * 1000 * 1000};
    return 0;
}

static inline int compare_bytes(const void *left, const void *right)
{
    return *(const char *)left - *(const char *)right;
}

/* Shares are joined in no particular order, so their bytes are sorted. */
static inline char *describe_release(const struct result *result)
{
    char *data = xstrndup(result->data.size ? result->data.data : "", result->data.size);
    qsort(data, strlen(data), 1, compare_bytes);
    char *text = xasprintf("release %u: %s", result->number,
                           result->outcome == OUTCOME_TIMED_OUT ? "timed out" : data);
    free(data);
    return text;
}

static inline char *describe_loss(const struct host_loss *loss)
{
    static const char *const kinds[LOSS_KINDS] = {[LOSS_GIVEN_UP] = "given up",
                                                  [LOSS_NO_START] = "no start",
                                                  [LOSS_DIED] = "died",
                                                  [LOSS_FAULT] = "fault"};
    char *lost = rankset_format(&loss->hosts);
    char *text = xasprintf("lost %s (%s, %u, %s): %s", lost, kinds[loss->kind], loss->culprit,
                           loss->name, loss->cause);
    free(lost);
    return text;
}

static inline char *describe(const struct message *message)
{
    const struct signal_order *order = &message->signal_order;
    switch (message->type) {
    case MESSAGE_note:
        return message->from == TO_HEAD ? xasprintf("head: %s", message->note.text)
                                        : xasprintf("h%u: %s", message->from, message->note.text);
    case MESSAGE_release:
        return describe_release(&message->release.result);
    case MESSAGE_host_loss:
        return describe_loss(&message->host_loss);
    case MESSAGE_signal_order:
        return xasprintf("%s%s%s", signal_name(order->number), order->stopping ? " stopping" : "",
                         order->may_be_copy ? " (copy?)" : "");
    case MESSAGE_interrupted:
        return xstrdup("interrupted");
    case MESSAGE_stranded:
        return xasprintf("stranded %u", message->stranded.rank);
    case MESSAGE_new_job:
        return xasprintf("job of %u", message->new_job.job.layout.size);
    case MESSAGE_finish:
        return xstrdup(message->finish.patient ? "finish patiently" : "finish");
    case MESSAGE_request:
        return xstrdup("request");
    default:
        return xasprintf("message of type %d", message->type);
    }
}

static inline void inbox_add(struct inbox *inbox, const struct message *message)
{
    if (message_traffic(message->type) == TRAFFIC_BULK) {
        const bool is_input = message->type == MESSAGE_input;
        uint32_t number;
        memcpy(&number, (is_input ? message->input.data : message->output.data).data,
               sizeof number);
        inbox->out_of_order |= number != inbox->next[is_input ? 0 : message->from]++;
        inbox->pieces++;
    } else if (message->type != MESSAGE_ranks_exited) {
        words_take(&inbox->lines, describe(message));
        inbox->pieces_at_line = inbox->pieces;
    }
    if (message->type == MESSAGE_request)
        inbox->request = request_id_of(message);
}

/* Compares, with " | " between the lines, and empties. */
#define assert_lines(lines, expected)                                                              \
    do {                                                                                           \
        char *joined = words_join((lines), " | ");                                                 \
        words_clear(lines);                                                                        \
        assert_string_equal(joined, (expected));                                                   \
        free(joined);                                                                              \
    } while (0)

#define assert_host_got(host, expected) assert_lines(&hosts[host].inbox.lines, (expected))

#define assert_hosts_got(first, end, expected)                                                     \
    for (uint32_t each = (first); each < (end); each++)                                            \
    assert_host_got(each, (expected))

static inline void on_host_message(void *owner, struct message *message)
{
    struct fake_host *host = owner;
    inbox_add(&host->inbox, message);
    host->finishing |= message->type == MESSAGE_finish;
}

static inline void on_parted(void *owner, const char *why)
{
    struct fake_host *host = owner;
    if (why)
        words_take(&host->inbox.lines, xasprintf("parted: %s", why));
    host->parted = true;
}

static inline void ignore(void *owner)
{
    (void)owner;
}

static inline void relay_down(void *owner)
{
    const struct fake_host *host = owner;
    if (host->daemon_end && !host->holds_down)
        evbuffer_add_buffer(channel_output(host->daemon_end), channel_input(host->parent_end));
}

static inline void relay_up(void *owner)
{
    struct fake_host *host = owner;
    struct evbuffer *in = channel_input(host->daemon_end), *out = channel_output(host->parent_end);
    for (char *line; !host->greeted && (line = evbuffer_readln(in, NULL, EVBUFFER_EOL_LF));) {
        evbuffer_add_printf(out, "%s\n", line);
        host->greeted = *line;
        free(line);
    }
    struct frame frame;
    while (host->greeted && !host->holds_up && frame_peek(in, &frame) == FRAME_READY) {
        host->sent[frame.type]++;
        evbuffer_remove_buffer(in, out, frame_size(&frame));
    }
}

static inline void on_parent_closed(void *host)
{
    on_parted(host, NULL);
}

/* Serves one call of the pool agent. False if there is none. */
static inline bool start_host(void)
{
    static const struct channel_ops parent_ops = {relay_down, NULL, on_parent_closed};
    static const struct channel_ops daemon_ops = {relay_up, NULL, ignore};
    static const struct tree_ops ops = {on_host_message, ignore, on_parted};
    char name[16] = "";
    int fds[2], pair[2];
    if (fd_receive(pool_sockets[1], name, sizeof name - 1, fds, COUNT_OF(fds)) <= 0)
        return false;
    struct fake_host *host = &hosts[strtoul(name + 1, NULL, 10)];
    fd_set_nonblocking(fds[0]);
    host->parent_end = channel_create(loop, fds[0], fds[0], &parent_ops, host);
    host->errors = fds[1];
    if (host->has_no_daemon)
        return true;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    host->daemon_end = channel_create(loop, pair[0], pair[0], &daemon_ops, host);
    const struct agent_context context = {.loop = loop, .pool_socket = pool_sockets[0]};
    host->tree = tree_create_branch(context, pair[1], pair[1], NULL, &ops, host);
    return true;
}

/* To its parent and its children, this is the exit of the host's daemon. */
static inline void end_host(struct fake_host *host)
{
    if (host->parent_end)
        close(host->errors);
    tree_destroy(host->tree);
    channel_destroy(host->parent_end);
    channel_destroy(host->daemon_end);
    *host = (struct fake_host){.inbox = host->inbox};
}

/* Does what a daemon does at the end of a launch. False if that is nothing yet. */
static inline bool wind_down(struct fake_host *host)
{
    if (host->parted) {
        end_host(host);
        return true;
    }
    if (!host->finishing || !tree_is_childless(host->tree))
        return false;
    host->finishing = false;
    tree_leave(host->tree);
    return true;
}

/* Runs until nothing more can happen without time passing. What is written to a Unix socket can be
 * read at once, so a poll that finds nothing means that nothing is on its way. */
static inline void settle(void)
{
    for (bool changed = true; changed;) {
        event_base_loop(loop, EVLOOP_NONBLOCK);
        changed = start_host();
        for (size_t i = 0; i < MOST_HOSTS && !changed; i++)
            changed = wind_down(&hosts[i]);
    }
}

static inline void pass_time(int64_t milliseconds)
{
    settle();
    for (const int64_t end = clock_ms + milliseconds; clock_ms < end; settle())
        clock_ms += TICK_MS;
}

/* Lets through what the host's link has held back. */
static inline void resume(struct fake_host *host)
{
    host->holds_up = host->holds_down = false;
    relay_down(host);
    relay_up(host);
    settle();
}

static inline void cluster_set_up(void)
{
    signal(SIGPIPE, SIG_IGN);
    loop = loop_create(&(struct error){{0}});
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pool_sockets), 0);
    fd_set_nonblocking(pool_sockets[1]);
}

static inline void cluster_tear_down(void)
{
    for (size_t i = 0; i < MOST_HOSTS; i++) {
        end_host(&hosts[i]);
        words_clear(&hosts[i].inbox.lines);
    }
    memset(hosts, 0, sizeof hosts);
    close(pool_sockets[0]);
    close(pool_sockets[1]);
    event_base_free(loop);
}
