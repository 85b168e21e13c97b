/* Finds a job its slots, cores and GPUs among a pool's hosts. Nothing here looks at the system. */
#ifndef LAUNCHER_POOL_FIT_H
#define LAUNCHER_POOL_FIT_H

#include "launcher/plan/job.h"
#include "launcher/pool/member.h"

/* How far a job may be moved from where its client has planned it. */
enum freedom {
    FREEDOM_NONE,
    FREEDOM_HOSTS, /* each node keeps its ranks, on any host */
    FREEDOM_RANKS, /* they may be dealt out anew */
};

/* What a job has on one host. */
struct stake {
    struct member *member;
    uint32_t ranks;
    uint32_t slots;
    struct taken bound;
};

/* A stake for each node. Zeroed is empty. */
struct stakes {
    struct stake *all;
    size_t count;
};

struct fitting {
    const struct members *members;
    const struct job *job;
    enum freedom freedom;
    const struct stakes *planned; /* only their hosts and ranks count */
    bool idle;                    /* as if no job ran, and every host that is starting were up */
    const bool *closed;           /* by member: hosts to keep off; may be NULL */
};

/* On failure the stakes are empty, and the error says what is short. */
int fit_job(struct stakes *stakes, const struct fitting *fitting, struct error *error);
void stakes_clear(struct stakes *stakes);

#endif
