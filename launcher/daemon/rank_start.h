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
                                         const struct process_limits *limits);
void rank_starter_destroy(struct rank_starter *starter);

/* Tries one or more ranks of one program, from the local rank `first` on. Returns how many. */
uint32_t rank_starter_run(struct rank_starter *starter, uint32_t first,
                          struct rank_start starts[PROCESSES_AT_ONCE]);

/* The file of the latest program, from the root; empty if none was found. */
const char *rank_starter_file(const struct rank_starter *starter);
