/* The private directory for a job's files on one host: rendezvous and shared memory. */
#ifndef LAUNCHER_NODE_JOBDIR_H
#define LAUNCHER_NODE_JOBDIR_H

#include <stdbool.h>

#include "util/error.h"

#define JOBDIR_VARIABLE "ROLLCALL_JOB_DIR"

/* Whether it is a directory of our user's that nobody else can enter. May be NULL. */
bool jobdir_is_private(const char *directory);

/* The name comes first, so that two processes know it before the directory exists. */
struct jobdir_name {
    char text[sizeof "rollcall.XXXXXX"];
};

int jobdir_choose_name(struct jobdir_name *name, struct error *error);

/* The caller frees the path. */
char *jobdir_create(const struct jobdir_name *name, struct error *error);

/* Its path, or NULL if it is not there. */
char *jobdir_find(const struct jobdir_name *name);

/* Has a file that lies elsewhere removed with the directory, by whichever process does that. */
void jobdir_adopt(const char *directory, const char *file);

void jobdir_remove(const char *directory);

#endif
