/* What the jobs of one launch share on a host: knowledge of each other, the collectives that are
 * open, and the way to other hosts and to the head.
 *
 * A launch numbers its processes in one run. A job's id is the number of its rank 0, so the first
 * job's ranks keep their numbers, and a set of processes may span jobs. */
#ifndef WIREUP_HUB_H
#define WIREUP_HUB_H

#include "util/env.h"
#include "util/loop.h"
#include "wireup/layout.h"
#include "wireup/service.h"

#define NOBODY UINT32_MAX
#define EVERY_HOST UINT32_MAX

struct exchange_program {
    uint32_t first; /* rank */
    uint32_t count;
    const struct words *argv;
    const char *directory;
    const char *set; /* the process set that its ranks are in, or NULL */
};

/* What the faces may tell ranks of a job. */
struct exchange_job {
    uint32_t id;
    uint32_t parent;         /* the process that spawned it, or NOBODY */
    const char *name;        /* unique, but it shows in file names */
    const char *secret_name; /* all that keeps other users out of libpmix's own port */
    const struct layout *layout;
    const uint32_t *hosts;      /* by node: its number in the launch */
    const uint32_t *node_ranks; /* by node: how many processes it got before this job's */
    const struct exchange_program *programs;
    size_t program_count;
    uint32_t universe_size;
    const struct words *preputs; /* keys and values, in turn, from the parent */
    uint32_t tools_pid; /* the launcher's, by which PMIx tools find it; 0 if they may not */
    int status;         /* once it is over */

    /* The rest holds only if it has ranks on this host. */
    uint32_t local_size;
    const uint32_t *local_ranks;      /* ascending */
    const struct rankset *local_cpus; /* by local rank; NULL or empty if not bound */
    uint32_t node;
    const char *directory; /* private, in memory, removed with the job */
    bool oversubscribed;
    uint64_t warn_after_ms; /* 0 for never */
    struct exchange *exchange;
};

/* The answer to a collective or to a call. */
struct result {
    enum outcome outcome;
    uint32_t number; /* a collective's is unique in the launch; a spawn's is the job's id */
    struct span data;
};

typedef void result_fn(void *context, const struct result *result);

enum collective_kind {
    COLLECTIVE_PMI,
    COLLECTIVE_PMIX,
    COLLECTIVE_CHECKIN,
    COLLECTIVE_KINDS,
};

/* A collective ends when every member has given its share. All then get all the shares, joined in
 * no particular order. Only one is open at a time for the same kind, members and tag. */
struct share {
    enum collective_kind kind;
    const struct rankset *members; /* processes */
    uint32_t ranks;                /* how many of them this speaks for */
    struct span data;
    const char *tag;     /* may be NULL */
    uint64_t timeout_ms; /* after which it fails for all; 0 for never */
    bool tolerant;       /* the exit of a member fails it, and not the launch */
};

/* A key is what tells collectives apart, as bytes. It starts with the packed members. */
struct hub_ops {
    void (*contribute)(void *owner, struct span key, const struct share *share);
    /* Ranks here are waiting for this process, which has exited. */
    void (*stranded)(void *owner, uint32_t process);
    /* Carries a message to the PMIx face of a host, or of EVERY_HOST. */
    void (*send)(void *owner, uint32_t host, struct span message);
    void (*call)(void *owner, uint32_t call, enum service service, uint32_t process,
                 struct span body);
};

/* What serves all of a host's jobs at once, which is libpmix. */
struct hub_observer {
    void (*job_added)(const struct exchange_job *job);
    void (*job_removed)(const struct exchange_job *job);
    void (*closing)(void);
};

struct hub {
    struct event_base *loop;
    uint32_t host;
    const char *directory;
    const struct hub_ops *ops;
    void *owner;
    struct exchange_job **jobs; /* that have a rank alive on any host, oldest first */
    size_t job_count;
    struct rankset departed;
    const struct hub_observer *observer; /* may be NULL */
    struct wait *waits;
    uint32_t calls;
};

struct hub *hub_create(struct event_base *loop, uint32_t host, const char *directory,
                       const struct hub_ops *ops, void *owner);
void hub_destroy(struct hub *hub);

/* NULL if the process's job is over. */
const struct exchange_job *hub_job_of(const struct hub *hub, uint32_t process);

/* For the faces. `done` is called once for a collective, with the context of the share that opened
 * it. Unless that is tolerant or has a timeout, it fails only when the members' job is over. */
void hub_enter(struct hub *hub, const struct share *share, result_fn *done, void *context);

/* Asks the head on behalf of a process, or of NOBODY. Frees the body. */
void hub_call(struct hub *hub, enum service service, uint32_t process, struct evbuffer *body,
              result_fn *done, void *context);

/* No call with this context will be answered. */
void hub_forget(struct hub *hub, const void *context);

/* For the owner: news from the rest of the launch. A job must last until it is removed. */
void hub_add_job(struct hub *hub, struct exchange_job *job);
void hub_remove_job(struct hub *hub, const struct exchange_job *job);
void hub_note_departed(struct hub *hub, uint32_t job, const struct rankset *ranks);
void hub_complete(struct hub *hub, struct span key, const struct result *result);
void hub_answer(struct hub *hub, uint32_t call, const struct result *result);

#endif
