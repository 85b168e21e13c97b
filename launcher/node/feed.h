/* The stdin of this host's ranks. The head sends a piece at a time, and the next only when every
 * reader has taken it, so stdin is read at the pace of the slowest. */
#ifndef LAUNCHER_NODE_FEED_H
#define LAUNCHER_NODE_FEED_H

#include "launcher/tree/tree.h"

struct feed;

struct feed *feed_create(struct event_base *loop, struct tree *tree, const struct job *job);
void feed_destroy(struct feed *feed);

/* Gives the rank's end of a pipe, if the rank is one that reads stdin. */
int feed_open(struct feed *feed, uint32_t rank, int *fd, struct error *error);
void feed_close(struct feed *feed, uint32_t rank);

/* Asks for the first piece, once all ranks have been started. */
void feed_start(struct feed *feed);

/* An empty piece is the end. */
void feed_write(struct feed *feed, struct span piece);

#endif
