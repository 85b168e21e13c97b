/* Collectives in the tree. A vertex joins the shares of its own ranks and of its children, and
 * passes them on as one. At the head that one is the result, which is broadcast. */
#ifndef LAUNCHER_TREE_GATHER_H
#define LAUNCHER_TREE_GATHER_H

#include "launcher/plan/roster.h"
#include "launcher/tree/tree.h"

struct gather;

struct gather *gather_create(struct event_base *loop, struct tree *tree,
                             const struct roster *roster);
void gather_destroy(struct gather *gather);

void gather_add(struct gather *gather, struct span key, const struct share *share);

/* Takes a FRAME_SHARE, or at the head, a FRAME_DEADLINE. */
void gather_add_frame(struct gather *gather, const struct frame *frame);

/* A daemon must show it every FRAME_RELEASE. */
void gather_note_release(struct gather *gather, struct span key, const struct result *result);

/* Drops what has been gathered for collectives that a rank of this job would have to join. */
void gather_retire(struct gather *gather, const struct job *job);

#endif
