/* The processes of this host's ranks: starting them, signalling them and seeing them end. */
#ifndef LAUNCHER_NODE_RANKS_H
#define LAUNCHER_NODE_RANKS_H

#include <sys/resource.h>

#include "launcher/plan/job.h"
#include "launcher/tree/frame.h"
#include "util/process.h"
#include "wireup/exchange.h"

struct ranks;

/* What one rank gets for itself. Descriptors start as -1, and are closed once it is started. */
struct rank_setup {
    struct env env;
    int standard[3]; /* without a stdin it gets /dev/null */
    int extra;
    struct process_binding binding; /* its masks are freed too */
};

struct ranks_ops {
    int (*prepare)(void *owner, uint32_t rank, struct rank_setup *setup, struct error *error);
    /* With what a FRAME_STARTED says of each rank. */
    void (*all_started)(void *owner, struct span started);
    /* Called once for every rank, also for one that never ran. */
    void (*ended)(void *owner, struct rank_exit *exit);
    /* No more ranks can be started. */
    void (*failed)(void *owner, const char *text);
};

struct ranks *ranks_create(const struct exchange *exchange, const struct job *job,
                           struct rlimit files, const struct ranks_ops *ops, void *owner);
void ranks_destroy(struct ranks *ranks);

/* `env` is what the ranks share. It must last. `held` ranks wait for SIGCONT. */
void ranks_start(struct ranks *ranks, const struct env *env, bool held);

/* Goes to each rank's process group. */
void ranks_signal(struct ranks *ranks, const struct signal_order *order);
bool ranks_reaped(struct ranks *ranks, pid_t pid, int wait_status, const struct rusage *usage);

#endif
