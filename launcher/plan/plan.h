/* Turns a request into a job and the hosts that need a daemon for it. */
#ifndef LAUNCHER_PLAN_PLAN_H
#define LAUNCHER_PLAN_PLAN_H

#include "launcher/plan/job.h"

struct plan {
    struct job job;
    struct words logins; /* [user@]host, by number in the tree */
    bool first_is_local; /* its daemon is forked */
    struct words notes;  /* for the user, before the job starts */
};

/* Takes over the request and the environment. Clear the plan afterwards, also after a failure. */
int plan_make(struct plan *plan, struct request *request, struct env *env, struct error *error);
void plan_clear(struct plan *plan);

#endif
