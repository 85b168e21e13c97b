/* What a wait does after finding no work: spin briefly, then sleep on the rails' descriptors, and
 * where a rail has none, take naps that lengthen as the quiet lasts. */
#ifndef BACKENDS_MULTIRAIL_REST_H
#define BACKENDS_MULTIRAIL_REST_H

#include <poll.h>

#include "backends/multirail/engine.h"

/* A small message's round trip takes less, so a conversation never pays for a wake-up. */
#define REST_SPIN (200 * MICROSECOND)

struct rest {
    struct pollfd *descriptors; /* the caller's, with room for all that it watches */
    int count;
    bool blind;    /* some work would not show on a descriptor */
    bool needless; /* work has turned up */
};

void rest_watch_fd(struct rest *rest, int descriptor);

/* Needs the lane's lock, which taking the rest does not. */
void rest_watch_lane(struct rest *rest, struct lane *lane);

void rest_take(const struct rest *rest, int64_t quiet_for, int64_t at_most);

#endif
