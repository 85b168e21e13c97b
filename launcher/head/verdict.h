/* Decides a launch's exit status, and whether its other ranks are to be stopped, from what happens
 * to each rank. Ranks go by their numbers in the launch. The first real failure decides. It does no
 * I/O and has no clock. */
#ifndef LAUNCHER_HEAD_VERDICT_H
#define LAUNCHER_HEAD_VERDICT_H

#include "launcher/request/request.h"
#include "launcher/tree/frame.h"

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
    FATE_DESERTED,    /* exited with 0 while others needed it */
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
    int status; /* as a shell would give it */
    uint64_t cpu_microseconds;
    uint64_t peak_kib;
};

enum reaction {
    REACT_NOT,
    REACT_SOON, /* the others get a moment to finish */
    REACT_NOW,
};

struct verdict {
    uint32_t size;
    const struct settings *settings;
    struct rank_record *ranks;
    uint32_t gone_count;
    uint32_t failure_count;
    int status;
    const struct rank_record *culprit; /* the first rank to fail */
    const struct rank_record *trigger; /* the one for which the others are stopped, if any */
    enum reaction reaction;            /* the strongest so far */
    struct words notes;
};

void verdict_init(struct verdict *verdict, uint32_t size, const struct settings *settings);
void verdict_clear(struct verdict *verdict);

/* Makes room for the ranks of a spawned job. */
void verdict_grow(struct verdict *verdict, uint32_t more);

/* Each of these may raise `reaction`. */
void verdict_exit(struct verdict *verdict, const struct rank_exit *exit);
void verdict_abort(struct verdict *verdict, uint32_t rank, int code, bool quiet,
                   const char *reason);
void verdict_stranded(struct verdict *verdict, uint32_t rank);

/* The job is being stopped. With a status, for a cause that is no rank's. */
void verdict_stop(struct verdict *verdict, int status);

/* No exit will be reported for the rank. */
void verdict_write_off(struct verdict *verdict, uint32_t rank, enum fate fate);

bool verdict_is_failure(const struct rank_record *record);
bool verdict_same_fate(const struct rank_record *one, const struct rank_record *other);

#endif
