#include "launcher/node/sweep.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "util/alloc.h"
#include "util/words.h"

static bool has_child(idtype_t kind, pid_t pid)
{
    siginfo_t info;
    return waitid(kind, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* /proc only suggests numbers. Asking the kernel about each cannot hit someone else's process. */
static pid_t *kill_children(size_t *count)
{
    pid_t *killed = NULL;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        uint32_t pid;
        if (parse_count(entry->d_name, INT32_MAX, &pid) && has_child(P_PID, (pid_t)pid) &&
            kill((pid_t)pid, SIGKILL) == 0)
            APPEND(killed, *count, (pid_t)pid);
    }
    if (processes)
        closedir(processes);
    return killed;
}

unsigned sweep_descendants(void)
{
    unsigned total = 0;
    for (size_t count = 1; count > 0 && has_child(P_ALL, 0);) {
        count = 0;
        pid_t *killed = kill_children(&count);
        for (size_t i = 0; i < count; i++) {
            int status;
            /* One that was already on its way out keeps its own status, and is not counted. */
            if (waitpid(killed[i], &status, 0) > 0 && WIFSIGNALED(status))
                total += WTERMSIG(status) == SIGKILL;
        }
        free(killed);
    }
    return total;
}
