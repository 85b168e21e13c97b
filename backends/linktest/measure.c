/* Each rank in turn times a stream of messages from the other; then the leader times round trips.
 * A message's tag says whether more follow, so only the sender needs a clock to stop. */
#include "backends/linktest/measure.h"

#include <stdlib.h>
#include <sys/param.h>

#include "backends/multirail/clock.h"
#include "util/alloc.h"

enum {
    MESSAGE_SIZE = 256 << 10,
    WINDOW = 4,
    FEWEST_TRIPS = 20,
};

enum tag {
    MORE,
    LAST,
};

struct pair {
    struct multirail *rails;
    int partner;
    int64_t duration;
    char *buffers; /* WINDOW messages */
};

static bool finish(struct multirail_request *request, struct multirail_status *status)
{
    return multirail_wait(request, MULTIRAIL_FOREVER, status) == 0;
}

static bool put(const struct pair *pair, enum tag tag, double value)
{
    struct multirail_request *request;
    return multirail_send(pair->rails, pair->partner, tag, &value, sizeof value, &request) == 0 &&
           finish(request, NULL);
}

static bool get(const struct pair *pair, struct multirail_status *status, double *value)
{
    struct multirail_request *request;
    return multirail_receive(pair->rails, pair->partner, 0, MULTIRAIL_ANY_TAG, value, sizeof *value,
                             &request) == 0 &&
           finish(request, status);
}

static bool pour(const struct pair *pair)
{
    struct multirail_request *sends[WINDOW] = {0};
    const int64_t end = clock_now() + pair->duration;
    for (size_t count = 0, more = true; more; count++) {
        struct multirail_request **send = &sends[count % WINDOW];
        if (*send && !finish(*send, NULL))
            return false;
        more = count < WINDOW || clock_now() < end;
        if (multirail_send(pair->rails, pair->partner, more ? MORE : LAST, pair->buffers,
                           MESSAGE_SIZE, send) < 0)
            return false;
    }
    for (int i = 0; i < WINDOW; i++)
        if (!finish(sends[i], NULL))
            return false;
    return true;
}

static bool expect(const struct pair *pair, size_t slot, struct multirail_request **request)
{
    return multirail_receive(pair->rails, pair->partner, 0, MULTIRAIL_ANY_TAG,
                             pair->buffers + slot * MESSAGE_SIZE, MESSAGE_SIZE, request) == 0;
}

/* Timed from the first message's arrival, which leaves out the making of a connection. */
static bool drink(const struct pair *pair, double *bandwidth_mb)
{
    struct multirail_request *receives[WINDOW];
    for (size_t slot = 0; slot < WINDOW; slot++)
        if (!expect(pair, slot, &receives[slot]))
            return false;
    int64_t start = 0;
    struct multirail_status status = {.tag = MORE};
    size_t count = 0;
    for (; status.tag == MORE; count++) {
        const size_t slot = count % WINDOW;
        if (!finish(receives[slot], &status) || !expect(pair, slot, &receives[slot]))
            return false;
        if (count == 0)
            start = clock_now();
    }
    *bandwidth_mb =
        (double)(count - 1) * MESSAGE_SIZE * MICROSECOND / (double)(clock_now() - start);
    for (size_t slot = 0; slot < WINDOW; slot++) {
        multirail_cancel(receives[slot]);
        finish(receives[slot], NULL);
    }
    return true;
}

/* The quickest trip is the link's doing, and the others' excess the hosts'. The echoes carry what
 * the other end measured. */
static bool ping(const struct pair *pair, double *latency_us, double *echoed)
{
    int64_t quickest = NEVER;
    const int64_t end = clock_now() + pair->duration / 4;
    for (int trips = 1, more = true; more; trips++) {
        const int64_t start = clock_now();
        more = trips < FEWEST_TRIPS || start < end;
        if (!put(pair, more ? MORE : LAST, 0) || !get(pair, NULL, echoed))
            return false;
        const int64_t trip = clock_now() - start;
        quickest = MIN(quickest, trip);
    }
    *latency_us = (double)quickest / MICROSECOND / 2;
    return true;
}

static void echo(const struct pair *pair, double value)
{
    struct multirail_status status = {.tag = MORE};
    while (status.tag == MORE && get(pair, &status, &(double){0}) && put(pair, status.tag, value))
        continue;
}

/* Keeps what comes next from meeting the receives that drink has yet to cancel. */
static bool meet(const struct pair *pair, bool drank)
{
    return drank ? put(pair, LAST, 0) : get(pair, NULL, &(double){0});
}

struct figures measure(struct multirail *rails, int partner, bool leads, int duration_ms)
{
    const struct pair pair = {rails, partner, duration_ms * MILLISECOND,
                              xcalloc(WINDOW, MESSAGE_SIZE)};
    struct figures figures = {0};
    double inward, outward, latency;
    if (leads) {
        if (pour(&pair) && meet(&pair, false) && drink(&pair, &inward) &&
            ping(&pair, &latency, &outward))
            figures = (struct figures){latency, MIN(inward, outward)};
    } else if (drink(&pair, &inward) && meet(&pair, true) && pour(&pair)) {
        echo(&pair, inward);
    }
    free(pair.buffers);
    return figures;
}
