/* LSF: inside a job, blaunch stands in for rsh. */
#include "launcher/agents/agent.h"

static int prepare(struct settings *settings, const struct env *env, struct error *error)
{
    return agent_locate(settings, "blaunch", env_get(env, "LSF_BINDIR"), env, error);
}

static pid_t start(struct launch *launch, struct error *error)
{
    return agent_run_remote_shell(launch, "", error);
}

const struct agent lsf_agent = {
    .name = "lsf", .prepare = prepare, .start = start, .shares_link = true};
