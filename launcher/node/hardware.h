/* This host's topology, with its I/O devices, as a file of hwloc's XML. Finding those takes longer
 * than the rest of a launch, and each rank would do it again. So the file is kept between jobs, for
 * one user and for as long as nothing that shapes it has changed. */
#ifndef LAUNCHER_NODE_HARDWARE_H
#define LAUNCHER_NODE_HARDWARE_H

#include "util/env.h"

/* Makes it if need be, which blocks. `env` is the ranks'. Returns its path, which is empty if there
 * is to be none. The caller frees it. */
char *hardware_file(const struct env *env);

#endif
