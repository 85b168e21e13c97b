#include "launcher/daemon/rank_start.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "launcher/daemon/crash_watch.h"
#include "launcher/daemon/executable.h"
#include "launcher/daemon/rank_tools.h"
#include "launcher/daemon/tuning.h"
#include "launcher/daemon/variables.h"
#include "launcher/sched/scheduler.h"
#include "util/fd.h"

enum {
    /* Two streams, a PMI socket, and three for a relayed PMIx connection. */
    FDS_PER_RANK = 6,
    OTHER_FDS = 64,
    /* These keep CPUs busy while the daemon prepares the next group. */
    FIRST_GROUP = 2,
    /* From so many ranks on, copying their descriptors costs more than avoiding it. */
    MANY_RANKS = 96,
};

struct rank_starter {
    struct local_job *local;
    struct executable executable; /* of the program that is being started */
    struct process common;        /* what all ranks' processes have */
    struct tuning *tuning;        /* while its libraries are being looked at */
    void (*ready)(void *owner);
    void *owner;
    bool may_group;
    struct process_low_fds low_fds;
};

static uint32_t rank_of(const struct rank_starter *starter, uint32_t local_rank)
{
    return starter->local->known->info.local_ranks[local_rank];
}

uint32_t rank_starter_count_fds(const struct local_job *local)
{
    return OTHER_FDS + FDS_PER_RANK * local->known->info.local_size;
}

/* A group holds its ranks' own descriptors all at once, which a low limit may not allow. Debuggers
 * and tools need the daemon's attention for each rank. */
static bool may_group(const struct local_job *local)
{
    const struct job_settings *settings = &local->job->settings;
    struct rlimit files;
    return local->known->info.local_size > 1 && !local->known->held && !settings->backtrace &&
           !settings->debug.wrappers.count && !settings->debug.debugged.range_count &&
           getrlimit(RLIMIT_NOFILE, &files) == 0 &&
           files.rlim_cur >= 2 * (rlim_t)rank_starter_count_fds(local);
}

struct rank_starter *rank_starter_create(struct local_job *local,
                                         const struct process_limits *limits,
                                         void (*ready)(void *owner), void *owner)
{
    struct rank_starter *starter = xmalloc(sizeof *starter);
    *starter = (struct rank_starter){
        .local = local, .ready = ready, .owner = owner, .may_group = may_group(local)};
    starter->common = (struct process){
        /* A rank that reads no stdin shares the daemon's, which is /dev/null. */
        .standard = {STDIN_FILENO, -1, -1},
        .extra = -1,
        /* With autogroups, ranks that share a session share one slice of the CPU. But PBS accounts
         * by session. */
        .own_session = !scheduler_tracks_sessions(&local->env),
        .traceable = true,
        .held = local->known->held,
        /* A scheduler sends SIGQUIT to every process of its job, and it is only to bring
         * a report. */
        .ignores_quit = scheduler_detect(&local->env) != NULL,
        .death_signal = SIGKILL,
        .files = tree_context(local->tree)->files,
        .limits = limits,
    };
    if (starter->may_group && local->known->info.local_size >= MANY_RANKS)
        process_low_fds_reserve(&starter->low_fds);
    return starter;
}

void rank_starter_destroy(struct rank_starter *starter)
{
    if (!starter)
        return;
    tuning_destroy(starter->tuning);
    executable_clear(&starter->executable);
    process_low_fds_release(&starter->low_fds);
    free(starter);
}

const char *rank_starter_file(const struct rank_starter *starter)
{
    return starter->executable.file;
}

static int open_streams(struct local_job *local, uint32_t rank, struct process *process,
                        struct error *error)
{
    process->has_terminal = rank_has_terminal(local->job, rank);
    if (process->has_terminal)
        return streams_open_terminal(local->streams, rank, process->standard, error);
    if (stdin_pipes_open(&local->stdin_pipes, rank, &process->standard[0], error) < 0)
        return -1;
    return streams_open(local->streams, rank, &process->standard[1], error);
}

/* Gives a rank what it has for itself. Release the process afterwards in any case. */
static int prepare(const struct rank_starter *starter, uint32_t local_rank, struct process *process,
                   struct env *env, struct error *error)
{
    struct local_job *local = starter->local;
    const uint32_t rank = rank_of(starter, local_rank);
    *process = starter->common;
    variables_for_rank(env, local->job, rank, local_rank);
    if (local->job->settings.torch_env)
        variables_name_error_file(env, &local->known->info, rank);
    host_binding_apply(&local->binding, local_rank, &process->binding, env);
    if (local->backend && local->backend->prepare_rank)
        local->backend->prepare_rank(rank, env);
    if (open_streams(local, rank, process, error) < 0)
        return -1;
    return wireup_prepare_rank(local->wireup, rank, env, &process->extra, error);
}

