#include "util/process.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/syscalls.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

enum {
    STACK_SIZE = 64 * 1024
};

/* The child shares our memory until it execs, and reports a failure by writing here. */
struct attempt {
    struct process process;
    pid_t parent;
    int kept_fd; /* if not 0, the child leaves this one open until it execs */
    int last_fd; /* if not 0, the child shares our descriptors, and needs none above this one */
    _Atomic int in_our_memory; /* with CLONE_CHILD_CLEARTID, the kernel clears it */
    const char *step;          /* NULL for exec itself */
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

static const char *set_up(const struct process *process, pid_t parent, int kept_fd)
{
    if (prctl(PR_SET_PDEATHSIG, process->death_signal) < 0 || getppid() != parent)
        return "tie a process to its parent";
    if ((process->own_session || process->has_terminal ? setsid() : setpgid(0, 0)) < 0)
        return "make a process group";
    if (process->has_terminal && ioctl(process->standard[0], TIOCSCTTY, 0) < 0)
        return "give a process its terminal";
    /* Without Yama this fails, and is not needed. */
    if (process->traceable)
        prctl(PR_SET_PTRACER, parent);
    if (process->directory >= 0 && fchdir(process->directory) < 0)
        return "enter the working directory";
    for (int fd = 0; fd < 3; fd++) {
        if (dup2(process->standard[fd], fd) < 0)
            return "hand over the standard streams";
    }
    if (process->extra >= 0 &&
        (dup2(process->extra, PROCESS_EXTRA_FD) < 0 || fcntl(PROCESS_EXTRA_FD, F_SETFD, 0) < 0)) {
        /* dup2 says EBADF of a number above the limit. */
        errno = errno == EBADF ? EMFILE : errno;
        return "hand over a socket";
    }
    fd_close_range(3, PROCESS_EXTRA_FD - (process->extra >= 0));
    if (kept_fd)
        fd_close_range(PROCESS_EXTRA_FD + 1, (unsigned)kept_fd - 1);
    fd_close_range((unsigned)MAX(PROCESS_EXTRA_FD, kept_fd) + 1, UINT_MAX);
    if (setrlimit(RLIMIT_NOFILE, &process->files) < 0)
        return "restore the limit on open files";
    for (int resource = 0; process->limits && resource < RLIM_NLIMITS; resource++) {
        if (process->limits->is_set[resource] &&
            setrlimit(resource, &process->limits->values[resource]) < 0)
            return "set a resource limit";
    }

    /* All zeros is the default action. glibc's wrapper would skip the signals that it reserves. */
    const struct sigaction standard = {0};
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&process->default_signals, number) != 1)
            syscall(SYS_rt_sigaction, number, &standard, NULL, (NSIG - 1) / CHAR_BIT);
    }
    sigset_t blocked = standard.sa_mask;
    /* Either alone falls short: gfortran's runtime installs a fatal handler over an
     * ignored SIGQUIT, and dash clears the mask. */
    if (process->ignores_quit) {
        signal(SIGQUIT, SIG_IGN);
        sigaddset(&blocked, SIGQUIT);
    }
    if (process->ignores_term)
        signal(SIGTERM, SIG_IGN);
    if (process->ignores_usr) {
        signal(SIGUSR1, SIG_IGN);
        signal(SIGUSR2, SIG_IGN);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    if (process->held && ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
        return "hold a process for the debugger";
    return bind_child(&process->binding);
}

sigset_t process_default_signals(void)
{
    sigset_t found;
    sigemptyset(&found);
    struct sigaction action;
    for (int number = 1; number < NSIG; number++) {
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaddset(&found, number);
    }
    return found;
}

static int run_child(void *argument)
{
    struct attempt *attempt = argument;
    const struct process *process = &attempt->process;
    if (attempt->last_fd &&
        syscall(SYS_close_range, attempt->last_fd + 1, UINT_MAX, CLOSE_RANGE_UNSHARE) < 0)
        attempt->step = "give a process its own descriptors";
    else
        attempt->step = set_up(process, attempt->parent, attempt->kept_fd);
    if (!attempt->step)
        execve(process->path, process->argv, process->envp);
    attempt->cause = errno;
    return STATUS_CANNOT_RUN;
}

/* As posix_spawn does it, so that no page tables are copied. Children that run at the same time
 * need different stacks. */
static pid_t create_child(struct attempt *attempt, size_t stack, int flags)
{
    static _Alignas(64) char stacks[PROCESSES_AT_ONCE][STACK_SIZE];
    /* The last child never returned, so its frames are still marked. */
    ASAN_UNPOISON_MEMORY_REGION(stacks[stack], STACK_SIZE);
    return clone(run_child, stacks[stack] + STACK_SIZE, CLONE_VM | SIGCHLD | flags, attempt, NULL,
                 NULL, &attempt->in_our_memory);
}

/* Before Linux 6.11, a partial copy could leave the child's free descriptors marked as taken. A
 * container's filter may refuse the call. */
static bool can_copy_low_fds(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.11") >= 0 &&
           syscall(SYS_close_range, UINT_MAX, UINT_MAX, 0) == 0;
}

void process_low_fds_reserve(struct process_low_fds *low)
{
    if (!can_copy_low_fds())
        return;
    for (int fd = STDERR_FILENO; low->count < COUNT_OF(low->fds); low->fds[low->count++] = fd) {
        if ((fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, fd + 1)) < 0) {
            process_low_fds_release(low);
            return;
        }
    }
}

