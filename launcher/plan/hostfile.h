/* Host files, in the forms that Hydra, Open MPI and the batch systems write. */
#ifndef LAUNCHER_PLAN_HOSTFILE_H
#define LAUNCHER_PLAN_HOSTFILE_H

#include "launcher/plan/hostlist.h"

int hostfile_read(struct hostlist *list, struct hosts *hosts, const char *path,
                  struct error *error);

#endif
