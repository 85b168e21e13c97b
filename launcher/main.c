/* mpiexec.rollcall: the launcher, and with --daemon, what it starts on other hosts. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/agents/agent.h"
#include "launcher/console/console.h"
#include "launcher/console/preview.h"
#include "launcher/node/keeper.h"
#include "launcher/node/outfile.h"
#include "launcher/pool/client.h"
#include "launcher/pool/start.h"
#include "launcher/request/assign.h"
#include "launcher/request/help.h"
#include "util/fd.h"
#include "util/process.h"

static int flush_stdout(void)
{
    struct error error;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    error_set_errno(&error, "cannot write to stdout");
    return console_complain(&error);
}

static int inform(const struct request *request)
{
    /* Tools choose their options by looking for these names. */
    static const char *const dialect_lines[] = {
        [DIALECT_ANY] = "",
        [DIALECT_HYDRA] = "accepts the options of HYDRA, MPICH's launcher\n",
        [DIALECT_OPENMPI] = "accepts the options of Open MPI's launcher\n",
    };
    const struct settings *settings = &request->settings;
    if (settings->help)
        help_print(stdout, request->help_topic && strcmp(request->help_topic, "all") == 0);
    else if (settings->version)
        printf("mpiexec.rollcall (rollcall) " PACKAGE_VERSION "\n%s",
               dialect_lines[settings->dialect]);
    else
        provenance_print(request, stdout);
    return flush_stdout();
}

/* Only a host itself can say how its ranks would be bound. */
static int rehearse(const struct plan *plan)
{
    struct survey survey = {0};
    int status = bind_is_wanted(&plan->job) ? console_run(plan, &survey) : 0;
    if (status == 0) {
        preview_print(stdout, &plan->job, &survey);
        status = flush_stdout();
    }
    survey_clear(&survey);
    return status;
}

/* An earlier job's report must not pass for that of one that never starts. */
static void forget_report(const char *path)
{
    struct stat status;
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        close(outfile_open(path, &(struct error){{0}}));
}

static int launch(struct request *request, struct env *env)
{
    struct error error;
    struct session pool = {0};
    struct plan plan = {0};
    int status = client_find_pool(&pool, request, env, &error);
    if (status == 0)
        status = plan_make_with_offer(
            &plan, request, env, session_is_open(&pool) ? &pool.offer : NULL, console_run, &error);
    if (status != 0 || !plan.job.request.settings.dry_run)
        forget_report(request->settings.report ? request->settings.report
                                               : plan.job.request.settings.report);
    if (status == 0)
        status = client_await_turn(&pool, &plan, &error);
    if (status < 0)
        status = console_complain(&error);
    else if (status == 0)
        status = plan.job.request.settings.dry_run ? rehearse(&plan) : console_run(&plan, NULL);
    client_leave(&pool);
    plan_clear(&plan);
    return status;
}

static int serve(struct request *request, const struct env *env)
{
    struct error error;
    const int status = start_in_foreground(request, env, &error);
    return status < 0 ? console_complain(&error) : status;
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
    env_import(&env, environ);
    int status;
    if (request_parse(&request, argv + 1, &env, &error) < 0)
        status = console_complain(&error);
    else if (request.settings.help || request.settings.version || request.settings.show_config)
        status = inform(&request);
    else if (request.settings.server)
        status = serve(&request, &env);
    else
        status = launch(&request, &env);
    request_clear(&request);
    env_clear(&env);
    return status;
}
