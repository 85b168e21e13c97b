/* The private directory for a job's files on one host: rendezvous and shared memory. */
#ifndef LAUNCHER_NODE_JOBDIR_H
#define LAUNCHER_NODE_JOBDIR_H

#include <stdbool.h>

#include "util/error.h"

#define JOBDIR_VARIABLE "ROLLCALL_JOB_DIR"

/* Whether it is a directory of our user's that nobody else can enter. May be NULL. */
bool jobdir_is_private(const char *directory);

/* The caller frees the path. */
char *jobdir_create(struct error *error);

/* Has a file that lies elsewhere removed with the directory, by whichever process does that. */
void jobdir_adopt(const char *directory, const char *file);

void jobdir_remove(const char *directory);

#endif
