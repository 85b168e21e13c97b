/* A way to start daemons on other hosts. There are two kinds.
 *
 * One is a child process of ours for each host, whose stdin and stdout are the link to that host's
 * daemon, and whose stderr says what went wrong. The other is a single process that has a
 * scheduler start all daemons at once. Those call back by TCP. */
#pragma once

#include "launcher/model/settings.h"
#include "util/process.h"
#include "util/subprocess.h"

/* What the process that starts daemons gives to every agent. */
struct agent_context {
    struct event_base *loop;
    struct reaper *reaper;
    const struct tree_settings *settings;
    struct rlimit files; /* the limit as the user had it */
    int pool_socket;     /* for the pool agent: where it asks for links */
    bool after_login;    /* a login has started this daemon, and may still use its link */
    /* For the local agent: what the forked child becomes. It does not return. */
    void (*become_daemon)(const void *argument);
    const void *argument;
};

/* One host's daemon. */
struct daemon_order {
    const struct agent_context *context;
    const char *login; /* [user@]host */
    const struct subprocess_fds *fds;
    struct words command;         /* set by the agent, for --verbose */
    struct bundle_progress *copy; /* set by the feeder, under --send-daemon */
    struct ssh_socket *socket;    /* set by the ssh agent, for the time of the login */
};

/* All hosts' daemons, which a scheduler starts as one step. */
struct step_order {
    const struct agent_context *context;
    struct words hosts;
    const char *contact; /* where they are to call */
    const char *secret;
};

/* clang-format off */
ENUMERATION(step_event_kind,
    STEP_OUTPUT,      /* worth quoting if the launch fails */
    STEP_NOTICE,      /* worth showing at any time */
    STEP_COMMAND,     /* what the agent runs, for --verbose */
    STEP_TASKS_ENDED, /* or could not start */
    STEP_JOB_ENDING,
    STEP_CANCELLED, /* a notice that the tasks are sent SIGTERM or SIGKILL on request */
    STEP_EVENT_KINDS)

/* What the process that runs a step has to tell. */
RECORD(step_event,
    ENUM(step_event_kind, kind)
    STRING(text)
    TEXT(hosts)  /* of the tasks, as for --host */
    INT(status)) /* their exit status, or -1 */
/* clang-format on */

struct agent {
    const char *name;
    /* Optional. Finds what it needs on the launch host, and notes that in the settings. */
    int (*prepare)(struct tree_settings *settings, const struct env *env, struct error *error);

    /* Starts one daemon. It returns 0 if it has no process: then the close of stderr is
     * its exit. */
    pid_t (*start)(struct daemon_order *order, struct error *error);
    bool shares_link; /* things other than the daemon may read from it or write to it */

    /* Or starts all daemons at once. It runs in a process of its own, where it may block. */
    pid_t (*start_all)(const struct step_order *order, struct error *error);
    /* Optional. Says what a line of that process's stderr means. The caller frees `hosts`. */
    void (*interpret)(const char *line, struct step_event *event);
    int stop_signal;      /* makes that process end the tasks that are left */
    bool starts_own_host; /* if not, the launch host's daemon is forked */
    bool kills_keepers;   /* along with the task, so that files may be left */
};

/* By enum agent_kind, from AGENT_LOCAL on. */
extern const struct agent *const agents[AGENT_KINDS];

extern const struct agent local_agent, ssh_agent, tm_agent, slurm_agent, sge_agent, lsf_agent,
    pool_agent;

/* The argument that makes mpiexec.rollcall a daemon. */
#define DAEMON_ARGUMENT "--daemon"

/* Where a scheduler can set a task's environment, the secret is in this. Else it is on stdin. */
#define DAEMON_SECRET_VARIABLE "ROLLCALL_SECRET"

/* In place of where to call, has a daemon only remove what the launch has left on its host. */
#define CLEAN_UP_CONTACT "sweep"

/* On a stderr that daemons share, each starts its lines with this and its host's name. */
#define DAEMON_SIGNATURE "rollcall daemon on "

/* Unless --agent-exec is set, sets it to the program's path in `home`, or else on PATH. */
int agent_locate(struct tree_settings *settings, const char *program, const char *home,
                 const struct env *env, struct error *error);

/* Starts the process in a session of its own, where it has no terminal to prompt on, and neither
 * Ctrl-C nor a signal meant for a batch script reaches it. */
pid_t agent_start_process(const struct agent_context *context, struct process process,
                          struct error *error);

/* Ends the order's command with the daemon's, quoted for a shell, and runs it. */
pid_t agent_run(struct daemon_order *order, const char *path, char *const *envp,
                struct error *error);

/* What to add to the message about a daemon that never greeted, or an empty string. `said` is the
 * end of the agent's stderr, and the status is -1 if it has not ended. */
const char *agent_advice(const struct daemon_order *order, int wait_status, const char *said);

/* Adds the command of a daemon that calls back. */
void agent_add_caller(struct words *command, const struct step_order *order);

/* The signal that ends a process of agent_run. */
int agent_stop_signal(const struct tree_settings *settings);
