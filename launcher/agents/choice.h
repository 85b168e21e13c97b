/* Settles which agent starts a plan's daemons. */
#ifndef LAUNCHER_AGENTS_CHOICE_H
#define LAUNCHER_AGENTS_CHOICE_H

#include "launcher/plan/allocation.h"
#include "launcher/plan/plan.h"

/* Sets the plan's --agent, and adds to its notes. */
int agent_choose(struct plan *plan, const struct allocation *allocation, struct error *error);

#endif
