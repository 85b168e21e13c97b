/* Decides a launch's exit status, and whether its other ranks are to be stopped, from what happens
 * to each rank. Ranks go by their numbers in the launch. The first real failure decides. It does no
 * I/O and has no clock. */
#pragma once

#include "launcher/overlay/message.h"

enum fate {
    FATE_RUNNING,
    FATE_SUCCEEDED,
    FATE_STOPPED, /* by us, or while we were stopping the job: it does not count */
    FATE_LOST,    /* with its host */
    /* From here on, failures. */
    FATE_FAILED, /* a non-zero exit */
    FATE_KILLED,
    FATE_UNRUNNABLE,
    FATE_ABORTED,
    FATE_ENDED,       /* rollcall_end, which is a failure unless its status is 0 */
    FATE_UNFINALIZED, /* exited with 0 between init and finalize */
    FATE_LEFT_EARLY,  /* exited with 0 while others needed it */
    FATE_COUNT,
};

struct rank_record {
    enum fate fate;
    int code;         /* of the fate: an exit status, a signal or an abort code */
    const char *note; /* shared, so that equal notes have equal addresses; may be NULL */
    bool gone;
    bool started;
    bool waiting; /* in a collective, at its end */
    bool awaited; /* others waited for it after its end */
    bool never_initialized;
    bool lived_on; /* after its failure, so only the note says what that was */
    uint32_t inits;
    int status; /* as a shell would give it */
    uint64_t cpu_microseconds;
    uint64_t peak_kib;
    uint32_t pid;             /* 0 until it has exited */
    struct rank_death *death; /* NULL unless it was killed */
};

enum reaction {
    REACT_NOT,
    REACT_SOON, /* the others get a moment to finish */
    REACT_NOW,
};

/* The records of one job's ranks. */
struct record_run {
    uint32_t first;
    uint32_t count;
    struct rank_record *records;
};

struct verdict {
    uint32_t size;
    const struct exit_policy *policy;
    struct record_run *runs; /* ascending, and without the jobs that are forgotten */
    size_t run_count;
    uint32_t gone_count;
    uint32_t failure_count;
    int status;
    const struct rank_record *culprit; /* the first rank to fail */
    const struct rank_record *trigger; /* the one for which the others are stopped, if any */
    enum reaction reaction;            /* the strongest so far */
    struct words notes;
};

void verdict_init(struct verdict *verdict, uint32_t size, const struct exit_policy *policy);
void verdict_clear(struct verdict *verdict);

/* Makes room for the ranks of a spawned job. */
void verdict_grow(struct verdict *verdict, uint32_t more);

/* Drops the records of a job that is over, if no report could name its ranks. False if
 * they stay. */
bool verdict_forget(struct verdict *verdict, uint32_t first);

/* A rank that is forgotten has succeeded. */
const struct rank_record *verdict_record(const struct verdict *verdict, uint32_t rank);
uint32_t verdict_rank_of(const struct verdict *verdict, const struct rank_record *record);

/* The first rank from this one on that is not forgotten, or else the size. */
uint32_t verdict_next(const struct verdict *verdict, uint32_t rank);

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name. */
#define VERDICT_FOREACH(rank, verdict)                                                             \
    for (uint32_t rank = 0; rank < (verdict)->size; rank = verdict_next(verdict, rank + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

void verdict_note_death(struct verdict *verdict, uint32_t rank, const struct rank_death *death);

/* Each of these may raise `reaction`. */
void verdict_exit(struct verdict *verdict, const struct rank_exit *exit);
void verdict_abort(struct verdict *verdict, uint32_t rank, int code, bool quiet,
                   const char *reason);
/* A rank has failed through its MPI programs, and its own process has not. With FATE_UNFINALIZED
 * the exit policy holds; any other fate stops the job, which could not go on. */
void verdict_program_failed(struct verdict *verdict, uint32_t rank, enum fate fate,
                            const char *note);
void verdict_stranded(struct verdict *verdict, uint32_t rank);

/* The job is being stopped. With a status, for a cause that is no rank's. */
void verdict_stop(struct verdict *verdict, int status);

/* The whole job has been sent this signal. If every failure so far is a death by it, or a status
 * that passes on such a death, those ranks count as stopped. The job's status stays. */
void verdict_excuse_signal(struct verdict *verdict, int number);

/* No exit will be reported for the rank. */
void verdict_give_up_on(struct verdict *verdict, uint32_t rank, enum fate fate);

bool verdict_is_failure(const struct rank_record *record);
bool verdict_same_fate(const struct rank_record *one, const struct rank_record *other);
