/* Slurm: one srun starts a step with one task, a daemon, on each host. That includes the launch
 * host, even in a batch script: it is steps that Slurm warns of a time limit, and accounts for. */
#include "launcher/agents/slurm.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/agents/fleet.h"
#include "launcher/agents/surroundings.h"
#include "launcher/tree/join.h"
#include "util/codec.h"
#include "util/fd.h"
#include "util/process.h"

/* The step takes all that the job has on its nodes, and shares it with other steps. One daemon's
 * failure must not make srun kill the others, which have cleaning up to do. */
static const char step_options[] =
    "--ntasks-per-node=1 --whole --overlap --cpu-bind=none --mpi=none --kill-on-bad-exit=0 "
    "--wait=0 --input=all --export=ALL --chdir=/ --job-name=rollcall";

/* srun reads these as options. They were meant for ranks, and would shrink or reshape the step. */
static const char *const meant_for_ranks[] = {
    "SLURM_NTASKS*",       "SLURM_NPROCS",
    "SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK",
    "SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND",
    "SLURM_TRES_BIND",     "SLURM_CPU_BIND*",
    "SLURM_MEM_BIND*",     "SLURM_HINT",
    "SLURM_DISTRIBUTION",  "SLURM_DIST_*",
    "SLURM_HOSTFILE",      "SLURM_EXACT",
    "SLURM_EXCLUSIVE",     "SLURM_LABELIO",
    "SLURM_STDINMODE",     "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE",    "SRUN_*",
    JOIN_SECRET_VARIABLE,  NULL,
};

/* How much of the name comes before its number, of which nine digits at most are taken. */
static size_t stem_length(const char *name)
{
    const size_t length = strlen(name);
    size_t stem = length;
    while (stem && length - stem < 9 && isdigit((unsigned char)name[stem - 1]))
        stem--;
    return stem;
}

static bool follows(const char *name, const char *before)
{
    const size_t stem = stem_length(before);
    return before[stem] && strlen(name) == strlen(before) && stem_length(name) == stem &&
           strncmp(name, before, stem) == 0 &&
           strtol(name + stem, NULL, 10) == strtol(before + stem, NULL, 10) + 1;
}

char *slurm_fold_hosts(const struct words *hosts)
{
    struct evbuffer *text = evbuffer_new();
    for (size_t first = 0, last; first < hosts->count; first = last + 1) {
        for (last = first;
             last + 1 < hosts->count && follows(hosts->items[last + 1], hosts->items[last]);)
            last++;
        const char *name = hosts->items[first];
        const int stem = (int)stem_length(name);
        evbuffer_add_printf(text, "%s%.*s", first ? "," : "", stem, name);
        if (last == first)
            evbuffer_add_printf(text, "%s", name + stem);
        else
            evbuffer_add_printf(text, "[%s-%s]", name + stem, hosts->items[last] + stem);
    }
    return buffer_to_string(text);
}

static int prepare(struct settings *settings, const struct env *env, struct error *error)
{
    return agent_locate(settings, "srun", NULL, env, error);
}

static void build_command(struct words *command, const struct order *order)
{
    char *hosts = slurm_fold_hosts(&order->hosts);
    words_add(command, order->settings->agent_exec);
    words_take(command, xasprintf("--nodelist=%s", hosts));
    words_take(command, xasprintf("--nodes=%zu", order->hosts.count));
    words_take(command, xasprintf("--ntasks=%zu", order->hosts.count));
    words_split(command, step_options, " ");
    words_extend(command, &order->settings->agent_args);
    agent_add_caller(command, order);
    free(hosts);
}

static pid_t start_all(const struct order *order, struct error *error)
{
    int input[2];
    if (pipe2(input, O_CLOEXEC) < 0)
        return FAIL_ERRNO(error, "cannot make a pipe");
    dprintf(input[1], "%s\n", order->secret);
    fd_close(&input[1]);

    struct words command = {0};
    struct env env = {0};
    build_command(&command, order);
    fleet_announce(order, "running", &command);
    surroundings_export(&env);
    env_remove(&env, meant_for_ranks, NULL);
    /* Later versions have an option for this, which 22.05 would refuse. */
    env_set(&env, "SLURM_EXTERNAL_LAUNCHER", "1");
    /* In a session of its own, so that it does not pass on a signal meant for the script. */
    const struct process process = {
        .path = command.items[0],
        .argv = command.items,
        .envp = env.entries.items,
        .standard = {input[0], STDOUT_FILENO, STDERR_FILENO},
        .extra = -1,
        .directory = -1,
        .own_session = true,
        .files = order->files,
    };
    pid_t pid = process_start(&process, error);
    if (pid == PROCESS_NOT_RUNNABLE)
        pid = FAIL_ERRNO(error, "cannot run %s", process.path);
    fd_close(&input[0]);
    env_clear(&env);
    words_clear(&command);
    return pid;
}

/* srun: error: n[2-3]: tasks 1-2: Exited with exit code 2 */
static void interpret(const char *line, struct news *news)
{
    static const char exited[] = "Exited with exit code ";
    int how = 0;
    uint32_t status;
    if (sscanf(line, "srun: error: %m[^: ]: task%*[^:]: %n", &news->hosts, &how) == 1 && how) {
        news->kind = NEWS_ENDED;
        news->how = line;
        if (starts_with(line + how, exited) &&
            parse_count(line + how + strlen(exited), UINT8_MAX, &status))
            news->status = (int)status;
    } else if (starts_with(line, "srun: Job step aborted")) {
        news->kind = NEWS_JOB_ENDING;
    } else if (starts_with(line, "slurmstepd")) {
        news->kind = NEWS_NOTICE;
    }
}

const struct agent slurm_agent = {
    .name = "slurm",
    .prepare = prepare,
    .start_all = start_all,
    .interpret = interpret,
    .stop_signal = SIGTERM,
    .starts_own_host = true,
    .kills_keepers = true,
};
