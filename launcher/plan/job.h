/* A job: all that a daemon needs to know to run its part. The head makes it and broadcasts it. */
#ifndef LAUNCHER_PLAN_JOB_H
#define LAUNCHER_PLAN_JOB_H

#include "launcher/request/request.h"
#include "wireup/layout.h"

struct job {
    uint32_t id; /* in frames */
    char *name;
    char *secret_name;
    struct request request; /* with every program's count filled in */
    struct layout layout;
    uint32_t *hosts; /* by node: its number in the tree */
    uint32_t universe_size;
    struct words rank_slots; /* by rank, from a rank file */
    char *first_address;     /* a name of rank 0's host that the others can reach */

    /* The user's surroundings. */
    struct env env;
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

const struct program *job_program_of(const struct job *job, uint32_t rank);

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
