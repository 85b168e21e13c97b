/* Gives one host's ranks their GPUs. Nothing here looks at the system. */
#ifndef LAUNCHER_PLAN_GPUS_H
#define LAUNCHER_PLAN_GPUS_H

#include "launcher/plan/bind.h"

/* After bind_cpus. The ranks' environment may already list the devices to choose among. */
int bind_gpus(struct seat *seats, size_t count, const struct job *job,
              const struct topology *topology, const struct env *host_env, struct error *error);

#endif
