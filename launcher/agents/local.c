/* The launch host's daemon is forked: no exec, no login, no second loading of libraries. */
#include "launcher/agents/agent.h"

#include <unistd.h>

#include "launcher/node/keeper.h"

static pid_t start(struct launch *launch, struct error *error)
{
    const pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? FAIL_ERRNO(error, "cannot create a process") : pid;
    dup2(launch->link, STDIN_FILENO);
    dup2(launch->link, STDOUT_FILENO);
    dup2(launch->complaints, STDERR_FILENO);
    setrlimit(RLIMIT_NOFILE, &launch->files);
    keeper_run(-1);
}

const struct agent local_agent = {.name = "local", .start = start};
