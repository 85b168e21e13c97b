/* Whose turn it is. Jobs start in the order of their coming, except that so many of those that fit
 * may pass the first while it does not. Nothing here looks at the system. */
#ifndef LAUNCHER_POOL_QUEUE_H
#define LAUNCHER_POOL_QUEUE_H

#include <sys/queue.h>

#include "launcher/pool/fit.h"

/* Zeroed but for the job, it is new. */
struct ticket {
    struct job job; /* its layout is the client's plan, until it is granted */
    bool granted;
    struct stakes stakes;
    enum freedom freedom;
    TAILQ_ENTRY(ticket) line;
};

struct queue;

/* Called once the ticket has its layout and stakes, and just before its hosts count those. */
typedef void queue_grant_fn(void *owner, struct ticket *ticket);

/* The members must have their slots, and outlast the queue. */
struct queue *queue_create(const struct members *members, queue_grant_fn *grant, void *owner);
void queue_destroy(struct queue *queue);

/* Fails for a job that can never fit. A `pinned` one has named its hosts. A dry run takes nothing,
 * so it is granted at once. */
int queue_add(struct queue *queue, struct ticket *ticket, bool pinned, struct error *error);

/* Whether a job that waits can still ever fit. */
int queue_check(const struct queue *queue, const struct ticket *ticket, struct error *error);

/* Takes it out of the line, or takes back what it was granted. */
void queue_remove(struct queue *queue, struct ticket *ticket);

/* Grants all that may start now. */
void queue_advance(struct queue *queue);

#endif
