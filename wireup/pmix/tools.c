/* Tools that connect to libpmix by themselves. One that is let in can start programs as our user,
 * and libpmix believes whatever user it claims to be, so we ask the kernel. */
#include "wireup/pmix/serve.h"

#include <stdio.h>

#include "wireup/peers.h"

static void finish(struct upcall *tool)
{
    tool->done.tool(tool->status, &tool->caller, tool->context);
}

/* A rank may come as a tool, and shows that it is one by its job's secret name. A tool that is
 * refused gets no answer, because libpmix 4.2 crashes in giving it. */
static void admit(struct hub *hub, struct upcall *tool)
{
    static uint32_t count;
    if (terms_process(hub, &tool->caller) == NOBODY &&
        !(hub->jobs[0]->tools_pid && peers_are_all_ours(server_port()))) {
        tool->finish = NULL;
        tool->done.op = NULL;
    }
    if (!*tool->caller.nspace)
        snprintf(tool->caller.nspace, sizeof tool->caller.nspace, "rollcall-tool-%u.%u", hub->host,
                 ++count);
    upcall_end(tool, PMIX_SUCCESS);
}

void tools_admit(pmix_info_t *info, size_t info_count, pmix_tool_connection_cbfunc_t done,
                 void *context)
{
    struct upcall *tool = upcall_create(NULL, NULL, 0, context);
    const char *name = info_text(info, info_count, PMIX_NSPACE);
    if (name)
        PMIX_LOAD_PROCID(&tool->caller, name, info_number(info, info_count, PMIX_RANK));
    tool->finish = finish;
    tool->done.tool = done;
    upcall_post(tool, admit);
}
