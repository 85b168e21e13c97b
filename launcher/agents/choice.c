#include "launcher/agents/choice.h"

int agent_choose(struct plan *plan, const struct allocation *allocation, struct error *error)
{
    struct settings *settings = &plan->job.request.settings;
    (void)allocation;
    if (settings->agent != AGENT_AUTO && settings->agent != AGENT_SSH)
        return FAIL(error, "--agent: this build has only ssh");
    settings->agent = AGENT_SSH;
    return 0;
}
