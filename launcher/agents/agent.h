/* A way to start daemons on other hosts. There are two kinds.
 *
 * One is a child process of ours for each host, whose stdin and stdout are the link to that host's
 * daemon, and whose stderr says what went wrong. The other is a single process that has a
 * scheduler start all daemons at once. Those call back by TCP. */
#ifndef LAUNCHER_AGENTS_AGENT_H
#define LAUNCHER_AGENTS_AGENT_H

#include <sys/resource.h>
#include <sys/types.h>

#include "launcher/request/request.h"

/* One host's daemon. */
struct launch {
    const struct settings *settings;
    const char *login; /* [user@]host */
    int link;
    int complaints;
    struct rlimit files;  /* the limit as the user had it */
    struct words command; /* set by the agent, for --verbose */
};

/* All hosts' daemons. */
struct order {
    const struct settings *settings;
    struct words hosts;
    const char *contact; /* where they are to call */
    const char *secret;
    struct rlimit files;
};

/* What a line from the process that serves an order means. */
struct news {
    enum {
        NEWS_TALK,   /* worth quoting if the launch fails */
        NEWS_NOTICE, /* worth showing at any time */
        NEWS_ENDED,  /* some hosts' tasks have ended, or could not start */
        NEWS_JOB_ENDING,
    } kind;
    char *hosts; /* as for --host; the reader frees it */
    int status;  /* or -1 */
    const char *how;
};

struct agent {
    const char *name;
    /* Optional. Finds what it needs on the launch host, and notes that in the settings. */
    int (*prepare)(struct settings *settings, const struct env *env, struct error *error);

    /* The first kind. It returns 0 if it has no process: then the complaints' end is its exit. */
    pid_t (*start)(struct launch *launch, struct error *error);
    bool shares_link; /* things other than the daemon may read from it or write to it at first */

    /* The second kind. start_all runs in a process of its own, where it may block. */
    pid_t (*start_all)(const struct order *order, struct error *error);
    void (*interpret)(const char *line, struct news *news);
    int stop_signal; /* makes that process end the tasks that are left */
    bool starts_own_host;
    bool kills_keepers; /* along with the task, so that files may be left */
};

/* By enum agent_kind, from AGENT_LOCAL on. */
extern const struct agent *const agents[AGENT_KINDS];

extern const struct agent local_agent;
extern const struct agent ssh_agent;
extern const struct agent tm_agent;
extern const struct agent slurm_agent;
extern const struct agent sge_agent;
extern const struct agent lsf_agent;
extern const struct agent pool_agent;

/* The argument that makes mpiexec.rollcall a daemon. */
#define DAEMON_ARGUMENT "--daemon"

/* In place of where to call, has a daemon only remove what the launch has left on its host. */
#define SWEEP_CONTACT "sweep"

/* How a line starts, before the host's name, that a daemon writes to a stderr shared with others.
 */
#define DAEMON_SIGNATURE "rollcall daemon on "

/* Unless --agent-exec is set, sets it to the program's path in `home`, or else on PATH. */
int agent_locate(struct settings *settings, const char *program, const char *home,
                 const struct env *env, struct error *error);

/* Ends the launch's command with the daemon's, quoted for a shell, and runs it. */
pid_t agent_run(struct launch *launch, const char *path, char *const *envp, struct error *error);

/* Runs a scheduler's remote shell: --agent-exec, its options, --agent-args, the host. */
pid_t agent_run_remote_shell(struct launch *launch, const char *options, struct error *error);

/* Adds the command of a daemon that calls back. */
void agent_add_caller(struct words *command, const struct order *order);

#endif
