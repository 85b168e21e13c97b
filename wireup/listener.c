#include "wireup/listener.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/fd.h"

struct listener {
    struct exchange *exchange;
    int fd;
    struct sockaddr_in address;
    struct watch *watch;
    listener_accept_fn *accepted;
    void *owner;
};

/* A socket that its process has closed has no inode, and the kernel may then say that it is
 * root's. */
static bool is_ours(unsigned long uid, unsigned long inode)
{
    return inode != 0 && uid == geteuid();
}

/* 1 or 0, or -1 if the kernel would not say. */
static int ask_sock_diag(const struct sockaddr_in *peer, const struct sockaddr_in *self)
{
    const struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_INET,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = ~0U,
         .id = {.idiag_sport = peer->sin_port,
                .idiag_dport = self->sin_port,
                .idiag_src = {peer->sin_addr.s_addr},
                .idiag_dst = {self->sin_addr.s_addr},
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply;
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    const bool answered = fd >= 0 && send(fd, &request, sizeof request, 0) == sizeof request &&
                          recv(fd, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                          reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    fd_close(&fd);
    if (!answered)
        return -1;
    return reply.body.id.idiag_dport == self->sin_port &&
           is_ours(reply.body.idiag_uid, reply.body.idiag_inode);
}

/* The slow way, for kernels and sandboxes without sock_diag. */
static int ask_proc(const struct sockaddr_in *peer, const struct sockaddr_in *self)
{
    enum {
        UID = 7,
        INODE = 9
    };
    FILE *table = fopen("/proc/net/tcp", "re");
    if (!table)
        return -1;
    char *wanted = xasprintf("%08X:%04X %08X:%04X ", peer->sin_addr.s_addr, ntohs(peer->sin_port),
                             self->sin_addr.s_addr, ntohs(self->sin_port));
    bool ours = false;
    for (char line[256]; !ours && fgets(line, sizeof line, table);) {
        if (!strstr(line, wanted))
            continue;
        struct words fields = {0};
        words_split(&fields, line, " ");
        ours = fields.count > INODE && is_ours(strtoul(fields.items[UID], NULL, 10),
                                               strtoul(fields.items[INODE], NULL, 10));
        words_clear(&fields);
    }
    free(wanted);
    fclose(table);
    return ours;
}

static void give_up(struct listener *listener, const char *what)
{
    const struct exchange_job *job = listener->exchange->job;
    struct error error;
    error_set_errno(&error, "%s: %s", job->layout->nodes.items[job->node], what);
    watch_stop(listener->watch);
    exchange_fail(listener->exchange, "%s", error.text);
}

static void on_connection(void *owner)
{
    struct listener *listener = owner;
    struct sockaddr_in peer = {0};
    int fd = accept4(listener->fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer},
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE)
            give_up(listener, "cannot accept a rank's connection");
        return;
    }
    int ours = ask_sock_diag(&peer, &listener->address);
    if (ours < 0)
        ours = ask_proc(&peer, &listener->address);
    if (ours < 0)
        give_up(listener, "cannot tell which user has connected");
    if (ours <= 0) {
        close(fd);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    listener->accepted(listener->owner, fd);
}

struct listener *listener_create(struct exchange *exchange, listener_accept_fn *accepted,
                                 void *owner, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0) {
        error_set_errno(error, "cannot listen on 127.0.0.1");
        fd_close(&fd);
        return NULL;
    }
    struct listener *listener = xmalloc(sizeof *listener);
    *listener = (struct listener){
        .exchange = exchange,
        .fd = fd,
        .address = address,
        .watch = watch_create(exchange->loop, fd, EV_READ, on_connection, listener),
        .accepted = accepted,
        .owner = owner,
    };
    watch_start(listener->watch);
    return listener;
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    watch_destroy(listener->watch);
    close(listener->fd);
    free(listener);
}

uint16_t listener_port(const struct listener *listener)
{
    return ntohs(listener->address.sin_port);
}
