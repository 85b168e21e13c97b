#include "launcher/plan/context.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/request/options.h"
#include "util/fd.h"
#include "util/process.h"
#include "util/textfile.h"

static int name_job(struct job *job, struct error *error)
{
    uint64_t random[4];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return FAIL_ERRNO(error, "cannot get random bytes to name the job");
    job->launcher_pid = (uint32_t)getpid();
    job->name = xasprintf("%016" PRIx64 "-%016" PRIx64, random[0], random[1]);
    job->secret_name = xasprintf("rollcall-%016" PRIx64 "%016" PRIx64, random[2], random[3]);
    return 0;
}

static int note_surroundings(struct job *job, struct error *error)
{
    /* Through $PWD if that is right, since other hosts may mount the same path elsewhere. */
    if (!(job->directory = get_current_dir_name()))
        return FAIL_ERRNO(error, "the working directory");
    job->umask = umask(0);
    umask(job->umask);
    job->one_output = fd_same_file(STDOUT_FILENO, STDERR_FILENO);
    struct winsize size;
    job->on_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0;
    job->rows = job->on_terminal ? size.ws_row : 0;
    job->columns = job->on_terminal ? size.ws_col : 0;
    for (size_t i = 0; i < option_count; i++) {
        if (!(options[i].flags & OPTION_NOT_INHERITED))
            continue;
        char *variable = option_variable(&options[i]);
        if (env_get(&job->env, variable))
            env_unset(&job->env, variable);
        free(variable);
    }
    return 0;
}

int context_locate_programs(struct job *job, struct error *error)
{
    struct settings *settings = &job->request.settings;
    if (!settings->daemon_path && !(settings->daemon_path = process_own_path()))
        return FAIL_ERRNO(error, "cannot find our own path (--daemon-path) in /proc/self/exe");
    char **agent = &settings->agent_exec;
    const char *search = env_get(&job->env, "PATH");
    char *found =
        *agent && search && !strchr(*agent, '/') ? process_find(*agent, search, AT_FDCWD) : NULL;
    if (found) {
        free(*agent);
        *agent = found;
    }
    if (*agent && **agent != '/' && strchr(*agent, '/')) {
        char *absolute = xasprintf("%s/%s", job->directory, *agent);
        free(*agent);
        *agent = absolute;
    }
    return 0;
}

int context_note(struct job *job, struct error *error)
{
    return name_job(job, error) < 0 ? -1 : note_surroundings(job, error);
}

static int add_name(void *names, char *line, struct error *error)
{
    words_add(names, line);
    return *line && !strpbrk(line, " \t,") ? 0 : FAIL(error, "\"%.80s\" is not a host name", line);
}

static int run_sed(const char *script, int in, int out, struct error *error)
{
    struct process process = {
        .path = "/bin/sed",
        .argv = (char *[]){"sed", "-e", (char *)script, NULL},
        .envp = environ,
        .standard = {in, out, STDERR_FILENO},
        .extra = -1,
        .directory = -1,
        .death_signal = SIGKILL,
    };
    getrlimit(RLIMIT_NOFILE, &process.files);
    signal(SIGCHLD, SIG_DFL);
    const pid_t pid = process_start(&process, error);
    int status = 1;
    if (pid > 0)
        waitpid(pid, &status, 0);
    return status == 0 ? 0 : FAIL(error, "sed failed");
}

int context_transform_names(struct job *job, struct error *error)
{
    struct words *names = &job->layout.nodes;
    struct words changed = {0};
    int in = memfd_create("names", MFD_CLOEXEC);
    int out = memfd_create("changed", MFD_CLOEXEC);
    for (size_t i = 0; i < names->count; i++)
        dprintf(in, "%s\n", names->items[i]);
    lseek(in, 0, SEEK_SET);
    char *path = xasprintf("/proc/self/fd/%d", out);
    int result = run_sed(job->request.settings.name_transform, in, out, error);
    if (result == 0 &&
        (textfile_read(path, 64, add_name, &changed, error) < 0 || changed.count != names->count))
        result = FAIL(error, "the script must give one name for each host");
    words_clear(names);
    *names = changed;
    free(path);
    fd_close(&in);
    fd_close(&out);
    return result < 0 ? FAIL_WITHIN(error, "--transform-hostname: ") : 0;
}
