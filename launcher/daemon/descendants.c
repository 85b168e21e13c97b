#include "launcher/daemon/descendants.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/words.h"

enum {
    PID_LIMIT = 4 * 1024 * 1024, /* the most that Linux allows for pid_max */
    PID_BLOCK = 32 * 1024,
};

bool has_child(idtype_t kind, pid_t pid)
{
    siginfo_t info;
    return waitid(kind, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

struct sweep {
    bool found; /* a child, which may be one that we may not kill */
    pid_t *killed;
    size_t count;
};

/* /proc only suggests numbers. Asking the kernel about each cannot hit someone else's process. */
static void kill_if_child(struct sweep *sweep, uint32_t pid)
{
    if (!pid || !has_child(P_PID, (pid_t)pid))
        return;
    sweep->found = true;
    if (kill((pid_t)pid, SIGKILL) == 0)
        APPEND(sweep->killed, sweep->count, (pid_t)pid);
}

/* Under hidepid, /proc does not list even our own user's processes if they are not dumpable, as
 * ssh-agent is not. This file names them all, if the kernel was built with it. */
static void try_own_children(struct sweep *sweep)
{
    FILE *children = fopen("/proc/thread-self/children", "re");
    uint32_t pid;
    for (char word[16]; children && fscanf(children, "%15s", word) == 1;) {
        if (parse_count(word, INT32_MAX, &pid))
            kill_if_child(sweep, pid);
    }
    if (children)
        fclose(children);
}

static void try_listed_processes(struct sweep *sweep)
{
    DIR *processes = opendir("/proc");
    uint32_t pid;
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        if (parse_count(entry->d_name, INT32_MAX, &pid))
            kill_if_child(sweep, pid);
    }
    if (processes)
        closedir(processes);
}

/* Needs no /proc, and can take a second. Children most likely have numbers soon after ours. */
static void try_every_number(struct sweep *sweep)
{
    const uint32_t own = (uint32_t)getpid();
    for (uint32_t i = 1; i < PID_LIMIT && !(sweep->found && i % PID_BLOCK == 0); i++)
        kill_if_child(sweep, (own + i) % PID_LIMIT);
}

/* It waits for any child, since a traced process is not reported until we have collected its
 * threads. One that was already on its way out keeps its own status, and is not counted. */
static unsigned await_killed(struct sweep *sweep)
{
    unsigned count = 0;
    int status;
    for (pid_t pid; sweep->count && (pid = wait(&status)) > 0;) {
        for (size_t i = 0; i < sweep->count && !WIFSTOPPED(status); i++) {
            if (sweep->killed[i] != pid)
                continue;
            sweep->killed[i] = sweep->killed[--sweep->count];
            count += WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
            break;
        }
    }
    return count;
}

unsigned kill_descendants(void)
{
    unsigned total = 0;
    for (bool progress = true; progress && has_child(P_ALL, 0);) {
        struct sweep sweep = {0};
        try_own_children(&sweep);
        if (!sweep.count)
            try_listed_processes(&sweep);
        if (!sweep.found)
            try_every_number(&sweep);
        progress = sweep.count > 0;
        total += await_killed(&sweep);
        free(sweep.killed);
    }
    return total;
}
