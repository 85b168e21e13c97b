/* The stdout and stderr of this host's ranks, on their way to the head or to files. A stream is
 * read only while there is room for it, so a slow reader slows the ranks and fills no memory. */
#ifndef LAUNCHER_NODE_STREAMS_H
#define LAUNCHER_NODE_STREAMS_H

#include "launcher/tree/tree.h"

struct streams;

struct streams_ops {
    /* They may have stopped lingering, or become drained. */
    void (*progressed)(void *owner);
    void (*failed)(void *owner, const char *text);
};

struct streams *streams_create(struct event_base *loop, struct tree *tree, const struct job *job,
                               const struct streams_ops *ops, void *owner);
void streams_destroy(struct streams *streams);

/* Gives the rank's ends. The caller closes them, also after a failure. */
int streams_open(struct streams *streams, uint32_t rank, int fds[STREAM_KINDS],
                 struct error *error);

/* Adds a line as if the rank had written it. */
void streams_print(struct streams *streams, uint32_t rank, enum stream_kind kind, const char *text);

/* The tree has room again. */
void streams_resume(struct streams *streams);

/* Waits for the streams to end: for a moment, or if `patient`, until told to stop. */
void streams_linger(struct streams *streams, bool patient);
void streams_stop_lingering(struct streams *streams);
bool streams_are_lingering(const struct streams *streams);

/* Takes what has been written so far, without waiting for more. */
void streams_drain(struct streams *streams);
bool streams_are_drained(const struct streams *streams);

#endif
