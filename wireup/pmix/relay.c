#include "wireup/pmix/relay.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "util/channel.h"
#include "util/fd.h"
#include "wireup/pmix/bridge.h"

/* One of the two connections of a pair. It outlives the other until its output is written. */
struct side {
    int fd;
    struct channel *channel;
    struct side *other;
    struct bridge *bridge; /* the rank's side has it */
    LIST_ENTRY(side) entry;
};

struct relay {
    struct event_base *loop;
    struct sockaddr_in server;
    LIST_HEAD(, side) sides;
};

static void side_destroy(struct side *side)
{
    LIST_REMOVE(side, entry);
    channel_destroy(side->channel);
    bridge_destroy(side->bridge);
    free(side);
}

static void on_received(void *owner)
{
    struct side *side = owner;
    /* libpmix leaves Nagle's algorithm on, so a delayed acknowledgement costs a rank 40 ms. */
    setsockopt(side->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    if (!side->other)
        return;
    struct evbuffer *in = channel_input(side->channel);
    struct evbuffer *out = channel_output(side->other->channel);
    if (side->bridge)
        bridge_requests(side->bridge, in, out);
    else
        bridge_answers(side->other->bridge, in, out);
}

static void on_flushed(void *owner)
{
    struct side *side = owner;
    if (!side->other)
        side_destroy(side);
}

static void on_closed(void *owner)
{
    struct side *side = owner;
    struct side *other = side->other;
    side_destroy(side);
    if (other && channel_backlog(other->channel))
        other->other = NULL;
    else if (other)
        side_destroy(other);
}

static struct side *side_create(struct relay *relay, int fd)
{
    static const struct channel_ops ops = {on_received, on_flushed, on_closed};
    struct side *side = xmalloc(sizeof *side);
    *side = (struct side){.fd = fd, .channel = channel_create(relay->loop, fd, fd, &ops, side)};
    LIST_INSERT_HEAD(&relay->sides, side, entry);
    return side;
}

int relay_add(struct relay *relay, int fd, struct error *error)
{
    int onward = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (onward < 0 ||
        (connect(onward, (const struct sockaddr *)&relay->server, sizeof relay->server) < 0 &&
         errno != EINPROGRESS)) {
        fd_close(&onward);
        return FAIL_ERRNO(error, "cannot connect a rank to libpmix");
    }
    setsockopt(onward, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct side *rank = side_create(relay, fd);
    rank->bridge = bridge_create();
    rank->other = side_create(relay, onward);
    rank->other->other = rank;
    return 0;
}

struct relay *relay_create(struct event_base *loop, uint16_t port)
{
    struct relay *relay = xmalloc(sizeof *relay);
    *relay = (struct relay){.loop = loop,
                            .server = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}}};
    return relay;
}

void relay_destroy(struct relay *relay)
{
    if (!relay)
        return;
    for (struct side *side = LIST_FIRST(&relay->sides), *next; side; side = next) {
        next = LIST_NEXT(side, entry);
        side_destroy(side);
    }
    free(relay);
}
