/* The batch job that a pool is named after, and ends with. */
#ifndef LAUNCHER_POOL_BATCHJOB_H
#define LAUNCHER_POOL_BATCHJOB_H

#include <sys/types.h>

#include "util/env.h"

/* Its id, or NULL outside of one. The caller frees it. */
char *batchjob_name(const struct env *env);

/* The process of its script: our outermost ancestor that is in the job. 0 if there is none. */
pid_t batchjob_script(const struct env *env);

#endif
