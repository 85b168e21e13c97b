#include "launcher/agents/agent.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "launcher/agents/surroundings.h"
#include "util/process.h"

const struct agent *const agents[AGENT_KINDS] = {
    [AGENT_LOCAL] = &local_agent, [AGENT_SSH] = &ssh_agent, [AGENT_TM] = &tm_agent,
    [AGENT_SLURM] = &slurm_agent, [AGENT_SGE] = &sge_agent, [AGENT_LSF] = &lsf_agent,
    [AGENT_POOL] = &pool_agent,
};

int agent_locate(struct settings *settings, const char *program, const char *home,
                 const struct env *env, struct error *error)
{
    const char *const places[] = {home, env_get(env, "PATH")};
    for (size_t i = 0; !settings->agent_exec && i < COUNT_OF(places); i++)
        settings->agent_exec = places[i] ? process_find(program, places[i], AT_FDCWD) : NULL;
    return settings->agent_exec ? 0 : FAIL(error, "%s is not on PATH", program);
}

pid_t agent_run(struct launch *launch, const char *path, char *const *envp, struct error *error)
{
    /* ssh hands its command to a shell. A plain path stays bare, so agents without one work too. */
    char *daemon = launch->settings->daemon_path;
    words_take(&launch->command, words_join_quoted(&(struct words){&daemon, 1}));
    words_add(&launch->command, DAEMON_ARGUMENT);
    /* With a session of its own it has no terminal to prompt on, and Ctrl-C does not reach it. */
    const struct process process = {
        .path = path,
        .argv = launch->command.items,
        .envp = envp,
        .standard = {launch->link, launch->link, launch->complaints},
        .extra = -1,
        .directory = -1,
        .own_session = true,
        .death_signal = SIGTERM,
        .files = launch->files,
    };
    const pid_t pid = process_start(&process, error);
    if (pid == PROCESS_NOT_RUNNABLE)
        return FAIL_ERRNO(error, "cannot run %s", launch->command.items[0]);
    return pid;
}

pid_t agent_run_remote_shell(struct launch *launch, const char *options, struct error *error)
{
    const struct settings *settings = launch->settings;
    words_add(&launch->command, settings->agent_exec);
    words_split(&launch->command, options, " ");
    words_extend(&launch->command, &settings->agent_args);
    words_add(&launch->command, launch->login);
    struct env env = {0};
    surroundings_export(&env);
    const pid_t pid = agent_run(launch, settings->agent_exec, env.entries.items, error);
    env_clear(&env);
    return pid;
}

void agent_add_caller(struct words *command, const struct order *order)
{
    words_add(command, order->settings->daemon_path);
    words_add(command, DAEMON_ARGUMENT);
    words_add(command, order->contact);
    words_take(command, xasprintf("%" PRIu64, MIN(order->settings->startup_timeout_ms, INT32_MAX)));
}
