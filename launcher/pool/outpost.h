/* A pool's part of a daemon. It starts no rank: for each job that is admitted here it forks a
 * keeper, and is the far end of the tunnel that carries that keeper's link. */
#ifndef LAUNCHER_POOL_OUTPOST_H
#define LAUNCHER_POOL_OUTPOST_H

#include "launcher/tree/tree.h"

struct outpost;

/* Reports this host's hardware to the head. */
struct outpost *outpost_create(struct event_base *loop, struct tree *tree);
void outpost_destroy(struct outpost *outpost);

void outpost_deliver(struct outpost *outpost, const struct frame *frame);

#endif
