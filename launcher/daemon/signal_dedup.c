#include "launcher/daemon/signal_dedup.h"

#include <stdlib.h>

/* A scheduler reaches a job's nodes one after another, so either copy may be the first. */
enum {
    HOLD_MS = 500,
    REMEMBER_MS = 1000,
};

static const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};

struct pairing {
    struct signal_dedup *dedup;
    int number;
    struct watch *held;       /* the head's copy came first */
    struct watch *remembered; /* the scheduler's did */
};

struct signal_dedup {
    signal_dedup_fn *late;
    void *owner;
    struct pairing pairings[COUNT_OF(numbers)];
};

static void release(void *owner)
{
    const struct pairing *pairing = owner;
    pairing->dedup->late(pairing->dedup->owner, pairing->number);
}

struct signal_dedup *signal_dedup_create(struct event_base *loop, signal_dedup_fn *late,
                                         void *owner)
{
    struct signal_dedup *dedup = xmalloc(sizeof *dedup);
    *dedup = (struct signal_dedup){.late = late, .owner = owner};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct pairing *pairing = &dedup->pairings[i];
        *pairing = (struct pairing){dedup, numbers[i], timer_new(loop, release, pairing),
                                    timer_new(loop, NULL, NULL)};
    }
    return dedup;
}

void signal_dedup_destroy(struct signal_dedup *dedup)
{
    for (size_t i = 0; dedup && i < COUNT_OF(numbers); i++) {
        watch_destroy(dedup->pairings[i].held);
        watch_destroy(dedup->pairings[i].remembered);
    }
    free(dedup);
}

static struct pairing *pairing_for(struct signal_dedup *dedup, int number)
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i] == number)
            return &dedup->pairings[i];
    }
    return NULL;
}

void signal_dedup_note_direct(struct signal_dedup *dedup, int number)
{
    const struct pairing *pairing = pairing_for(dedup, number);
    if (pairing && watch_is_pending(pairing->held))
        watch_stop(pairing->held);
    else if (pairing)
        timer_start(pairing->remembered, REMEMBER_MS);
}

bool signal_dedup_absorb(struct signal_dedup *dedup, int number, bool may_be_copy)
{
    const struct pairing *pairing = pairing_for(dedup, number);
    if (pairing && watch_is_pending(pairing->remembered)) {
        watch_stop(pairing->remembered);
        return true;
    }
    /* Of two in quick succession, one goes through at once. */
    if (!pairing || !may_be_copy || watch_is_pending(pairing->held))
        return false;
    timer_start(pairing->held, HOLD_MS);
    return true;
}