static void release(struct process *process, struct env *env)
{
    for (size_t i = 0; i < COUNT_OF(process->standard); i++) {
        if (process->standard[i] != STDIN_FILENO)
            fd_close(&process->standard[i]);
    }
    fd_close(&process->extra);
    free(process->binding.cpus.bits);
    free(process->binding.memory.bits);
    env_clear(env);
}

static void start_alone(struct rank_starter *starter, uint32_t local_rank, struct process *process,
                        const struct env *env, struct rank_start *start)
{
    const struct job *job = starter->local->job;
    AUTO(words_clear) struct words tool = rank_tools_command(job, rank_of(starter, local_rank));
    /* A process has one tracer at most, and a debugger or a tool may want to be that. */
    start->traced = job->settings.backtrace && !process->held && !tool.count &&
                    crash_watch_prepare(starter->local);
    process->held |= start->traced;
    start->pid = tool.count ? executable_start_under(&starter->executable, job, &tool, process, env,
                                                     &start->status, &start->error)
                            : executable_start(&starter->executable, process, env, &start->status,
                                               &start->error);
}

static void start_together(struct rank_starter *starter, struct process *processes,
                           const struct env *envs, uint32_t count, pid_t *pids)
{
    char **whole[PROCESSES_AT_ONCE];
    for (uint32_t i = 0; i < count; i++) {
        executable_describe(&starter->executable, &processes[i], &envs[i]);
        processes[i].envp = whole[i] = words_pack(&starter->executable.env.entries);
    }
    process_start_together(processes, count, &starter->low_fds, pids);
    for (uint32_t i = 0; i < count; i++)
        free(whole[i]);
}

static uint32_t count_group(const struct rank_starter *starter, uint32_t first)
{
    const struct local_job *local = starter->local;
    const uint32_t most = !starter->may_group ? 1
                                              : MIN(first ? PROCESSES_AT_ONCE : FIRST_GROUP,
                                                    local->known->info.local_size - first);
    uint32_t count = 1;
    while (count < most && starter->executable.path &&
           job_program_of(local->job, rank_of(starter, first + count)) ==
               starter->executable.program)
        count++;
    return count;
}

static void on_tuned(void *owner)
{
    struct rank_starter *starter = owner;
    tuning_destroy(starter->tuning);
    starter->tuning = NULL;
    starter->ready(starter->owner);
}

static int choose_program(struct rank_starter *starter, uint32_t rank, struct error *error)
{
    const struct local_job *local = starter->local;
    const struct program *program = job_program_of(local->job, rank);
    if (program == starter->executable.program)
        return 0;
    executable_clear(&starter->executable);
    if (executable_init(&starter->executable, local->job, program, &local->env, error) < 0)
        return -1;
    starter->tuning = tuning_start(local, &starter->executable, on_tuned, starter);
    return 0;
}

uint32_t rank_starter_run(struct rank_starter *starter, uint32_t first, bool is_new_turn,
                          struct rank_start starts[PROCESSES_AT_ONCE])
{
    starts[0].pid = PROCESS_NOT_STARTED;
    if (choose_program(starter, rank_of(starter, first), &starts[0].error) < 0)
        return 1;
    if (starter->tuning)
        return 0;
    const uint32_t wanted = count_group(starter, first);
    struct process processes[PROCESSES_AT_ONCE];
    struct env envs[PROCESSES_AT_ONCE] = {0};
    pid_t pids[PROCESSES_AT_ONCE] = {0};
    /* libpmix may have changed them, if the loop has run since the last group. */
    if (is_new_turn)
        starter->common.default_signals = process_default_signals();
    uint32_t ready = 0;
    while (ready < wanted && prepare(starter, first + ready, &processes[ready], &envs[ready],
                                     &starts[ready].error) == 0)
        ready++;
    if (ready > 1)
        start_together(starter, processes, envs, ready, pids);
    const uint32_t tried = MIN(ready + 1, wanted);
    for (uint32_t i = 0; i < tried; i++) {
        starts[i].pid = i < ready ? pids[i] : PROCESS_NOT_STARTED;
        starts[i].traced = false;
        if (!starts[i].pid)
            start_alone(starter, first + i, &processes[i], &envs[i], &starts[i]);
        if (starts[i].pid == PROCESS_NOT_STARTED)
            error_prefix(&starts[i].error, "rank %u: ", rank_of(starter, first + i));
        release(&processes[i], &envs[i]);
    }
    return tried;
}
