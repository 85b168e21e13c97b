/* How a daemon that a scheduler has started finds its place in the tree. It calls the head, and
 * after the handshake they speak in lines. The head, or later the parent, says one of:
 *
 *     stay                   this connection is the link to the parent
 *     call HOST CONTACT      that host is the parent; tell the head "joined" or "failed WHY"
 *     later                  the head has no room to hold the call until the parent listens
 *     go                     the job is over */
#ifndef LAUNCHER_TREE_JOIN_H
#define LAUNCHER_TREE_JOIN_H

#include "launcher/tree/dial.h"

#define JOIN_STAY "stay"
#define JOIN_CALL "call "
#define JOIN_LATER "later"
#define JOIN_GO "go"
#define JOIN_JOINED "joined"
#define JOIN_FAILED "failed "

/* Where a scheduler can set a task's environment, the secret is in this. Else it is on stdin. */
#define JOIN_SECRET_VARIABLE "ROLLCALL_SECRET"

enum {
    /* The exit status of a daemon that could not reach the head, and so could not say so. */
    STATUS_UNREACHABLE = 113,
};

/* `arguments` are the head's contact, a timeout in milliseconds, and our host's name unless it is
 * in SLURMD_NODENAME. Both of these block, and exit if they fail. */
void join_prepare(struct caller *caller, char *const *arguments);

/* Returns the link. */
int join_tree(const struct caller *caller, const char *contact);

/* Sends a line, which a socket that has carried only a handshake has room for. */
PRINTF_LIKE(2, 3) void join_say(int fd, const char *format, ...);

#endif
