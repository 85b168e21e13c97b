/* The jobs of a pool, from when they ask until their keepers are gone from every host. */
#ifndef LAUNCHER_POOL_LEDGER_H
#define LAUNCHER_POOL_LEDGER_H

#include <time.h>

#include "launcher/pool/crew.h"
#include "launcher/pool/queue.h"

struct ledger;

struct booking {
    struct ticket ticket;
    uint32_t number;
    void *client;
    pid_t pid;
    time_t since; /* when it came, or was granted */
    TAILQ_ENTRY(booking) peers;

    /* The rest is the ledger's own. */
    struct ledger *ledger;
    struct blob *limits;
    int socket;             /* the hatch's, until it is granted */
    struct hatch *hatch;    /* from then until it is evicted */
    struct rankset present; /* the hosts that have yet to say that it is gone */
    char *dismissal;
    struct watch *deadline;
};

struct ledger_ops {
    void (*granted)(void *client, const struct booking *booking);
    /* It will not run, or is being stopped. */
    void (*refused)(void *client, int status, const char *why);
    /* It has been freed, and its slots are back. */
    void (*gone)(void *client, uint32_t number);
};

/* All of these must outlast it. */
struct ledger *ledger_create(struct event_base *loop, const char *name, const struct crew *crew,
                             const struct members *members, const struct ledger_ops *ops);
void ledger_destroy(struct ledger *ledger);

/* Takes over our socket of the hatch, and a MESSAGE_JOB's body. It is granted no sooner than in the
 * next ledger_advance, unless it is a dry run. */
struct booking *ledger_add(struct ledger *ledger, void *client, pid_t pid, int socket,
                           struct reader *in, struct error *error);
void ledger_advance(struct ledger *ledger);

/* The oldest, from which `peers` leads to the others. */
struct booking *ledger_first(const struct ledger *ledger);
struct booking *ledger_find(const struct ledger *ledger, uint32_t number);

void ledger_deliver(struct ledger *ledger, const struct frame *frame);
void ledger_lose(struct ledger *ledger, struct host_range hosts, const char *why);

/* Its client has finished, or died. */
void booking_leave(struct booking *booking);

/* Ends it as SIGTERM to its client does, and without the client if that does not act. `how` is what
 * follows "job 7 was". */
void booking_dismiss(struct booking *booking, const char *how);

#endif
