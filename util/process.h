/* Starting another program. The caller prepares everything; the child only makes system calls. */
#ifndef UTIL_PROCESS_H
#define UTIL_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "util/error.h"

/* Where a child finds its one extra descriptor: clear of 3 to 9, which shell scripts help
 * themselves to, and of 10 and up, where shells save their own. */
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

struct process {
    const char *path;
    char *const *argv;
    char *const *envp;
    int standard[3];
    int extra;        /* or -1 */
    int directory;    /* or -1 */
    bool own_session; /* if not, its own process group */
    bool held;        /* stopped at its first instruction, until SIGCONT */
    int death_signal; /* sent to it when we die */
    struct rlimit files;
    struct process_binding binding;
};

enum process_failure {
    PROCESS_NOT_STARTED = -1,  /* for want of something on our side; `error` says what */
    PROCESS_NOT_RUNNABLE = -2, /* exec refused the program; errno says why */
};

/* Returns a process id or an enum process_failure. */
pid_t process_start(const struct process *process, struct error *error);

/* Looks through a list like PATH, relative to a directory. Returns what the caller frees, or NULL
 * with errno ENOENT, or EACCES if all that it found was not executable. */
char *process_find(const char *name, const char *search, int directory);

/* How many CPUs we may run on. */
uint32_t process_count_cpus(void);

/* The absolute path of the running program, or NULL. The caller frees it. */
char *process_own_path(void);

/* Changes what ps shows and pkill matches, by writing over the arguments that main noted. */
void process_note_arguments(int argc, char **argv);
void process_rename(const char *name);

/* Since main noted its arguments. */
double process_age_ms(void);

/* "exited with status 3" or "was killed by SIGKILL". The caller frees it. */
char *process_describe_end(int wait_status);

#endif
