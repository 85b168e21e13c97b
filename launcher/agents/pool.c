/* A pool has a daemon on each host already. It is handed the link, and carries it to a keeper that
 * it forks there. It closes the complaints when that has ended. */
#include "launcher/agents/pool.h"

#include <string.h>

#include "launcher/agents/agent.h"
#include "util/fd.h"

static int own_hatch = -1;

void pool_agent_attach(int hatch)
{
    own_hatch = hatch;
}

static pid_t start(struct launch *launch, struct error *error)
{
    const int fds[] = {launch->link, launch->complaints};
    if (fd_send(own_hatch, launch->login, strlen(launch->login), fds, COUNT_OF(fds)) < 0)
        return FAIL_ERRNO(error, "cannot reach the pool");
    return 0;
}

const struct agent pool_agent = {.name = "pool", .start = start};
