/* Open MPI loads every transport's plugin before it asks whether the adapter is there. The two PSM
 * libraries can each spend 100 ms on timing the clock as they load, which is most of MPI_Init. */
#pragma once

#include "wireup/linkage.h"

/* Excludes those whose adapters have no device on this host. Our variable outranks
 * Open MPI's parameter files, so it is set only if we know which those are, and it repeats what
 * they exclude. The user's own variable, and a file's choice of transports by name, are left alone.
 * It blocks. */
void psm_plugins_exclude(const struct linkage *linkage, const struct env *env, struct env *changes);

/* Takes that variable out again, since another job may have another Open MPI and other hosts. */
void psm_plugins_forget(struct env *env);
