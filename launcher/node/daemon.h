/* A host's daemon: a vertex of the tree, and the parent of the host's ranks. */
#ifndef LAUNCHER_NODE_DAEMON_H
#define LAUNCHER_NODE_DAEMON_H

#include <sys/types.h>

/* Runs in a child of the keeper, and returns its exit status. */
int daemon_run(pid_t keeper, const char *directory);

#endif
