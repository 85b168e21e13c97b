/* Turns a request into a job and the hosts that need a daemon for it. */
#ifndef LAUNCHER_PLAN_PLAN_H
#define LAUNCHER_PLAN_PLAN_H

#include "launcher/plan/sources.h"
#include "launcher/plan/survey.h"

struct plan {
    struct job job;
    struct words logins;     /* [user@]host of each daemon to start, in the tree's order */
    bool first_is_local;     /* its daemon is forked */
    struct words notes;      /* for the user, before the job starts */
    struct sources *sources; /* of the first job: where the jobs that it spawns may go */
};

/* Starts the daemons of a dry run, and returns an exit status. It has told the user of any failure.
 */
typedef int plan_survey_fn(const struct plan *plan, struct survey *survey);

/* Takes over the request and the environment. Returns 0, -1, or the status of a survey that failed.
 * Clear the plan afterwards in any case. */
int plan_make(struct plan *plan, struct request *request, struct env *env, plan_survey_fn *survey,
              struct error *error);
void plan_clear(struct plan *plan);

/* The same where there may be a pool. If the plan's agent is then the pool, it is not complete
 * until its layout has been replaced by the one that the pool grants, and followed. */
int plan_make_with_offer(struct plan *plan, struct request *request, struct env *env,
                         const struct offer *offer, plan_survey_fn *survey, struct error *error);
int plan_follow_layout(struct plan *plan, struct error *error);

/* With the ranks placed, numbers the hosts that have no daemon yet, from `first` on. */
void plan_number_hosts(struct plan *plan, const struct hosts *hosts, uint32_t first);

#endif
