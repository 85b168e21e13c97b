#include "wireup/peers.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/fd.h"
#include "util/words.h"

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

/* Counts the sockets of a table in /proc/net that are connected to the port, and of those, ours.
 * With `from`, only the one that has that port itself. False if there is no such table. */
static bool count_in(const char *path, uint16_t from, uint16_t to, unsigned *all, unsigned *ours)
{
    enum {
        SELF = 1,
        OTHER = 2,
        STATE = 3,
        UID = 7,
        INODE = 9
    };
    FILE *table = fopen(path, "re");
    for (char line[256]; table && fgets(line, sizeof line, table);) {
        struct words fields = {0};
        words_split(&fields, line, " ");
        const char *self = fields.count > INODE ? strchr(fields.items[SELF], ':') : NULL;
        const char *other = self ? strchr(fields.items[OTHER], ':') : NULL;
        if (other && strtoul(fields.items[STATE], NULL, 16) != TCP_TIME_WAIT &&
            strtoul(other + 1, NULL, 16) == to && (!from || strtoul(self + 1, NULL, 16) == from)) {
            ++*all;
            *ours += is_ours(strtoul(fields.items[UID], NULL, 10),
                             strtoul(fields.items[INODE], NULL, 10));
        }
        words_clear(&fields);
    }
    return table && fclose(table) == 0;
}

/* The slow way. An IPv6 socket can call an IPv4 address too. */
static int ask_proc(uint16_t from, uint16_t to)
{
    unsigned all = 0;
    unsigned ours = 0;
    count_in("/proc/net/tcp6", from, to, &all, &ours);
    return count_in("/proc/net/tcp", from, to, &all, &ours) ? ours && ours == all : -1;
}

int peer_is_ours(const struct sockaddr_in *peer, const struct sockaddr_in *self)
{
    const int ours = ask_sock_diag(peer, self);
    return ours < 0 ? ask_proc(ntohs(peer->sin_port), ntohs(self->sin_port)) : ours;
}

bool peers_are_all_ours(uint16_t port)
{
    return ask_proc(0, port) > 0;
}
