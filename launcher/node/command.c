#include "launcher/node/command.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/node/variables.h"
#include "util/fd.h"

struct command {
    const struct words *argv;
    int directory;
    char *path;
    char *file;
    int lookup_cause;
    struct env env;
};

char *command_resolve(const struct job *job, const char *path)
{
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", job->directory, path);
}

/* The launcher may sit in a directory that its user could not enter by name. Then so do we. */
static bool is_our_directory(const char *path)
{
    char *own = get_current_dir_name();
    const bool same = own && strcmp(own, path) == 0;
    free(own);
    return same;
}

static int open_directory(const struct job *job, const struct program *program, struct env *env,
                          struct error *error)
{
    const char *given = program->directory;
    char *path = given ? command_resolve(job, given) : xstrdup(job->directory);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES && is_our_directory(job->directory))
        fd = open(given ? given : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && faccessat(fd, ".", X_OK, 0) < 0)
        fd_close(&fd);
    if (fd < 0)
        error_set_errno(error, "cannot enter the working directory %s", path);
    else if (given)
        env_set(env, "PWD", "%s", path);
    free(path);
    return fd;
}

static void find_program(struct command *command, const struct job *job, const char *first_places)
{
    const char *name = command->argv->items[0];
    const char *usual = env_get(&command->env, "PATH");
    usual = usual ? usual : env_get(&job->env, "PATH");
    /* Open MPI passes on a spawn's wdir but not its path, which is mostly where the parent was. */
    char *places =
        xasprintf("%s%s%s:.:%s", first_places ? first_places : "", first_places ? ":" : "",
                  usual ? usual : _PATH_DEFPATH, job->spawn ? job->directory : ".");
    command->path =
        strchr(name, '/') ? xstrdup(name) : process_find(name, places, command->directory);
    command->lookup_cause = errno;
    free(places);
}

struct command *command_create(const struct job *job, const struct program *program,
                               const struct env *host_env, struct error *error)
{
    struct command *command = xmalloc(sizeof *command);
    *command = (struct command){.argv = &program->argv};
    env_import(&command->env, host_env->entries.items);
    variables_for_program(&command->env, job, program);
    command->directory = open_directory(job, program, &command->env, error);
    if (command->directory < 0) {
        command_destroy(command);
        return NULL;
    }
    find_program(command, job, program->path);
    char *directory = command_resolve(job, program->directory ? program->directory : ".");
    command->file = command->path && *command->path != '/'
                        ? xasprintf("%s/%s", directory, command->path)
                        : xstrdup(command->path ? command->path : "");
    free(directory);
    return command;
}

void command_destroy(struct command *command)
{
    if (!command)
        return;
    fd_close(&command->directory);
    env_clear(&command->env);
    free(command->path);
    free(command->file);
    free(command);
}

const char *command_file(const struct command *command)
{
    return command->file;
}

/* A shell runs a text file that has no #! line, and so does execvp. */
static bool is_text(const struct command *command)
{
    char start[256];
    int fd = openat(command->directory, command->path, O_RDONLY | O_CLOEXEC);
    const ssize_t got = fd < 0 ? -1 : read(fd, start, sizeof start);
    fd_close(&fd);
    errno = ENOEXEC;
    return got > 0 && !memchr(start, '\0', (size_t)got) && start[0] != '\177';
}

static pid_t start_in_shell(const struct command *command, const struct process *process,
                            struct error *error)
{
    struct words argv = {0};
    words_add(&argv, _PATH_BSHELL);
    words_add(&argv, command->path);
    words_extend(&argv, &(struct words){command->argv->items + 1, command->argv->count - 1});
    struct process shell = *process;
    shell.path = _PATH_BSHELL;
    shell.argv = argv.items;
    const pid_t pid = process_start(&shell, error);
    words_clear(&argv);
    return pid;
}

static int explain_refusal(const struct command *command, int cause, struct error *error)
{
    const char *name = command->argv->items[0];
    const bool missing = cause == ENOENT || cause == ENOTDIR;
    if (missing && command->path && faccessat(command->directory, command->path, F_OK, 0) == 0) {
        error_set(error, "%s: its interpreter or dynamic loader is missing", name);
        return STATUS_CANNOT_RUN;
    }
    error_set(error, "%s: %s", name, strerror(cause));
    return missing ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

pid_t command_start(struct command *command, struct process *process, const struct env *rank_env,
                    int *status, struct error *error)
{
    if (!command->path) {
        *status = explain_refusal(command, command->lookup_cause, error);
        return PROCESS_NOT_RUNNABLE;
    }
    /* Every rank has the same names, so each one's values replace the last one's. */
    env_merge(&command->env, rank_env);
    process->path = command->path;
    process->argv = command->argv->items;
    process->envp = command->env.entries.items;
    process->directory = command->directory;
    pid_t pid = process_start(process, error);
    if (pid == PROCESS_NOT_RUNNABLE && errno == ENOEXEC && is_text(command))
        pid = start_in_shell(command, process, error);
    if (pid == PROCESS_NOT_RUNNABLE)
        *status = explain_refusal(command, errno, error);
    return pid;
}
