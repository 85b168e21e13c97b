/* What the files of the tree share: route.c moves frames, growth.c starts children, and tree.c
 * holds a vertex's life from its set-up to its end. */
#ifndef LAUNCHER_TREE_VERTEX_H
#define LAUNCHER_TREE_VERTEX_H

#include "launcher/tree/child.h"
#include "launcher/tree/door.h"
#include "launcher/tree/muster.h"
#include "launcher/tree/tree.h"

struct branch {
    struct tree *tree;
    struct host_range hosts;
    struct child *child;
    uint32_t window;
    uint32_t owed; /* credit for output that it has sent */
};

/* Hosts whose daemons a scheduler starts together. */
struct levy {
    struct tree *tree;
    struct host_range hosts;
    struct muster *muster;
};

struct tree {
    struct event_base *loop;
    const struct tree_ops *ops;
    void *owner;
    const struct settings *settings;
    struct settings received_settings;
    struct rlimit user_files;
    struct host_range hosts;
    struct words logins; /* of those; a daemon keeps only its own */

    struct link *parent; /* NULL at the head */
    bool leaving;
    struct branch **branches;
    size_t branch_count;
    size_t branches_over;
    struct watch *heart;

    /* Where daemons call back. */
    struct levy **levies; /* at the head */
    size_t levy_count;
    const struct caller *caller; /* in a daemon */
    struct door *door;           /* while its children are calling */
    size_t adopted;

    struct evbuffer *queue; /* output frames that wait for credit */
    int64_t credit;         /* at the head, 1 or 0 */
};

void route_frame(struct tree *tree, const struct frame *frame);

/* The tag is the child's branch. */
void route_from_child(void *tag, const struct frame *frame);

/* Lets a child send so much more output. */
void route_grant(struct link *link, uint32_t bytes);

/* Sends what has waited for credit. */
void route_pump(struct tree *tree);

/* Splits the hosts evenly among as many children as the fan-out allows. If the first is `skipped`,
 * it is this vertex's own. */
void growth_start(struct tree *tree, const struct settings *settings, const struct words *logins,
                  uint32_t first, uint32_t skipped);

/* At the head: a daemon has said where it listens for its children. */
void growth_direct_callers(const struct tree *tree, struct span body);

#endif
