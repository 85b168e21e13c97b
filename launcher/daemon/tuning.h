/* Finds which libraries a program will load, and so the variables that speed it up. The libraries
 * may be on a slow file system, so a helper does that. */
#pragma once

#include "launcher/daemon/executable.h"
#include "launcher/daemon/local_job.h"

struct tuning;

/* NULL if there is nothing to find. Otherwise it adds the variables to the executable's, and calls
 * `done`, also if it has failed. */
struct tuning *tuning_start(const struct local_job *local, struct executable *executable,
                            void (*done)(void *owner), void *owner);
void tuning_destroy(struct tuning *tuning);
