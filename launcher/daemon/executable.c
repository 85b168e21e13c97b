#include "launcher/daemon/executable.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "launcher/daemon/variables.h"
#include "launcher/files/bundle.h"
#include "util/fd.h"
#include "wireup/container.h"

char *executable_resolve(const struct job *job, const char *path)
{
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", job->directory, path);
}

char *executable_directory(const struct job *job, const struct program *program)
{
    return program->directory ? executable_resolve(job, program->directory)
                              : xstrdup(job->directory);
}

/* The launcher may sit in a directory that its user could not enter by name. Then so do we. */
static bool is_our_directory(const char *path)
{
    AUTO_FREE char *own = get_current_dir_name();
    return own && strcmp(own, path) == 0;
}

static int open_directory(const struct job *job, const struct program *program, struct env *env,
                          struct error *error)
{
    const char *given = program->directory;
    AUTO_FREE char *path = executable_directory(job, program);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES && is_our_directory(job->directory))
        fd = open(given ? given : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && faccessat(fd, ".", X_OK, 0) < 0)
        fd_close(&fd);
    if (fd < 0 && errno == ENOENT && !given && bundle_own_directory())
        error_set(error,
                  "cannot enter the working directory %s: %s; --wdir names another, and with "
                  "--send-program ranks start beside the copy",
                  path, strerror(errno));
    else if (fd < 0)
        error_set_errno(error, "cannot enter the working directory %s", path);
    else if (given)
        env_set(env, "PWD", "%s", path);
    return fd;
}

static void find_program(struct executable *executable, const struct job *job)
{
    const char *first_places = executable->program->path;
    const char *name = executable->program->argv.items[0];
    const char *usual = env_get(&executable->env, "PATH");
    usual = usual ? usual : env_get(&job->env, "PATH");
    /* Open MPI passes on a spawn's wdir but not its path, which is mostly where the parent was. */
    AUTO_FREE char *places =
        xasprintf("%s%s%s:.:%s", first_places ? first_places : "", first_places ? ":" : "",
                  usual ? usual : _PATH_DEFPATH, job->spawn ? job->directory : ".");
    executable->path =
        strchr(name, '/') ? xstrdup(name) : process_find(name, places, executable->directory);
    executable->lookup_cause = errno;
}

int executable_init(struct executable *executable, const struct job *job,
                    const struct program *program, const struct env *host_env, struct error *error)
{
    *executable = (struct executable){.program = program};
    env_import(&executable->env, host_env->entries.items);
    variables_for_program(&executable->env, job, program);
    wireup_prepare_program(job->settings.wireup, &executable->env);
    executable->directory = open_directory(job, program, &executable->env, error);
    if (executable->directory < 0)
        return -1;
    find_program(executable, job);
    AUTO_FREE char *directory = executable_directory(job, program);
    executable->file = executable->path && *executable->path != '/'
                           ? xasprintf("%s/%s", directory, executable->path)
                           : xstrdup(executable->path ? executable->path : "");
    return 0;
}

void executable_clear(struct executable *executable)
{
    if (!executable->program)
        return;
    fd_close(&executable->directory);
    env_clear(&executable->env);
    free(executable->path);
    free(executable->file);
}

/* A shell runs a text file that has no #! line, and so does execvp. */
static bool is_text(const struct executable *executable)
{
    char start[256];
    int fd = openat(executable->directory, executable->path, O_RDONLY | O_CLOEXEC);
    const ssize_t got = fd < 0 ? -1 : read(fd, start, sizeof start);
    fd_close(&fd);
    errno = ENOEXEC;
    return got > 0 && !memchr(start, '\0', (size_t)got) && start[0] != '\177';
}

static pid_t start_in_shell(const struct executable *executable, struct process shell,
                            struct error *error)
{
    const struct words *given = &executable->program->argv;
    AUTO(words_clear) struct words argv = {0};
    words_add(&argv, _PATH_BSHELL);
    words_add(&argv, executable->path);
    words_extend(&argv, &(struct words){given->items + 1, given->count - 1});
    shell.path = _PATH_BSHELL;
    shell.argv = argv.items;
    return process_start(&shell, error);
}

static bool is_on_noexec_mount(const struct executable *executable)
{
    struct statvfs mount;
    return executable->file && statvfs(executable->file, &mount) == 0 && mount.f_flag & ST_NOEXEC;
}

static int explain_refusal(const struct executable *executable, int cause, struct error *error)
{
    const char *name = executable->program->argv.items[0];
    const bool missing = cause == ENOENT || cause == ENOTDIR;
    if (missing && executable->path &&
        faccessat(executable->directory, executable->path, F_OK, 0) == 0) {
        error_set(error, "%s: its interpreter or dynamic loader is missing", name);
        return STATUS_CANNOT_RUN;
    }
    const bool is_noexec = cause == EACCES && is_on_noexec_mount(executable);
    error_set(error, "%s: %s%s", name, strerror(cause),
              is_noexec ? "; its file system is mounted noexec" : "");
    return missing ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

void executable_describe(struct executable *executable, struct process *process,
                         const struct env *rank_env)
{
    /* Every rank has the same names, so each one's values replace the last one's. */
    env_merge(&executable->env, rank_env);
    container_pass_variables(&executable->env);
    process->path = executable->path;
    process->argv = executable->program->argv.items;
    process->envp = executable->env.entries.items;
    process->directory = executable->directory;
}

pid_t executable_start(struct executable *executable, struct process *process,
                       const struct env *rank_env, int *status, struct error *error)
{
    if (!executable->path) {
        *status = explain_refusal(executable, executable->lookup_cause, error);
        return PROCESS_NOT_RUNNABLE;
    }
    executable_describe(executable, process, rank_env);
    pid_t pid = process_start(process, error);
    if (pid == PROCESS_NOT_RUNNABLE && errno == ENOEXEC && is_text(executable))
        pid = start_in_shell(executable, *process, error);
    if (pid == PROCESS_NOT_RUNNABLE)
        *status = explain_refusal(executable, errno, error);
    return pid;
}

pid_t executable_start_under(struct executable *executable, const struct job *job,
                             const struct words *tool, struct process *process,
                             const struct env *rank_env, int *status, struct error *error)
{
    /* Each tool would report a missing program in its own way, and some with status 0. */
    if (!executable->path || faccessat(executable->directory, executable->path, X_OK, 0) < 0) {
        *status =
            explain_refusal(executable, executable->path ? errno : executable->lookup_cause, error);
        return PROCESS_NOT_RUNNABLE;
    }
    const struct words *given = &executable->program->argv;
    struct program command = {.path = executable->program->path};
    words_extend(&command.argv, tool);
    words_add(&command.argv, executable->path);
    words_extend(&command.argv, &(struct words){given->items + 1, given->count - 1});
    struct executable outer = {.program = &command, .directory = executable->directory};
    env_import(&outer.env, executable->env.entries.items);
    find_program(&outer, job);
    const pid_t pid = executable_start(&outer, process, rank_env, status, error);
    env_clear(&outer.env);
    free(outer.path);
    words_clear(&command.argv);
    return pid;
}
