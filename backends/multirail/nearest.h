/* Which rail a rank uses when the policy is `fixed`. */
#ifndef BACKENDS_MULTIRAIL_NEAREST_H
#define BACKENDS_MULTIRAIL_NEAREST_H

#include "backends/multirail/networks.h"

/* A host's ranks take turns among the rails whose adapters are next to all of the calling thread's
 * CPUs, or if there is none, among all. */
int nearest_rail(const struct rail_list *rails, int local_rank);

#endif
