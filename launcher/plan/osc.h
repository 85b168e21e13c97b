/* Hands out slots to the lines of an OSC mpiexec config file. */
#ifndef LAUNCHER_PLAN_OSC_H
#define LAUNCHER_PLAN_OSC_H

#include "launcher/plan/hostlist.h"
#include "launcher/request/request.h"

/* Gives each program its own list and count from the pool, and drops those that get no slot. */
int osc_fill(struct request *request, const struct hostlist *pool, struct hostlist *lists,
             struct error *error);

#endif
