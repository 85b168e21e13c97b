#include "launcher/pool/hatch.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/channel.h"
#include "util/fd.h"

/* A job has one daemon on a host, so the host's number names the tunnel. */
struct tunnel {
    struct hatch *hatch;
    uint32_t host;
    struct channel *link; /* NULL once the job has closed it */
    int complaints;
    bool ended; /* at the far end; what came from there may still be unread */
    LIST_ENTRY(tunnel) peers;
};

struct hatch {
    struct event_base *loop;
    struct tree *tree;
    const struct words *hosts;
    uint32_t job;
    int socket;
    struct watch *asked;
    LIST_HEAD(, tunnel) tunnels;
};

int hatch_make_sockets(int sockets[2])
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return -1;
    fd_set_nonblocking(sockets[0]);
    return 0;
}

static struct tunnel *find(const struct hatch *hatch, uint32_t host)
{
    struct tunnel *tunnel = LIST_FIRST(&hatch->tunnels);
    while (tunnel && tunnel->host != host)
        tunnel = LIST_NEXT(tunnel, peers);
    return tunnel;
}

static void tunnel_destroy(struct tunnel *tunnel)
{
    LIST_REMOVE(tunnel, peers);
    channel_destroy(tunnel->link);
    close(tunnel->complaints);
    free(tunnel);
}

/* The pipe is empty, and has room for all that is ever said. */
static void complain(const struct tunnel *tunnel, const char *words)
{
    if (words && *words)
        (void)!write(tunnel->complaints, words, strnlen(words, PIPE_BUF));
}

static void send_down(const struct tunnel *tunnel, enum frame_type type, struct evbuffer *body)
{
    tree_send(tunnel->hatch->tree, type, tunnel->hatch->job, tunnel->host, body);
}

static void on_received(void *owner)
{
    const struct tunnel *tunnel = owner;
    struct evbuffer *body = evbuffer_new();
    evbuffer_add_buffer(body, channel_input(tunnel->link));
    send_down(tunnel, FRAME_TUNNEL_DOWN, body);
}

static void on_flushed(void *owner)
{
    struct tunnel *tunnel = owner;
    if (tunnel->ended)
        tunnel_destroy(tunnel);
}

static void on_closed(void *owner)
{
    struct tunnel *tunnel = owner;
    channel_destroy(tunnel->link);
    tunnel->link = NULL;
    send_down(tunnel, FRAME_TUNNEL_DOWN, NULL);
    on_flushed(tunnel);
}

static void tunnel_end(struct tunnel *tunnel, const char *words)
{
    complain(tunnel, words);
    tunnel->ended = true;
    if (!tunnel->link || !channel_backlog(tunnel->link))
        tunnel_destroy(tunnel);
}

static void tunnel_open(struct hatch *hatch, const char *name, const int fds[2])
{
    static const struct channel_ops ops = {on_received, on_flushed, on_closed};
    uint32_t host = 0;
    while (host < hatch->hosts->count && strcasecmp(hatch->hosts->items[host], name) != 0)
        host++;
    const char *refusal = host == hatch->hosts->count ? "the pool has lost that host"
                          : find(hatch, host)         ? "the job already has one there"
                                                      : NULL;
    struct tunnel *tunnel = xmalloc(sizeof *tunnel);
    fd_set_nonblocking(fds[0]);
    *tunnel = (struct tunnel){
        .hatch = hatch,
        .host = host,
        .link = channel_create(hatch->loop, fds[0], fds[0], &ops, tunnel),
        .complaints = fds[1],
    };
    LIST_INSERT_HEAD(&hatch->tunnels, tunnel, peers);
    if (refusal) {
        tunnel_end(tunnel, refusal);
        return;
    }
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, tree_is_root(hatch->tree) ? TO_HEAD : tree_hosts(hatch->tree).first);
    send_down(tunnel, FRAME_TUNNEL_OPEN, body);
}

static void on_asked(void *owner)
{
    struct hatch *hatch = owner;
    char login[1024] = "";
    int fds[2];
    const ssize_t got = fd_receive(hatch->socket, login, sizeof login - 1, fds, COUNT_OF(fds));
    if (got == 0 || (got < 0 && errno != EAGAIN))
        watch_stop(hatch->asked);
    if (fds[1] >= 0)
        tunnel_open(hatch, strchr(login, '@') ? strchr(login, '@') + 1 : login, fds);
    else
        fd_close(&fds[0]);
}

struct hatch *hatch_create(struct event_base *loop, struct tree *tree, const struct words *hosts,
                           uint32_t job, int socket)
{
    struct hatch *hatch = xmalloc(sizeof *hatch);
    *hatch = (struct hatch){
        .loop = loop,
        .tree = tree,
        .hosts = hosts,
        .job = job,
        .socket = socket,
        .asked = watch_create(loop, socket, EV_READ, on_asked, hatch),
    };
    watch_start(hatch->asked);
    return hatch;
}

void hatch_destroy(struct hatch *hatch, const char *why)
{
    if (!hatch)
        return;
    for (struct tunnel *tunnel = LIST_FIRST(&hatch->tunnels), *next; tunnel; tunnel = next) {
        next = LIST_NEXT(tunnel, peers);
        complain(tunnel, why);
        tunnel_destroy(tunnel);
    }
    watch_destroy(hatch->asked);
    close(hatch->socket);
    free(hatch);
}

void hatch_deliver(struct hatch *hatch, const struct frame *frame)
{
    struct reader in = {.rest = frame->body};
    struct tunnel *tunnel = find(hatch, unpack_u32(&in));
    if (!tunnel || tunnel->ended)
        return;
    if (frame->type == FRAME_TUNNEL_END)
        tunnel_end(tunnel, unpack_string(&in));
    else if (tunnel->link)
        evbuffer_add(channel_output(tunnel->link), in.rest.data, in.rest.size);
}

void hatch_lose(struct hatch *hatch, struct host_range hosts, const char *why)
{
    /* `why` is "lost the daemon on HOST: CAUSE", and the job will put the same before our words. */
    const char *cause = strstr(why, ": ") ? strstr(why, ": ") + strlen(": ") : why;
    char *indirect = xasprintf("the pool %s", why);
    for (struct tunnel *tunnel = LIST_FIRST(&hatch->tunnels), *next; tunnel; tunnel = next) {
        next = LIST_NEXT(tunnel, peers);
        if (!tunnel->ended && host_range_has(hosts, tunnel->host))
            tunnel_end(tunnel, tunnel->host == hosts.first ? cause : indirect);
    }
    free(indirect);
}
