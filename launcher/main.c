/* mpiexec.rollcall: the launcher, and with --daemon, what it starts on other hosts. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "launcher/agents/agent.h"
#include "launcher/console/console.h"
#include "launcher/node/keeper.h"
#include "launcher/request/help.h"
#include "util/fd.h"
#include "util/process.h"

static int inform(const struct request *request)
{
    struct error error;
    if (request->settings.help)
        help_print(stdout, request->help_topic && strcmp(request->help_topic, "all") == 0);
    else
        puts("mpiexec.rollcall (rollcall) " PACKAGE_VERSION);
    if (fflush(stdout) == 0)
        return 0;
    error_set_errno(&error, "cannot write to stdout");
    return console_complain(&error);
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return STATUS_OUR_ERROR;
    fd_fill_standard();
    process_note_arguments(argc, argv);
    if (argc >= 2 && strcmp(argv[1], DAEMON_ARGUMENT) == 0)
        keeper_main(argv + 2);

    struct error error;
    struct env env = {0};
    struct request request;
    struct plan plan = {0};
    env_import(&env, environ);
    int status = request_parse(&request, argv + 1, &env, &error);
    if (status == 0 && (request.settings.help || request.settings.version))
        status = inform(&request);
    else if (status == 0 && plan_make(&plan, &request, &env, &error) == 0)
        status = console_run(&plan);
    else
        status = console_complain(&error);
    plan_clear(&plan);
    request_clear(&request);
    env_clear(&env);
    return status;
}
