/* A program made ready to run on this host: its directory, its file and its environment. */
#pragma once

#include "launcher/model/job.h"
#include "util/process.h"

/* Zeroed is empty. */
struct executable {
    const struct program *program;
    int directory;
    char *path; /* from that directory; NULL if none was found */
    char *file; /* the same from the root, or empty */
    int lookup_cause;
    struct env env;
};

/* Fails if the directory cannot be entered. A program that cannot be found is not an error yet.
 * Clear it afterwards in any case. */
int executable_init(struct executable *executable, const struct job *job,
                    const struct program *program, const struct env *host_env, struct error *error);
void executable_clear(struct executable *executable);

/* Fills in the process's path, arguments, environment and directory. The environment lasts until
 * the next call. */
void executable_describe(struct executable *executable, struct process *process,
                         const struct env *rank_env);

/* Describes the process and starts it. With PROCESS_NOT_RUNNABLE, `status` is 126 or 127 and
 * `error` says why. */
pid_t executable_start(struct executable *executable, struct process *process,
                       const struct env *rank_env, int *status, struct error *error);

/* Like executable_start, with the program as the argument of a tool's command, which is looked for
 * as the program is. */
pid_t executable_start_under(struct executable *executable, const struct job *job,
                             const struct words *tool, struct process *process,
                             const struct env *rank_env, int *status, struct error *error);

/* A path from the launcher's working directory. The caller frees it. */
char *executable_resolve(const struct job *job, const char *path);

/* Where the program's ranks start. The caller frees it. */
char *executable_directory(const struct job *job, const struct program *program);
