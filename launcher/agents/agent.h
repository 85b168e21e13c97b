/* A way to start a daemon on a host. The agent is a child process of ours whose stdin and stdout
 * are the link to that daemon, and whose stderr says what went wrong. */
#ifndef LAUNCHER_AGENTS_AGENT_H
#define LAUNCHER_AGENTS_AGENT_H

#include <sys/resource.h>
#include <sys/types.h>

#include "launcher/request/request.h"

struct launch {
    const struct settings *settings;
    const char *login; /* [user@]host */
    int link;
    int complaints;
    struct rlimit files;  /* the limit as the user had it */
    struct words command; /* set by the agent, for --verbose */
};

struct agent {
    const char *name;
    /* Whether things other than the daemon may read from the link or write to it at first. */
    bool shares_link;
    pid_t (*start)(struct launch *launch, struct error *error);
};

extern const struct agent local_agent;
extern const struct agent ssh_agent;

/* The argument that makes mpiexec.rollcall a daemon. */
#define DAEMON_ARGUMENT "--daemon"

#endif
