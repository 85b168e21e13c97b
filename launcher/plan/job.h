/* A job: all that a daemon needs to know to run its part. The head makes it and broadcasts it. */
#ifndef LAUNCHER_PLAN_JOB_H
#define LAUNCHER_PLAN_JOB_H

#include "launcher/request/request.h"
#include "wireup/layout.h"

struct job {
    uint32_t id; /* the number in the launch of its rank 0 */
    char *name;
    char *secret_name;
    struct request request; /* with every program's count filled in */
    struct layout layout;
    uint32_t *hosts; /* by node: its number in the tree */
    uint32_t universe_size;
    struct words rank_slots; /* by rank, from a rank file */
    char *first_address;     /* a name of rank 0's host that the others can reach */

    /* All 0 for the first job. */
    uint32_t spawn;       /* which of the launch's spawns made it */
    uint32_t parent;      /* the process that asked */
    struct words preputs; /* what that gave for its key-value store */
    uint32_t *node_ranks; /* by node: how many processes it got before this job's */

    /* The user's surroundings. */
    struct env env;
    uint32_t launcher_pid;
    char *directory;
    uint32_t umask;
    bool one_output; /* stdout and stderr are the same file */
    bool on_terminal;
    uint32_t rows;
    uint32_t columns;
};

void job_pack(const struct job *job, struct evbuffer *out);
void job_unpack(struct job *job, struct reader *in);
void job_clear(struct job *job);

/* Frees its programs and its environment, which are most of it. */
void job_shed(struct job *job);

const struct program *job_program_of(const struct job *job, uint32_t rank);

/* Its ranks that are among these processes. */
struct rankset job_ranks_among(const struct job *job, const struct rankset *processes);

static inline uint32_t job_host_of(const struct job *job, uint32_t rank)
{
    return job->hosts[layout_node_of(&job->layout, rank)];
}

/* A run of hosts in the tree. */
struct host_range {
    uint32_t first;
    uint32_t count;
};

static inline bool host_range_has(struct host_range range, uint32_t host)
{
    return host >= range.first && host - range.first < range.count;
}

uint32_t job_count_ranks_on(const struct job *job, struct host_range hosts,
                            const struct rankset *among);

#endif
