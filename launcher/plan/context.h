/* What a job takes from the launcher's own process and host. */
#ifndef LAUNCHER_PLAN_CONTEXT_H
#define LAUNCHER_PLAN_CONTEXT_H

#include "launcher/plan/job.h"

/* Its names, working directory, umask and terminal. */
int context_note(struct job *job, struct error *error);

/* Other hosts have another PATH and start in another directory, so they get absolute paths. */
int context_locate_programs(struct job *job, struct error *error);

/* Passes the hosts' names through the sed script of --transform-hostname. */
int context_transform_names(struct job *job, struct error *error);

#endif
