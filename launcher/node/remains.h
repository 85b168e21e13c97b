/* Slurm may kill a step outright, keepers and all, and nothing in the step can prevent that. So a
 * keeper marks its directory as the launch's, and a second step removes those that are left. */
#ifndef LAUNCHER_NODE_REMAINS_H
#define LAUNCHER_NODE_REMAINS_H

#include "launcher/tree/handshake.h"

void remains_mark(const struct secret *secret, const char *directory);
void remains_remove(const struct secret *secret);

#endif
