/* Open MPI's rank files: "rank 0=a slot=1:0-2" puts rank 0 on cores 0 to 2 of a's socket 1. */
#ifndef LAUNCHER_PLAN_RANKFILE_H
#define LAUNCHER_PLAN_RANKFILE_H

#include "launcher/plan/hostlist.h"
#include "launcher/plan/topology.h"

/* Gives a mention and a slot text for each rank. "+n2" is the third host of `known`. */
int rankfile_read(struct hostlist *list, struct words *slots, struct hosts *hosts,
                  const struct hostlist *known, const char *path, struct error *error);

/* Sockets and cores count from 0 among those that the job may use. With no topology, only the
 * form is checked. */
int rankfile_find_cpus(const char *slot, const struct topology *topology, struct rankset *cpus,
                       struct error *error);

#endif
