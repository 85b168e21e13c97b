/* Grid Engine's tight integration: qrsh -inherit starts a task of the job on one of its hosts. */
#include "launcher/agents/agent.h"

static int prepare(struct settings *settings, const struct env *env, struct error *error)
{
    return agent_locate(settings, "qrsh", env_get(env, "SGE_BINARY_PATH"), env, error);
}

static pid_t start(struct launch *launch, struct error *error)
{
    return agent_run_remote_shell(launch, "-inherit -V", error);
}

const struct agent sge_agent = {
    .name = "sge", .prepare = prepare, .start = start, .shares_link = true};
