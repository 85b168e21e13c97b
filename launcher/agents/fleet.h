/* The head's hold on the process that serves an order: srun, or our client of TM.
 *
 * A scheduler answers that process's death by killing every task outright, keepers and all. So it
 * runs under an escort, which outlives even a killed launcher, and stops it only after the daemons
 * have had time to see their links close and to clean up. */
#ifndef LAUNCHER_AGENTS_FLEET_H
#define LAUNCHER_AGENTS_FLEET_H

#include "launcher/agents/agent.h"
#include "util/loop.h"

struct fleet;

struct fleet_ops {
    /* `status` is the task's exit status, or -1. */
    void (*ended)(void *owner, const char *host, int status, const char *how);
    /* Some notes would, during the launch, be repeated by the message of its failure. */
    void (*note)(void *owner, const char *text, bool only_once_up);
    void (*over)(void *owner);
};

struct fleet *fleet_create(struct event_base *loop, const struct order *order,
                           const struct fleet_ops *ops, void *owner, struct error *error);
void fleet_destroy(struct fleet *fleet);

/* The tasks are to end. Only the first call counts. */
void fleet_dismiss(struct fleet *fleet, bool hurry);

bool fleet_reaped(struct fleet *fleet, pid_t pid);
bool fleet_is_over(const struct fleet *fleet);

/* The last few lines that the process and its tasks have written. The caller frees them. */
char *fleet_last_words(const struct fleet *fleet);

/* For start_all: tells --verbose what it does. */
void fleet_announce(const struct order *order, const char *how, const struct words *command);

#endif
