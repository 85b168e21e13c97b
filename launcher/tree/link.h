/* Frames between a parent and a child in the tree. The child opens with a line that names its
 * version. Whatever comes before that line is a login's noise. */
#ifndef LAUNCHER_TREE_LINK_H
#define LAUNCHER_TREE_LINK_H

#include "launcher/tree/frame.h"
#include "util/loop.h"

struct link;

/* Any of these may destroy the link. */
struct link_ops {
    void (*frame)(void *owner, const struct frame *frame);
    /* `why` is NULL if the other end has simply gone. */
    void (*closed)(void *owner, const char *why);
    void (*flushed)(void *owner);                 /* optional */
    void (*noise)(void *owner, struct span text); /* the parent's end only */
    void (*greeted)(void *owner);                 /* the parent's end only */
};

/* Both take over non-blocking descriptors. A `shared` link sends nothing until it is greeted. */
struct link *link_to_child(struct event_base *loop, int fd, bool shared, const struct link_ops *ops,
                           void *owner);
struct link *link_to_parent(struct event_base *loop, int in, int out, const struct link_ops *ops,
                            void *owner);
void link_destroy(struct link *link);

/* A link to a child that has yet to call. What is sent on it waits for link_attach. */
struct link *link_to_caller(struct event_base *loop, const struct link_ops *ops, void *owner);
void link_attach(struct link *link, int fd);

/* For whole frames. Do not keep the pointer. */
struct evbuffer *link_output(struct link *link);
size_t link_backlog(const struct link *link);
void link_push(struct link *link);

/* One beat of the heart: tells the other end that we are alive, and returns for how many beats in
 * a row it has been silent. Counting beats, not time, forgives the time that we were stopped. */
unsigned link_beat(struct link *link);

#endif
