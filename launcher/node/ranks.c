#include "launcher/node/ranks.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/node/command.h"
#include "util/fd.h"

enum {
    /* Ranks started in one turn of the loop, so that a big host goes on hearing signals. */
    BATCH = 16,
    /* Two streams, a PMI socket, and three for a relayed PMIx connection. */
    FDS_PER_RANK = 6,
};

struct ranks {
    const struct exchange *exchange;
    const struct job *job;
    const struct env *env;
    struct rlimit files;
    const struct ranks_ops *ops;
    void *owner;
    pid_t *pids;   /* by local rank; 0 unless running */
    uint32_t next; /* the local rank to start */
    bool held;
    bool stopping;
    struct evbuffer *started; /* for the head */
    struct watch *starter;
    struct command *command; /* of the program that is being started */
    uint32_t program;
};

static uint32_t local_size(const struct ranks *ranks)
{
    return ranks->exchange->job->local_size;
}

static uint32_t rank_at(const struct ranks *ranks, uint32_t local_rank)
{
    return ranks->exchange->job->local_ranks[local_rank];
}

static int choose_command(struct ranks *ranks, uint32_t rank, struct error *error)
{
    const uint32_t program = exchange_program_of(ranks->exchange->job, rank);
    if (ranks->command && ranks->program == program)
        return 0;
    command_destroy(ranks->command);
    ranks->program = program;
    ranks->command =
        command_create(ranks->job, &ranks->job->request.programs[program], ranks->env, error);
    return ranks->command ? 0 : -1;
}

static pid_t spawn(struct ranks *ranks, uint32_t rank, int *status, struct error *error)
{
    struct rank_setup setup = {.standard = {-1, -1, -1}, .extra = -1};
    pid_t pid = PROCESS_NOT_STARTED;
    if (ranks->ops->prepare(ranks->owner, rank, &setup, error) == 0) {
        struct process process = {
            /* The daemon's own stdin is /dev/null. */
            .standard = {setup.standard[0] < 0 ? STDIN_FILENO : setup.standard[0],
                         setup.standard[1], setup.standard[2]},
            .extra = setup.extra,
            /* With autogroups, ranks that share a session share one slice of the CPU. But PBS
             * accounts by session. */
            .own_session = !env_get(ranks->env, "PBS_JOBID"),
            .held = ranks->held,
            .death_signal = SIGKILL,
            .files = ranks->files,
            .binding = setup.binding,
        };
        pid = command_start(ranks->command, &process, &setup.env, status, error);
    }
    for (size_t i = 0; i < COUNT_OF(setup.standard); i++)
        fd_close(&setup.standard[i]);
    fd_close(&setup.extra);
    free(setup.binding.cpus.bits);
    free(setup.binding.memory.bits);
    env_clear(&setup.env);
    return pid;
}

static int start_next(struct ranks *ranks, struct error *error)
{
    const uint32_t rank = rank_at(ranks, ranks->next);
    const uint32_t before = ranks->command ? ranks->program : UINT32_MAX;
    if (choose_command(ranks, rank, error) < 0)
        return -1;
    struct rank_exit refusal = {.rank = rank, .end = END_UNRUNNABLE, .note = error->text};
    const pid_t pid = spawn(ranks, rank, &refusal.code, error);
    if (pid == PROCESS_NOT_STARTED)
        return FAIL_WITHIN(error, "rank %u: ", rank);
    pack_u32(ranks->started, rank);
    pack_u32(ranks->started, pid > 0 ? (uint32_t)pid : 0);
    pack_string(ranks->started, ranks->program == before ? "" : command_file(ranks->command));
    ranks->pids[ranks->next++] = pid > 0 ? pid : 0;
    if (pid == PROCESS_NOT_RUNNABLE)
        ranks->ops->ended(ranks->owner, &refusal);
    return 0;
}

static void start_some(void *owner)
{
    struct ranks *ranks = owner;
    struct error error;
    for (int i = 0; i < BATCH && ranks->next < local_size(ranks); i++) {
        if (start_next(ranks, &error) < 0) {
            ranks->env = NULL;
            ranks->ops->failed(ranks->owner, error.text);
            return;
        }
    }
    if (ranks->next < local_size(ranks))
        timer_start(ranks->starter, 0);
    else
        ranks->ops->all_started(ranks->owner, span_of(ranks->started));
}

struct ranks *ranks_create(const struct exchange *exchange, const struct job *job,
                           struct rlimit files, const struct ranks_ops *ops, void *owner)
{
    struct ranks *ranks = xmalloc(sizeof *ranks);
    *ranks = (struct ranks){
        .exchange = exchange,
        .job = job,
        .files = files,
        .ops = ops,
        .owner = owner,
        .pids = xcalloc(exchange->job->local_size, sizeof *ranks->pids),
        .started = evbuffer_new(),
        .starter = timer_new(exchange->loop, start_some, ranks),
    };
    fd_grow_table(64 + FDS_PER_RANK * local_size(ranks));
    return ranks;
}

static void signal_groups(const struct ranks *ranks, const struct rankset *only, int number)
{
    for (uint32_t i = 0; i < ranks->next; i++) {
        if (only->range_count && !rankset_has(only, rank_at(ranks, i)))
            continue;
        /* A rank may have moved itself to another group. */
        if (ranks->pids[i] && kill(-ranks->pids[i], number) < 0)
            kill(ranks->pids[i], number);
    }
}

void ranks_destroy(struct ranks *ranks)
{
    if (!ranks)
        return;
    signal_groups(ranks, &(struct rankset){0}, SIGKILL);
    evbuffer_free(ranks->started);
    command_destroy(ranks->command);
    watch_destroy(ranks->starter);
    free(ranks->pids);
    free(ranks);
}

void ranks_start(struct ranks *ranks, const struct env *env, bool held)
{
    ranks->env = env;
    ranks->held = held;
    start_some(ranks);
}

void ranks_signal(struct ranks *ranks, const struct signal_order *order)
{
    const int number = order->number;
    const bool stopping = order->stopping;
    signal_groups(ranks, &order->ranks, number);
    /* A stopped process acts on no signal but SIGKILL. */
    if (stopping && number != SIGKILL)
        signal_groups(ranks, &order->ranks, SIGCONT);
    ranks->stopping |= stopping;
    if (stopping || (number == SIGSTOP && !order->ranks.range_count))
        watch_stop(ranks->starter);
    while (stopping && ranks->next < local_size(ranks)) {
        const uint32_t rank = rank_at(ranks, ranks->next++);
        ranks->ops->ended(ranks->owner,
                          &(struct rank_exit){.rank = rank, .end = END_UNSTARTED, .stopped = true});
    }
    if (number == SIGCONT && ranks->env && ranks->next < local_size(ranks))
        timer_start(ranks->starter, 0);
}

static uint64_t microseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

bool ranks_reaped(struct ranks *ranks, pid_t pid, int wait_status, const struct rusage *usage)
{
    uint32_t local_rank = 0;
    while (local_rank < ranks->next && ranks->pids[local_rank] != pid)
        local_rank++;
    if (local_rank == ranks->next)
        return false;
    ranks->pids[local_rank] = 0;
    struct rank_exit exit = {
        .rank = rank_at(ranks, local_rank),
        .end = WIFSIGNALED(wait_status) ? END_KILLED : END_EXITED,
        .code = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status),
        .stopped = ranks->stopping,
        .cpu_microseconds = microseconds(usage->ru_utime) + microseconds(usage->ru_stime),
        .peak_kib = (uint64_t)usage->ru_maxrss,
    };
    ranks->ops->ended(ranks->owner, &exit);
    return true;
}
