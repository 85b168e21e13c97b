/* The upward half of a collective. A vertex joins the shares of its own ranks and of its children,
 * and passes them on as one. At the head that one is the result, which is broadcast. */
#ifndef LAUNCHER_TREE_GATHER_H
#define LAUNCHER_TREE_GATHER_H

#include "launcher/tree/tree.h"
#include "wireup/exchange.h"

struct gather;

struct gather *gather_create(struct tree *tree, const struct job *job);
void gather_destroy(struct gather *gather);

void gather_add(struct gather *gather, const struct share *share);
void gather_add_frame(struct gather *gather, const struct frame *frame);

/* Reads a FRAME_SHARE or FRAME_RELEASE. The share points at `members`, which the caller clears. */
bool share_unpack(struct share *share, struct rankset *members, const struct job *job,
                  struct span body);

#endif
