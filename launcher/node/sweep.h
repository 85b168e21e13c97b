#ifndef LAUNCHER_NODE_SWEEP_H
#define LAUNCHER_NODE_SWEEP_H

/* Kills and reaps the caller's children until it has none. For a subreaper that means all its
 * descendants, since each orphan becomes its child. Returns how many it killed. */
unsigned sweep_descendants(void);

#endif
