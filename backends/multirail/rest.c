#include "backends/multirail/rest.h"

#include <errno.h>
#include <sys/param.h>

#define LONGEST_NAP (8 * MILLISECOND)

enum {
    /* A nap adds at most this fraction to the wait so far. */
    NAP_DIVISOR = 8,
};

void rest_watch_fd(struct rest *rest, int descriptor)
{
    rest->descriptors[rest->count++] = (struct pollfd){.fd = descriptor, .events = POLLIN};
}

void rest_watch_lane(struct rest *rest, struct lane *lane)
{
    const bool has_work = lane->reaped_count > 0 || lane->engine->failure;
    const int descriptor = has_work ? -EAGAIN : MULTIRAIL_CALL(lane->top, arm);
    if (descriptor >= 0)
        rest_watch_fd(rest, descriptor);
    else if (descriptor == -EAGAIN)
        rest->needless = true;
    else
        rest->blind = true;
    /* No provider promises a wake-up when it stops being busy. */
    if (!LIST_EMPTY(&lane->stalled) || lane->idle_receive_count > 0)
        rest->blind = true;
}

void rest_take(const struct rest *rest, int64_t quiet_for, int64_t at_most)
{
    if (rest->blind)
        at_most = MIN(at_most, MIN(quiet_for / NAP_DIVISOR, LONGEST_NAP));
    if (rest->needless || at_most <= 0)
        return;
    const struct timespec span = {.tv_sec = at_most / SECOND, .tv_nsec = at_most % SECOND};
    ppoll(rest->descriptors, rest->count, &span, NULL);
}
