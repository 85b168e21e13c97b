/* libpmix calls us on its own thread. Each call becomes a task that runs on the daemon's loop. */
#ifndef WIREUP_PMIX_UPCALL_H
#define WIREUP_PMIX_UPCALL_H

#include "wireup/exchange.h"

/* A task owns its argument. */
typedef void upcall_task_fn(struct exchange *exchange, void *argument);

int upcalls_start(struct exchange *exchange, struct error *error);
void upcalls_stop(void);

/* From any thread. */
void upcall_post(upcall_task_fn *task, void *argument);

/* Runs now what has been posted so far. */
void upcalls_drain(void);

#endif
