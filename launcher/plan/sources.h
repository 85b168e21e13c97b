/* Gathers the hosts that a request may use: from its options, its files and the batch job. */
#ifndef LAUNCHER_PLAN_SOURCES_H
#define LAUNCHER_PLAN_SOURCES_H

#include "launcher/plan/allocation.h"
#include "launcher/plan/job.h"

struct sources {
    struct hosts hosts;
    struct allocation allocation;
    struct hostlist pool;   /* the host file's, or the batch job's, or else the launch host */
    struct hostlist *lists; /* by program; one that is empty goes on with the one before */
    bool first_from_pool;
    size_t list_count;
};

/* Clear them afterwards, also after a failure. */
int sources_read(struct sources *sources, struct job *job, struct error *error);
void sources_clear(struct sources *sources);

/* The hosts whose slots depend on their hardware, once each. */
struct hostlist sources_to_measure(const struct sources *sources, const struct settings *settings);

/* Gives the lists their last slot counts, once those hosts have been measured. */
int sources_settle(struct sources *sources, struct request *request, struct error *error);

#endif
