#pragma once

#include <stdbool.h>
#include <sys/wait.h>

/* Whether the caller has this child (P_PID) or any (P_ALL), be it alive or not yet reaped. */
bool has_child(idtype_t kind, pid_t pid);

/* Kills and reaps the caller's children until it has none. For a subreaper that means all its
 * descendants, since each orphan becomes its child. Returns how many it killed. */
unsigned kill_descendants(void);
