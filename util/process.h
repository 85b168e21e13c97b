/* Starting another program. The caller prepares everything; the child only makes system calls. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "util/error.h"

/* Where a child finds its one extra descriptor: clear of 3 to 9, which shell scripts
 * use, and of 10 and up, where shells save their own. */
enum {
    PROCESS_EXTRA_FD = 31
};

struct process_mask {
    unsigned long *bits; /* NULL for no change */
    size_t size;         /* in bytes */
};

struct process_binding {
    struct process_mask cpus;
    struct process_mask memory; /* NUMA nodes */
    bool interleaved;
};

/* By resource. Zeroed changes none. */
struct process_limits {
    bool is_set[RLIM_NLIMITS];
    struct rlimit values[RLIM_NLIMITS];
};

struct process {
    const char *path;
    char *const *argv;
    char *const *envp;
    int standard[3];
    int extra;         /* or -1 */
    int directory;     /* or -1 */
    bool own_session;  /* if not, its own process group */
    bool has_terminal; /* its stdin becomes the controlling terminal of its own session */
    bool traceable;    /* under Yama, our other descendants may read its memory too */
    bool held;         /* stopped at its first instruction, until SIGCONT */
    bool ignores_quit; /* SIGQUIT is ignored and blocked */
    bool ignores_usr;  /* SIGUSR1 and SIGUSR2 are ignored */
    bool ignores_term; /* SIGTERM is ignored */
    int death_signal;  /* sent to it when we die */
    struct rlimit files;
    const struct process_limits *limits; /* may be NULL; they override `files` */
    struct process_binding binding;
    sigset_t default_signals; /* from process_default_signals, or empty; the others are reset */
};

/* The signals that we neither handle nor ignore. Asking costs as much as resetting all in one
 * child. */
sigset_t process_default_signals(void);

enum process_failure {
    PROCESS_NOT_STARTED = -1,  /* for want of something on our side; `error` says what */
    PROCESS_NOT_RUNNABLE = -2, /* exec refused the program; errno says why */
};

/* Returns a process id or an enum process_failure. */
pid_t process_start(const struct process *process, struct error *error);

enum {
    PROCESSES_AT_ONCE = 16,
    PROCESS_FDS = 5, /* that a child gets: its streams, the extra one and its directory */
};

/* A new process gets a copy of every descriptor that we have, only to close it again. Whoever
 * starts many, and keeps descriptors for each, reserves low numbers beforehand. The children's own
 * pass through those, and they copy nothing above them. Zeroed is not reserved. */
struct process_low_fds {
    int fds[PROCESSES_AT_ONCE * PROCESS_FDS]; /* ascending */
    size_t count;
};

/* Reserves none if descriptors are short, or before Linux 6.11. */
void process_low_fds_reserve(struct process_low_fds *low);
void process_low_fds_release(struct process_low_fds *low);

/* Lets up to PROCESSES_AT_ONCE get to their exec side by side, and returns when all have. None may
 * be held or have a terminal. One that fails has run nothing and gets the id 0; process_start can
 * then try again, and tell why. */
void process_start_together(const struct process *processes, size_t count,
                            const struct process_low_fds *low, pid_t *pids);

/* Looks through a list like PATH, relative to a directory. Returns what the caller frees, or NULL
 * with errno ENOENT, or EACCES if all that it found was not executable. */
char *process_find(const char *name, const char *search, int directory);

/* How many CPUs we may run on. */
uint32_t process_count_cpus(void);

/* The absolute path of the running program, or NULL. The caller frees it. */
char *process_own_path(void);

/* The first call of every main. */
void process_init(int argc, char **argv);

/* Changes what ps shows and pkill matches, by writing over main's arguments. */
void process_rename(const char *name);

/* Since process_init, or since the latest reset. */
double process_age_ms(void);
void process_reset_age(void);

/* "exited with status 3" or "was killed by SIGKILL". The caller frees it. */
char *process_describe_end(int wait_status);
