#include "launcher/node/echo.h"

#include <stdlib.h>

/* A scheduler reaches a job's nodes one after another, so either copy may be the first. */
enum {
    HOLD_MS = 500,
    REMEMBER_MS = 1000,
};

static const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};

struct pairing {
    struct echo *echo;
    int number;
    struct watch *held;       /* the head's copy came first */
    struct watch *remembered; /* the scheduler's did */
};

struct echo {
    echo_fn *late;
    void *owner;
    struct pairing pairings[COUNT_OF(numbers)];
};

static void release(void *owner)
{
    const struct pairing *pairing = owner;
    pairing->echo->late(pairing->echo->owner, pairing->number);
}

struct echo *echo_create(struct event_base *loop, echo_fn *late, void *owner)
{
    struct echo *echo = xmalloc(sizeof *echo);
    *echo = (struct echo){.late = late, .owner = owner};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct pairing *pairing = &echo->pairings[i];
        *pairing = (struct pairing){echo, numbers[i], timer_new(loop, release, pairing),
                                    timer_new(loop, NULL, NULL)};
    }
    return echo;
}

void echo_destroy(struct echo *echo)
{
    for (size_t i = 0; echo && i < COUNT_OF(numbers); i++) {
        watch_destroy(echo->pairings[i].held);
        watch_destroy(echo->pairings[i].remembered);
    }
    free(echo);
}

static struct pairing *pairing_for(struct echo *echo, int number)
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i] == number)
            return &echo->pairings[i];
    }
    return NULL;
}

void echo_hear(struct echo *echo, int number)
{
    const struct pairing *pairing = pairing_for(echo, number);
    if (pairing && watch_is_pending(pairing->held))
        watch_stop(pairing->held);
    else if (pairing)
        timer_start(pairing->remembered, REMEMBER_MS);
}

bool echo_absorb(struct echo *echo, int number, bool sent)
{
    const struct pairing *pairing = pairing_for(echo, number);
    if (pairing && watch_is_pending(pairing->remembered)) {
        watch_stop(pairing->remembered);
        return true;
    }
    /* Of two in quick succession, one goes through at once. */
    if (!pairing || !sent || watch_is_pending(pairing->held))
        return false;
    timer_start(pairing->held, HOLD_MS);
    return true;
}
