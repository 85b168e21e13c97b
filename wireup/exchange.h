/* One host's part in a job's wire-up. The faces (PMI, PMIx, check-in) put their ranks into
 * collectives here, and the exchange sees to it that nobody waits for a rank that is gone. */
#ifndef WIREUP_EXCHANGE_H
#define WIREUP_EXCHANGE_H

#include "util/env.h"
#include "util/loop.h"
#include "wireup/layout.h"

struct exchange_program {
    uint32_t first; /* rank */
    uint32_t count;
    const struct words *argv;
    const char *directory;
};

/* What the faces may tell ranks. It must outlast the exchange. */
struct exchange_job {
    const char *name;        /* unique, but it shows in file names */
    const char *secret_name; /* all that keeps other users out of libpmix's own port */
    const char *directory;   /* private, in memory, removed with the job */
    const struct layout *layout;
    const struct exchange_program *programs;
    size_t program_count;
    uint32_t universe_size;
    uint32_t node;
    const uint32_t *local_ranks; /* ascending */
    uint32_t local_size;
    bool oversubscribed;
    uint64_t warn_after_ms; /* 0 for never */
};

enum collective_kind {
    COLLECTIVE_PMI,
    COLLECTIVE_PMIX,
    COLLECTIVE_CHECKIN,
    COLLECTIVE_KINDS,
};

/* A collective ends when every member has given its share. All then get all the shares, joined in
 * no particular order. Only one of a kind is open at a time for the same members. */
struct share {
    enum collective_kind kind;
    const struct rankset *members;
    uint32_t ranks; /* how many members this speaks for */
    struct span data;
};

/* The way out, to the rest of the job. */
struct exchange_ops {
    void (*contribute)(void *owner, const struct share *share);
    /* Carries a request or reply to the PMIx face of another node. */
    void (*send)(void *owner, uint32_t node, struct span message);
    /* A rank asks to end the job. `quiet` if it does not regard that as an abort. */
    void (*abort)(void *owner, uint32_t rank, int code, bool quiet, const char *reason);
    /* Ranks here are waiting for this one, which has exited. */
    void (*stranded)(void *owner, uint32_t rank);
    /* Ranks here have waited warn_after_ms in the first collective. */
    void (*stalled)(void *owner);
    void (*fail)(void *owner, const char *text);
    /* Adds text to a rank's stdout or stderr, at its request. */
    void (*print)(void *owner, uint32_t rank, bool to_stderr, const char *text);
    /* Has a file that is outside the job's directory removed with it. */
    void (*remove_later)(void *owner, const char *path);
    int (*check_address)(void *owner, struct span address, struct error *error);
};

/* How far a rank has come. */
struct rank_progress {
    uint32_t inits;            /* one for each MPI program that it has run */
    bool initialized;          /* and has not finalized since */
    bool waiting;              /* in a collective, or since init with none completed */
    enum collective_kind kind; /* of what it waits in */
    bool exited;
};

struct exchange {
    struct event_base *loop;
    const struct exchange_job *job;
    const struct exchange_ops *ops;
    void *owner;
    struct rankset world;
    struct exchange_state *state;
};

struct exchange *exchange_create(struct event_base *loop, const struct exchange_job *job,
                                 const struct exchange_ops *ops, void *owner);
void exchange_destroy(struct exchange *exchange);

/* A rank's place among this host's, or -1 if it runs elsewhere. */
int exchange_local_rank(const struct exchange *exchange, uint32_t rank);
uint32_t exchange_program_of(const struct exchange *exchange, uint32_t rank);
const struct rank_progress *exchange_progress(const struct exchange *exchange, uint32_t rank);

/* For the faces. Each rank must be a local one. A rank waits from its init on, because we may not
 * see it enter anything: libpmix keeps a fence from us until the host's ranks are all in it, and
 * MPICH 5's ranks wait for their neighbours in shared memory. */
void exchange_rank_init(struct exchange *exchange, uint32_t rank, enum collective_kind kind);
void exchange_rank_wait(struct exchange *exchange, uint32_t rank, enum collective_kind kind);
void exchange_rank_finalize(struct exchange *exchange, uint32_t rank);
PRINTF_LIKE(2, 3) void exchange_fail(struct exchange *exchange, const char *format, ...);

/* `done` is called once for the collective, with the context of the share that opened it. */
typedef void collective_done_fn(void *context, struct span shares);
void exchange_enter(struct exchange *exchange, const struct share *share, collective_done_fn *done,
                    void *context);

/* From now on, a collective of this kind that has lost a member does not strand the job: its `done`
 * is called with no data, not even empty. */
void exchange_tolerate(struct exchange *exchange, enum collective_kind kind);

/* For the owner: news from the rest of the job. */
void exchange_complete(struct exchange *exchange, const struct share *all);

/* These ranks have exited, and of them `idlest` ran the fewest MPI programs. */
void exchange_departed(struct exchange *exchange, const struct rankset *ranks, uint32_t idlest,
                       uint32_t idlest_inits);
void exchange_rank_exited(struct exchange *exchange, uint32_t rank);

#endif
