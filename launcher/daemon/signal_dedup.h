/* A scheduler may send a signal to every process of a job. The ranks then have it already, and the
 * copy that the launcher passes on is a duplicate. The daemon, which gets both, pairs them off. */
#pragma once

#include "util/loop.h"

struct signal_dedup;
typedef void signal_dedup_fn(void *owner, int number);

/* `late` is given each held signal that turned out to be no duplicate. */
struct signal_dedup *signal_dedup_create(struct event_base *loop, signal_dedup_fn *late,
                                         void *owner);
void signal_dedup_destroy(struct signal_dedup *dedup);

/* The daemon was sent this, along with its ranks. */
void signal_dedup_note_direct(struct signal_dedup *dedup, int number);

/* Whether a signal from the head is a duplicate, or is held to see whether it is. Only one that
 * `may_be_copy` is held. */
bool signal_dedup_absorb(struct signal_dedup *dedup, int number, bool may_be_copy);
