/* Gathers the hosts that a request may use: from its options, its files and the batch job. */
#ifndef LAUNCHER_PLAN_SOURCES_H
#define LAUNCHER_PLAN_SOURCES_H

#include "launcher/plan/allocation.h"
#include "launcher/plan/job.h"
#include "launcher/plan/offer.h"

struct sources {
    struct hosts hosts;
    struct allocation allocation;
    const struct offer *offer; /* a pool's, until it turns out not to have all the hosts */
    struct allocation offered; /* its hosts, in its order */
    struct hostlist pool;   /* the host file's, the offer's, the batch job's, or the launch host */
    struct hostlist *lists; /* by program; one that is empty goes on with the one before */
    bool first_from_pool;
    bool pinned; /* a pool may not move the ranks to other hosts */
    size_t list_count;
};

/* Whether the request says which hosts it wants. */
bool sources_are_named(const struct request *request);

/* Set the offer first, if there is one; if it is taken, the job's agent becomes the pool. Clear
 * them afterwards, also after a failure. */
int sources_read(struct sources *sources, struct job *job, struct error *error);
void sources_clear(struct sources *sources);

/* The hosts whose slots depend on their hardware, once each. A pool has said already. */
struct hostlist sources_to_measure(struct sources *sources, const struct settings *settings);

/* Gives the lists their last slot counts, once those hosts have been measured. */
int sources_settle(struct sources *sources, struct request *request, struct error *error);

/* Leaves only the layout's hosts, with a slot for each of their ranks. */
void sources_confine(struct sources *sources, const struct layout *layout);

#endif
