/* `rollcall batch`: each task is an ordinary launch in the pool, with its output in a file. */
#ifndef LAUNCHER_POOL_BATCH_H
#define LAUNCHER_POOL_BATCH_H

#include "launcher/request/request.h"

struct batch_options {
    const char *file;
    const char *results; /* a directory; NULL for one named after the file */
    bool resume;
    bool restart;
    const char *launcher; /* the path of mpiexec.rollcall */
};

/* The request is for a pool, in case there is none. Returns an exit status, or -1. */
int batch_run(const struct batch_options *options, struct request *request, const struct env *env,
              struct error *error);

#endif
