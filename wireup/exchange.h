/* One job's wire-up on one host. The faces (PMI, PMIx, check-in) say here how far each rank has
 * come, and put their ranks into the hub's collectives. */
#ifndef WIREUP_EXCHANGE_H
#define WIREUP_EXCHANGE_H

#include "wireup/hub.h"

/* How far a host's ranks have come in their first exchange. */
enum milestone {
    MILESTONE_READY, /* to be started */
    MILESTONE_FIRST_IN,
    MILESTONE_ALL_IN,
    MILESTONE_EXCHANGED,
    MILESTONES,
};

/* The way out, to the ranks' processes and to the head. */
struct exchange_ops {
    /* A rank asks to end the job. `quiet` if it does not regard that as an abort. */
    void (*abort)(void *owner, uint32_t rank, int code, bool quiet, const char *reason);
    /* Ranks here have waited warn_after_ms in the first collective. */
    void (*stalled)(void *owner);
    void (*fail)(void *owner, const char *text);
    /* Adds text to a rank's stdout or stderr, at its request. */
    void (*print)(void *owner, uint32_t rank, bool to_stderr, const char *text);
    /* Has a file that is outside the job's directory removed with it. */
    void (*remove_later)(void *owner, const char *path);
    int (*check_address)(void *owner, struct span address, struct error *error);
    /* The rest are optional. */
    void (*reached)(void *owner, enum milestone milestone);
    /* A file with the host's hardware as hwloc's XML, or NULL. It lasts as long as the job. */
    const char *(*topology_file)(void *owner);
};

/* How far a rank has come. */
struct rank_progress {
    uint32_t inits;            /* one for each MPI program that it has run */
    bool initialized;          /* and has not finalized since */
    bool waiting;              /* in a collective, or since init with none completed */
    enum collective_kind kind; /* of what it waits in */
    bool seen;                 /* it has ever waited */
    bool exited;
};

struct exchange {
    struct event_base *loop;
    struct hub *hub;
    const struct exchange_job *job;
    const struct exchange_ops *ops;
    void *owner;
    struct rankset world; /* the job's processes */
    bool fault_tolerant;  /* its ranks expect to outlive each other */
    struct exchange_state *state;
};

/* The job must outlast it. */
struct exchange *exchange_create(struct hub *hub, const struct exchange_job *job,
                                 const struct exchange_ops *ops, void *owner);
void exchange_destroy(struct exchange *exchange);

/* A rank's place among this host's, or -1 if it runs elsewhere. */
int exchange_local_rank(const struct exchange *exchange, uint32_t rank);
uint32_t exchange_program_of(const struct exchange_job *job, uint32_t rank);
const struct rank_progress *exchange_progress(const struct exchange *exchange, uint32_t rank);

/* For the faces. Each rank must be a local one. A rank waits from its init on, because we may not
 * see it enter anything: libpmix keeps a fence from us until the host's ranks are all in it, and
 * MPICH 5's ranks wait for their neighbours in shared memory. */
void exchange_rank_init(struct exchange *exchange, uint32_t rank, enum collective_kind kind);
void exchange_rank_wait(struct exchange *exchange, uint32_t rank, enum collective_kind kind);
void exchange_rank_finalize(struct exchange *exchange, uint32_t rank);
PRINTF_LIKE(2, 3) void exchange_fail(struct exchange *exchange, const char *format, ...);

/* For the hub: these processes' collective has ended. */
void exchange_release(struct exchange *exchange, const struct rankset *members);

/* For the owner. Of the ranks that have exited, `idlest` ran the fewest MPI programs. */
void exchange_note_idlest(struct exchange *exchange, uint32_t idlest, uint32_t inits);
void exchange_rank_exited(struct exchange *exchange, uint32_t rank);

#endif
