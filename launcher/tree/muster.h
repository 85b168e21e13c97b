/* The head's side of a launch in which a scheduler starts all daemons at once. It takes their
 * calls, sends each on to its parent as soon as that listens, and names one that does not come.
 * Once all have joined it holds neither a port nor a connection. */
#ifndef LAUNCHER_TREE_MUSTER_H
#define LAUNCHER_TREE_MUSTER_H

#include "launcher/agents/agent.h"
#include "util/codec.h"
#include "util/loop.h"

struct muster;

struct muster_ops {
    /* Takes over the connection if the host is a child of the head's own. */
    bool (*adopt)(void *owner, const char *host, int fd);
    void (*lost)(void *owner, uint32_t host, const char *why);
    void (*note)(void *owner, const char *text);
    /* muster_is_over has become true. */
    void (*over)(void *owner);
};

/* Starts daemons on the hosts, which are numbered from `first`, but for so many that are `skipped`.
 * Their names must outlast the muster. */
struct muster *muster_create(struct event_base *loop, const struct settings *settings,
                             const struct words *hosts, uint32_t first, uint32_t skipped,
                             struct rlimit files, const struct muster_ops *ops, void *owner,
                             struct error *error);
void muster_destroy(struct muster *muster);

/* Takes the body of a FRAME_LISTENING. */
void muster_direct(struct muster *muster, struct reader *in);

/* Whoever has yet to join is no longer wanted. */
void muster_cancel(struct muster *muster);

/* The tree has gone, so the scheduler's tasks are to end. In a hurry they get no time to. */
void muster_dismiss(struct muster *muster, bool hurry);

bool muster_reaped(struct muster *muster, pid_t pid);
bool muster_is_over(const struct muster *muster);

#endif
