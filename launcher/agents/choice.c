#include "launcher/agents/choice.h"

#include <string.h>

#include "launcher/agents/agent.h"

static int refuse_other_users(const struct plan *plan, struct error *error)
{
    for (size_t i = plan->first_is_local; i < plan->logins.count; i++) {
        if (strchr(plan->logins.items[i], '@'))
            return FAIL(error, "%s: only --agent ssh can log in as a user", plan->logins.items[i]);
    }
    return 0;
}

/* Takes the scheduler's agent, if it can be used. Otherwise ssh remains. */
static int try_scheduler(struct plan *plan, const struct allocation *allocation, bool demanded,
                         struct error *error)
{
    struct settings *settings = &plan->job.request.settings;
    const struct agent *agent = agents[allocation->agent];
    const bool alone = plan->logins.count == plan->first_is_local;
    if ((alone && !agent->starts_own_host) ||
        agent->prepare(settings, &plan->job.env, error) == 0) {
        settings->agent = allocation->agent;
        plan->first_is_local &= !agent->starts_own_host;
        /* They are a standing choice for ssh. */
        if (!demanded)
            words_clear(&settings->agent_args);
        return 0;
    }
    if (demanded || (allocation->agent == AGENT_TM && settings->tm_library))
        return -1;
    if (!alone)
        words_take(&plan->notes, xasprintf("%s; using ssh", error->text));
    return 0;
}

int agent_choose(struct plan *plan, const struct allocation *allocation, struct error *error)
{
    struct settings *settings = &plan->job.request.settings;
    const enum agent_kind asked = settings->agent;
    if (asked == AGENT_POOL) {
        plan->first_is_local = false;
        return 0;
    }
    const bool open = asked == AGENT_AUTO && !settings->agent_exec;
    settings->agent = asked == AGENT_LOCAL ? AGENT_LOCAL : AGENT_SSH;
    if (allocation->list.count && (open || asked == allocation->agent) &&
        try_scheduler(plan, allocation, !open, error) < 0)
        return -1;
    if (settings->verbose && allocation->list.count)
        words_take(&plan->notes, xasprintf("this is %s; the agent is %s", allocation->name,
                                           agents[settings->agent]->name));
    return settings->agent == AGENT_SSH ? 0 : refuse_other_users(plan, error);
}
