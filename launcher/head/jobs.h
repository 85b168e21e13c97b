/* The jobs of a launch, from their broadcast until their last rank is gone. It feeds the verdict.
 * A spawned job counts only once all its ranks have started: if they cannot, that is an error for
 * the rank that asked, and none for the launch. */
#ifndef LAUNCHER_HEAD_JOBS_H
#define LAUNCHER_HEAD_JOBS_H

#include "launcher/head/census.h"
#include "launcher/head/names.h"
#include "launcher/plan/spawn.h"
#include "launcher/tree/gather.h"

struct live_job {
    const struct job *job;
    struct census *census;
    struct departures *departures;
    pid_t *pids;  /* by rank; 0 until its host has started all of its own */
    char **files; /* by program */
    size_t nodes_starting;
    uint32_t ranks_left;
    int status; /* the first of its ranks' that is not 0 */
    bool warned;
    bool owes_answer;
    bool awaited; /* its parent waits for every rank to call MPI_Init, where no daemon sees it */
    bool cancelled;
    struct call call;
};

struct jobs {
    struct event_base *loop;
    struct tree *tree;
    struct verdict *verdict;
    census_say_fn *say;
    void *owner;
    struct sources *sources;
    struct roster roster; /* every job that there has been */
    struct live_job **live;
    size_t live_count;
    struct host_use *hosts;
    uint32_t host_count;
    struct gather *gather;
    struct names *names;
    bool held;
};

/* Starts the plan's job, on a tree that has its hosts. */
struct jobs *jobs_create(struct event_base *loop, struct tree *tree, const struct plan *plan,
                         struct verdict *verdict, census_say_fn *say, void *owner);
void jobs_destroy(struct jobs *jobs);

/* NULL if that job is over. The first lasts as long as the launch. */
struct live_job *jobs_find(const struct jobs *jobs, uint32_t id);

/* Answers the call when the job has started, or cannot. */
void jobs_spawn(struct jobs *jobs, struct call call, const struct spawn_order *order);

/* Takes a frame with news of ranks. False if it is garbled. */
bool jobs_deliver(struct jobs *jobs, const struct frame *frame);

void jobs_signal(const struct jobs *jobs, uint32_t id, struct signal_order order);

/* Both are true if that has ended no more than some spawns. `why` is empty if we gave up. */
bool jobs_lose_hosts(struct jobs *jobs, struct host_range hosts, const char *why);
bool jobs_absorb_fault(struct jobs *jobs, uint32_t id, const char *text);

#endif
