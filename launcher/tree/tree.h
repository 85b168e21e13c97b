/* One vertex of the tree: the head, or a daemon. Hosts are numbered so that every subtree is a
 * run of numbers that starts with its own root's, which is all that routing needs. */
#ifndef LAUNCHER_TREE_TREE_H
#define LAUNCHER_TREE_TREE_H

#include "launcher/plan/job.h"
#include "launcher/tree/dial.h"
#include "launcher/tree/frame.h"
#include "util/loop.h"

struct tree;

struct tree_ops {
    /* A frame that is for this vertex, a broadcast included. */
    void (*deliver)(void *owner, const struct frame *frame);
    /* Something has happened that may have made tree_has_room or tree_is_childless true. */
    void (*progressed)(void *owner);
    /* A daemon's link to its parent is over. After tree_leave, that is as it should be. */
    void (*parted)(void *owner);
};

/* Starts daemons on the hosts. The first is forked if it is local. Raises the limit on open files.
 */
struct tree *tree_create_root(struct event_base *loop, const struct settings *settings,
                              const struct words *logins, bool first_is_local,
                              const struct tree_ops *ops, void *owner);

/* At the head: does the same for more hosts, and returns the first one's number. The settings must
 * outlast the tree. */
uint32_t tree_grow(struct tree *tree, const struct settings *settings, const struct words *logins,
                   bool first_is_local);

/* Takes over the link's descriptors, and starts its own children when the parent names them. If
 * this daemon is a `caller`, so are they, and it only waits for them. */
struct tree *tree_create_branch(struct event_base *loop, int in, int out,
                                const struct caller *caller, const struct tree_ops *ops,
                                void *owner);
void tree_destroy(struct tree *tree);

bool tree_is_root(const struct tree *tree);

/* This vertex's host, unless it is the head, and all hosts beneath it. */
struct host_range tree_hosts(const struct tree *tree);

/* A daemon knows only its own. */
const char *tree_host_name(const struct tree *tree, uint32_t host);

/* The limit on open files as it was before we raised it. */
struct rlimit tree_user_files(const struct tree *tree);

/* Frees the body, which may be NULL. TO_NEIGHBOUR is the parent. Only the head sends TO_ALL. */
void tree_send(struct tree *tree, enum frame_type type, uint32_t job, uint32_t to,
               struct evbuffer *body);
PRINTF_LIKE(3, 4) void tree_say(struct tree *tree, enum frame_type type, const char *format, ...);

/* A daemon's way to reach every daemon, itself included: the frame turns round at the head. */
void tree_broadcast(struct tree *tree, enum frame_type type, struct span body);

/* Sends now what would go at the end of this turn of the loop. */
void tree_push(struct tree *tree);

/* Output moves up only as far as it has credit; other frames pass it. Produce no more while there
 * is no room. The head says for itself whether it has room. */
void tree_send_output(struct tree *tree, uint32_t job, struct evbuffer *body);
bool tree_has_room(const struct tree *tree);
void tree_set_room(struct tree *tree, bool room);

/* While the job is suspended, silence is to be expected. */
void tree_suspend(struct tree *tree, bool suspended);
bool tree_is_flushed(const struct tree *tree);

/* Gives up on the children that have not answered yet, or on all of them. */
void tree_cancel(struct tree *tree, bool all);

/* Tells it of a child process's end. False if that was no agent. */
bool tree_reaped(struct tree *tree, pid_t pid, int wait_status);

/* Every child has finished or been lost, and its agent has been reaped. */
bool tree_is_childless(const struct tree *tree);

/* Tells the parent that this subtree has finished. */
void tree_leave(struct tree *tree);

#endif
