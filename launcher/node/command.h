/* A program made ready to run on this host: its directory, its file and its environment. */
#ifndef LAUNCHER_NODE_COMMAND_H
#define LAUNCHER_NODE_COMMAND_H

#include "launcher/plan/job.h"
#include "util/process.h"

struct command;

/* NULL if its directory cannot be entered. A program that cannot be found is not an error yet. */
struct command *command_create(const struct job *job, const struct program *program,
                               const struct env *host_env, struct error *error);
void command_destroy(struct command *command);

/* Fills in the process's path, arguments, environment and directory, and starts it. With
 * PROCESS_NOT_RUNNABLE, `status` is 126 or 127 and `error` says why. */
pid_t command_start(struct command *command, struct process *process, const struct env *rank_env,
                    int *status, struct error *error);

/* The program's file, from the root; empty if none was found. */
const char *command_file(const struct command *command);

/* A path from the launcher's working directory. The caller frees it. */
char *command_resolve(const struct job *job, const char *path);

#endif
