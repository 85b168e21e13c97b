/* The variables that describe one host, one login or one scheduler's task, and so do not travel. */
#ifndef LAUNCHER_AGENTS_SURROUNDINGS_H
#define LAUNCHER_AGENTS_SURROUNDINGS_H

#include "util/env.h"

/* Our own environment without them, for an agent that passes its environment on. */
void surroundings_export(struct env *env);

/* Gives the launcher's environment this host's values of them. */
void surroundings_localize(struct env *env);

/* Whether this process belongs to a batch job. */
bool surroundings_are_batch(void);

#endif
