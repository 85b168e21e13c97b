/* A host's daemon: a vertex of the tree, and the parent of the host's ranks. */
#ifndef LAUNCHER_NODE_DAEMON_H
#define LAUNCHER_NODE_DAEMON_H

#include <sys/types.h>

#include "launcher/tree/dial.h"

/* Runs in a child of the keeper, and returns its exit status. `caller` is NULL unless the daemon
 * has called back. */
int daemon_run(pid_t keeper, const char *directory, const struct caller *caller);

/* Writes last words to stderr, which for a caller is shared with other hosts. */
void daemon_complain(const struct caller *caller, const char *text);

#endif
