/* A pool's standing tree. It starts a daemon on each host, and when one is lost, starts those that
 * were beneath it again. */
#ifndef LAUNCHER_POOL_CREW_H
#define LAUNCHER_POOL_CREW_H

#include "launcher/pool/member.h"
#include "launcher/tree/tree.h"

struct crew;

struct crew_ops {
    /* Every daemon has come up, or one has come up again. */
    void (*ready)(void *owner);
    /* Not every daemon has come up, or not one is left. */
    void (*failed)(void *owner, const char *why);
    /* These numbers are no longer in use, and the members say what has become of their hosts. */
    void (*lost)(void *owner, struct host_range hosts, const char *why);
    void (*note)(void *owner, const char *text);
    /* One that is about a job. */
    void (*frame)(void *owner, const struct frame *frame);
    /* crew_is_gone may have become true. */
    void (*progressed)(void *owner);
};

/* A member that is forked comes first. The settings and the members must outlast the crew. */
struct crew *crew_create(struct event_base *loop, const struct settings *settings,
                         struct members *members, const struct crew_ops *ops, void *owner);
void crew_destroy(struct crew *crew);

struct tree *crew_tree(const struct crew *crew);

/* By number in the tree. A number that is no longer in use has an empty name. */
const struct words *crew_hosts(const struct crew *crew);

/* Tells the daemons to leave. A second call gives up on them. */
void crew_dismiss(struct crew *crew);
bool crew_is_gone(const struct crew *crew);

#endif
