/* Creates the processes of a host's ranks, in order, each with its variables, binding and
 * descriptors. */
#pragma once

#include "launcher/daemon/local_job.h"
#include "util/process.h"

struct rank_starter;

struct rank_start {
    pid_t pid;          /* or an enum process_failure */
    int status;         /* with PROCESS_NOT_RUNNABLE: 126 or 127 */
    struct error error; /* with either failure */
    bool traced;        /* it is held for crash_watch_add */
};

/* About how many descriptors the daemon needs for the job. */
uint32_t rank_starter_count_fds(const struct local_job *local);

/* The limits must outlast it. */
struct rank_starter *rank_starter_create(struct local_job *local,
                                         const struct process_limits *limits,
                                         void (*ready)(void *owner), void *owner);
void rank_starter_destroy(struct rank_starter *starter);

/* Tries some ranks of one program, from the local rank `first` on, and returns how many. If that is
 * none, the program is still being looked at, and `ready` will be called. `is_new_turn` is
 * false if the loop has not run since the last call. */
uint32_t rank_starter_run(struct rank_starter *starter, uint32_t first, bool is_new_turn,
                          struct rank_start starts[PROCESSES_AT_ONCE]);

/* The file of the latest program, from the root; empty if none was found. */
const char *rank_starter_file(const struct rank_starter *starter);
