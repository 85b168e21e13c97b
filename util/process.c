#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "util/fd.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

/* The child shares our memory until it execs, and reports a failure by writing here. */
struct attempt {
    const struct process *process;
    pid_t parent;
    const char *step; /* NULL for exec itself */
    int cause;
};

static const char *bind_child(const struct process_binding *binding)
{
    const struct process_mask *cpus = &binding->cpus;
    const struct process_mask *memory = &binding->memory;
    if (cpus->bits && sched_setaffinity(0, cpus->size, (const cpu_set_t *)cpus->bits) < 0)
        return "bind to the CPUs";
    if (memory->bits &&
        syscall(SYS_set_mempolicy, binding->interleaved ? MPOL_INTERLEAVE : MPOL_BIND, memory->bits,
                memory->size * CHAR_BIT) < 0)
        return "bind to the NUMA nodes";
    return NULL;
}

static const char *set_up(const struct process *process, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, process->death_signal) < 0 || getppid() != parent)
        return "tie a process to its parent";
    if ((process->own_session ? setsid() : setpgid(0, 0)) < 0)
        return "make a process group";
    if (process->directory >= 0 && fchdir(process->directory) < 0)
        return "enter the working directory";
    for (int fd = 0; fd < 3; fd++) {
        if (dup2(process->standard[fd], fd) < 0)
            return "hand over the standard streams";
    }
    if (process->extra >= 0 &&
        (dup2(process->extra, PROCESS_EXTRA_FD) < 0 || fcntl(PROCESS_EXTRA_FD, F_SETFD, 0) < 0))
        return "hand over a socket";
    fd_close_range(3, PROCESS_EXTRA_FD - (process->extra >= 0));
    fd_close_range(PROCESS_EXTRA_FD + 1, UINT_MAX);
    if (setrlimit(RLIMIT_NOFILE, &process->files) < 0)
        return "restore the limit on open files";

    /* All zeros is the default action. glibc's wrapper would skip the signals that it reserves. */
    const struct sigaction standard = {0};
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, &standard, NULL, (NSIG - 1) / CHAR_BIT);
    sigprocmask(SIG_SETMASK, &standard.sa_mask, NULL);
    if (process->held && ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
        return "hold a process for the debugger";
    return bind_child(&process->binding);
}

static int run_child(void *argument)
{
    struct attempt *attempt = argument;
    const struct process *process = attempt->process;
    attempt->step = set_up(process, attempt->parent);
    if (!attempt->step)
        execve(process->path, process->argv, process->envp);
    attempt->cause = errno;
    return STATUS_CANNOT_RUN;
}

pid_t process_start(const struct process *process, struct error *error)
{
    /* As posix_spawn does it: no page tables are copied, and we go on once the child has exec'd. */
    enum {
        STACK_SIZE = 64 * 1024
    };
    static _Alignas(64) char stack[STACK_SIZE];
    /* The last child never returned, so its frames are still marked. */
    ASAN_UNPOISON_MEMORY_REGION(stack, sizeof stack);
    struct attempt attempt = {.process = process, .parent = getpid()};
    const pid_t pid =
        clone(run_child, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, &attempt);
    if (pid < 0)
        return FAIL_ERRNO(error, "cannot create a process");
    const bool started = !attempt.step && !attempt.cause;
    /* A traced process stops after exec. It is let go of, for the debugger, with a signal to stay
     * so. */
    if (!started || process->held)
        waitpid(pid, NULL, 0);
    if (started && process->held)
        syscall(SYS_ptrace, PTRACE_DETACH, pid, 0L, (long)SIGSTOP);
    if (started)
        return pid;
    errno = attempt.cause;
    return attempt.step ? FAIL_ERRNO(error, "cannot %s", attempt.step) : PROCESS_NOT_RUNNABLE;
}

char *process_find(const char *name, const char *search, int directory)
{
    int cause = ENOENT;
    for (const char *entry = search; *name; entry++) {
        const int length = (int)strcspn(entry, ":");
        char *path = length ? xasprintf("%.*s/%s", length, entry, name) : xasprintf("./%s", name);
        struct stat status;
        if (fstatat(directory, path, &status, 0) == 0 && S_ISREG(status.st_mode)) {
            if (faccessat(directory, path, X_OK, 0) == 0)
                return path;
            cause = EACCES;
        }
        free(path);
        entry += length;
        if (!*entry)
            break;
    }
    errno = cause;
    return NULL;
}

uint32_t process_count_cpus(void)
{
    cpu_set_t allowed[16];
    return sched_getaffinity(0, sizeof allowed, allowed) == 0
               ? (uint32_t)CPU_COUNT_S(sizeof allowed, allowed)
               : (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
}

char *process_own_path(void)
{
    char path[PATH_MAX];
    const ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    return length > 0 ? xstrndup(path, (size_t)length) : NULL;
}

static struct {
    char *start;
    size_t size;
} arguments;

static struct timespec birth;

void process_note_arguments(int argc, char **argv)
{
    clock_gettime(CLOCK_MONOTONIC, &birth);
    arguments.start = argv[0];
    arguments.size = (size_t)(strchr(argv[argc - 1], '\0') - argv[0]);
}

void process_rename(const char *name)
{
    prctl(PR_SET_NAME, name);
    memset(arguments.start, 0, arguments.size);
    memcpy(arguments.start, name, strnlen(name, arguments.size));
}

double process_age_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)(now.tv_sec - birth.tv_sec) * 1e3 + (double)(now.tv_nsec - birth.tv_nsec) / 1e6;
}

char *process_describe_end(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return xasprintf("was killed by %s", signal_name(WTERMSIG(wait_status)));
    return xasprintf("exited with status %d", WEXITSTATUS(wait_status));
}
