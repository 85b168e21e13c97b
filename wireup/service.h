/* What a rank may ask of the head, whichever protocol it speaks, and how that is written down. */
#ifndef WIREUP_SERVICE_H
#define WIREUP_SERVICE_H

#include "util/codec.h"
#include "util/env.h"

/* The comments give the body of the call, and after a colon, the data of the result. */
enum service {
    SERVICE_SPAWN,     /* struct spawn_order: why not, as text */
    SERVICE_PUBLISH,   /* struct name, any number of times; all are taken, or none */
    SERVICE_LOOKUP,    /* struct lookup: struct name, for each that was found */
    SERVICE_UNPUBLISH, /* keys, as words; none for all that the caller has published */
    SERVICE_PROCESSES, /* a job's id: for each rank a pid, an enum process_state and a status */
    SERVICE_SIGNAL,    /* a signal, whether it is meant to end them, a set of processes */
    SERVICES,
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_REFUSED,
    OUTCOME_NOT_FOUND,
    OUTCOME_DUPLICATE,
    OUTCOME_TIMED_OUT,
    OUTCOME_DESERTED, /* a member of the collective has exited */
    OUTCOMES,
};

enum process_state {
    PROCESS_STARTING,
    PROCESS_RUNNING,
    PROCESS_EXITED,
    PROCESS_KILLED,
};

struct spawn_program {
    struct words argv;
    uint32_t count;
    char *hosts; /* as for --host; this and the next three may be NULL */
    char *directory;
    char *path;
    char *set;
    struct env env;
};

/* Zeroed is empty. */
struct spawn_order {
    struct spawn_program *programs;
    size_t program_count;
    struct words preputs; /* keys and values, in turn */
};

void spawn_order_pack(const struct spawn_order *order, struct evbuffer *out);
void spawn_order_unpack(struct spawn_order *order, struct reader *in);
void spawn_order_clear(struct spawn_order *order);

/* Whether it is MPI_Comm_spawn's, which hands the children a port and waits there for them all. */
bool spawn_order_is_mpi(const struct spawn_order *order);

/* Who can find a name: those that share this with its publisher. */
enum name_scope {
    SCOPE_OF_LAUNCH,
    SCOPE_OF_JOB,
    SCOPE_OF_HOST,
    SCOPE_OF_PROCESS,
    NAME_SCOPES,
};

enum name_lifetime {
    UNTIL_UNPUBLISHED,
    UNTIL_READ,
    UNTIL_PROCESS_ENDS,
    UNTIL_JOB_ENDS,
    NAME_LIFETIMES,
};

/* Once unpacked, it points into the input. */
struct name {
    const char *key;
    struct span value;
    bool typed; /* as libpmix packs a value; if not, it is text without a terminator */
    enum name_scope scope;
    enum name_lifetime lifetime;
    uint32_t publisher; /* the head fills it in */
};

void name_pack(const struct name *name, struct evbuffer *out);
void name_unpack(struct name *name, struct reader *in);

struct lookup {
    struct words keys;
    uint32_t needed;     /* wait until so many of them are there */
    uint64_t timeout_ms; /* 0 for never */
};

void lookup_pack(const struct lookup *lookup, struct evbuffer *out);
void lookup_unpack(struct lookup *lookup, struct reader *in);

#endif
