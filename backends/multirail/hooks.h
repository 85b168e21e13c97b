/* Stacks hooks on a rail. */
#ifndef BACKENDS_MULTIRAIL_HOOKS_H
#define BACKENDS_MULTIRAIL_HOOKS_H

#include "backends/multirail/reason.h"
#include "backends/multirail/rollcall-multirail-hook.h"

/* `names` is a comma list of built-in hooks and paths of shared objects, from the bottom up.
 * *top is a whole stack even after a failure. */
int hooks_stack(struct multirail_layer **top, const char *names, struct reason *reason);

/* Destroys every layer. */
void hooks_unstack(struct multirail_layer *top);

#endif