void process_low_fds_release(struct process_low_fds *low)
{
    while (low->count)
        close(low->fds[--low->count]);
}

/* Each child has a copy of a pipe's end until it execs or dies. */
static void create_with_all_fds(struct attempt *attempts, size_t count, pid_t *pids)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    int kept = fcntl(ends[1], F_DUPFD_CLOEXEC, PROCESS_EXTRA_FD + 1);
    close(ends[1]);
    for (size_t i = 0; kept >= 0 && i < count; i++) {
        attempts[i].kept_fd = kept;
        pids[i] = create_child(&attempts[i], i, 0);
    }
    fd_close(&kept);
    while (read(ends[0], &(char){0}, 1) != 0)
        continue;
    close(ends[0]);
}

/* A pipe cannot tell us when these children are done, as they share our descriptors at first. The
 * kernel's word does, but only on Linux itself: gVisor does not clear it at an exec. */
static void create_with_low_fds(struct attempt *attempts, size_t count,
                                const struct process_low_fds *low, pid_t *pids)
{
    const int last = low->fds[low->count - 1];
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        struct process *process = &attempts[i].process;
        int *const wanted[PROCESS_FDS] = {&process->standard[0], &process->standard[1],
                                          &process->standard[2], &process->extra,
                                          &process->directory};
        bool moved = true;
        for (size_t k = 0; moved && k < PROCESS_FDS; k++) {
            if (*wanted[k] > last)
                moved = (*wanted[k] = dup3(*wanted[k], low->fds[used++], O_CLOEXEC)) >= 0;
        }
        attempts[i].last_fd = last;
        attempts[i].in_our_memory = true;
        if (moved)
            pids[i] = create_child(&attempts[i], i, CLONE_FILES | CLONE_CHILD_CLEARTID);
    }
    for (size_t i = count; i-- > 0;) {
        while (pids[i] > 0 && attempts[i].in_our_memory)
            syscall(SYS_futex, &attempts[i].in_our_memory, FUTEX_WAIT, true, NULL);
    }
    while (used)
        dup3(STDIN_FILENO, low->fds[--used], O_CLOEXEC);
}

/* The children share our errno. So until they are gone we make no call whose errno matters, and
 * their own causes of failure are not to be trusted. */
void process_start_together(const struct process *processes, size_t count,
                            const struct process_low_fds *low, pid_t *pids)
{
    struct attempt attempts[PROCESSES_AT_ONCE];
    const pid_t parent = getpid();
    for (size_t i = 0; i < count; i++) {
        attempts[i] = (struct attempt){.process = processes[i], .parent = parent};
        pids[i] = 0;
    }
    if (low->count)
        create_with_low_fds(attempts, count, low, pids);
    else
        create_with_all_fds(attempts, count, pids);
    for (size_t i = 0; i < count; i++) {
        if (attempts[i].cause)
            waitpid(pids[i], NULL, 0);
        if (attempts[i].cause || pids[i] < 0)
            pids[i] = 0;
    }
}

pid_t process_start(const struct process *process, struct error *error)
{
    struct attempt attempt = {.process = *process, .parent = getpid()};
    const pid_t pid = create_child(&attempt, 0, CLONE_VFORK);
    if (pid < 0)
        return FAIL_ERRNO(error, "cannot create a process");
    const bool started = !attempt.step && !attempt.cause;
    /* A traced process stops after exec. Detaching with SIGSTOP keeps it so for the debugger. */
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

static struct timespec start_time;

void process_reset_age(void)
{
    clock_gettime(CLOCK_MONOTONIC, &start_time);
}

void process_init(int argc, char **argv)
{
    process_reset_age();
    fd_fill_standard();
    /* An evbuffer that gets no memory would drop bytes silently. */
    event_set_mem_functions(xmalloc, xrealloc, free);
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
    return (double)(now.tv_sec - start_time.tv_sec) * 1e3 +
           (double)(now.tv_nsec - start_time.tv_nsec) / 1e6;
}

char *process_describe_end(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return xasprintf("was killed by %s", signal_name(WTERMSIG(wait_status)));
    return xasprintf("exited with status %d", WEXITSTATUS(wait_status));
}
