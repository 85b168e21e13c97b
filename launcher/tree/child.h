/* One child in the tree, from the start of its agent until that process has been reaped, or
 * if it calls back, until its link has closed. */
#ifndef LAUNCHER_TREE_CHILD_H
#define LAUNCHER_TREE_CHILD_H

#include "launcher/agents/agent.h"
#include "launcher/tree/link.h"

struct child;

/* `tag` is what the child was created with. None of these is called from within child_start. */
struct child_ops {
    void (*frame)(void *tag, const struct frame *frame);
    /* The subtree is gone without having finished. `why` is empty if we dropped it. */
    void (*lost)(void *tag, const char *why);
    /* Nothing of it is left here, whether it finished or was lost. */
    void (*over)(void *tag);
    void (*note)(void *tag, const char *text);
};

struct child *child_start(struct event_base *loop, const struct agent *agent, struct launch *launch,
                          const struct child_ops *ops, void *tag);
void child_destroy(struct child *child);

/* One that a scheduler starts, and that is to call. Whether it is late is for the head to say. */
struct child *child_expect(struct event_base *loop, const struct settings *settings,
                           const char *host, const struct child_ops *ops, void *tag);

/* Takes over the connection, if this is the child that is expected from that host. */
bool child_adopt(struct child *child, const char *host, int fd);

/* NULL once it is closed. */
struct link *child_link(const struct child *child);

/* Whether it has been sent nothing yet, so that it cannot have started anything. */
bool child_is_starting(const struct child *child);

/* Gives up on it. `why` goes into the message; with NULL there is none. */
void child_drop(struct child *child, const char *why);

/* Whether the process was this child's agent. */
bool child_reaped(struct child *child, pid_t pid, int wait_status);

#endif
