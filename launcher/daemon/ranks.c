#include "launcher/daemon/ranks.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/daemon/core_file.h"
#include "launcher/daemon/crash_watch.h"
#include "launcher/daemon/executable.h"
#include "launcher/daemon/file_receiver.h"
#include "launcher/daemon/mpi_watch.h"
#include "launcher/daemon/oom_watch.h"
#include "launcher/daemon/provider_watch.h"
#include "launcher/daemon/rank_events.h"
#include "launcher/daemon/rank_limits.h"
#include "launcher/daemon/rank_start.h"
#include "launcher/daemon/rank_tools.h"
#include "util/fd.h"
#include "util/procfs.h"

enum {
    /* After starting so many ranks the loop gets a turn, so that a big host goes on hearing
     * signals. */
    BATCH = 16,
    /* The time that ranks have to set their handlers, in a pool or if a signal waits for them. */
    HANDLER_MS = 1000,
    HANDLER_POLL_MS = 20,
};

struct rank_process {
    struct ranks *ranks;
    uint32_t rank;
    pid_t pid;                   /* 0 unless it is running */
    struct mpi_watch *mpi_watch; /* NULL but for the first rank of each program */
    struct provider_watch *provider_watch;
    uint32_t held_signals; /* a bit for each that came too early, by number */
};

struct ranks {
    struct local_job *local;
    struct rank_process *all; /* by local rank */
    uint32_t count;
    uint32_t exited;
    uint32_t next;  /* the local rank to start */
    bool may_start; /* from ranks_start until a failure */
    bool suspended;
    bool stopping;
    struct ranks_started started; /* for the head */
    struct watch *starter;
    struct watch *handlers_due;
    struct watch *handler_poll;
    bool signal_waits;                 /* since before the ranks started */
    struct rank_starter *rank_starter; /* from ranks_start until all have started */
    struct process_limits limits;
    time_t start_time;
    struct oom_watch *oom_watch; /* NULL until ranks_start, and once all have exited */
};

static uint64_t microseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

static void disown_core(struct rank_death *death)
{
    free((char *)death->core_file);
    free((char *)death->core_note);
    death->core_file = NULL;
    death->core_note =
        xstrdup("its core is removed with the sent files; --wdir names a directory that stays");
}

static void report_death(const struct rank_process *process, int wait_status)
{
    const struct ranks *ranks = process->ranks;
    const struct job *job = ranks->local->job;
    const bool killed = WIFSIGNALED(wait_status);
    struct message message =
        *MESSAGE(job->id, rank_death, .rank = process->rank, .pid = (uint32_t)process->pid);
    /* A wrapper script passes on its program's death as a status. */
    if ((killed ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - STATUS_SIGNAL_BASE) == SIGKILL)
        oom_watch_explain(ranks->oom_watch, &message.rank_death);
    if (killed) {
        AUTO_FREE char *directory = executable_directory(job, job_program_of(job, process->rank));
        const struct crash crash = {wait_status, directory, ranks->start_time,
                                    rank_limits_get(&ranks->limits, RLIMIT_CORE)};
        core_file_explain(&message.rank_death, &crash, "/proc/sys/kernel");
        const char *core = message.rank_death.core_file;
        if (core && file_receiver_holds(ranks->local->files, core))
            disown_core(&message.rank_death);
    }
    if (killed || message.rank_death.out_of_memory)
        tree_send(ranks->local->tree, TO_HEAD, &message);
    message_clear(&message);
}

static void on_exited(void *owner, int wait_status, const struct rusage *usage)
{
    struct rank_process *process = owner;
    struct ranks *ranks = process->ranks;
    if (wait_status && !ranks->stopping)
        report_death(process, wait_status);
    if (++ranks->exited == ranks->count) {
        oom_watch_destroy(ranks->oom_watch);
        ranks->oom_watch = NULL;
    }
    struct rank_exit exit = {
        .rank = process->rank,
        .pid = (uint32_t)process->pid,
        .end = WIFSIGNALED(wait_status) ? END_KILLED : END_EXITED,
        .code = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status),
        .stopped = ranks->stopping,
        .cpu_microseconds = microseconds(usage->ru_utime) + microseconds(usage->ru_stime),
        .peak_kib = (uint64_t)usage->ru_maxrss,
    };
    process->pid = 0;
    rank_events_ended(ranks->local, &exit);
    provider_watch_conclude(process->provider_watch, exit.stopped || exit.end == END_KILLED);
    if (process->mpi_watch)
        mpi_watch_conclude(process->mpi_watch, exit.stopped || exit.end == END_KILLED);
}

static void signal_group(const struct rank_process *process, int number)
{
    /* A rank may have moved itself to another group. */
    if (process->pid && kill(-process->pid, number) < 0)
        kill(process->pid, number);
}

/* A pooled job or a new try starts at a time that its user cannot know, so a signal that is meant
 * for running jobs may find ranks that have not set their handlers yet. */
static bool is_too_early(const struct rank_process *process, int number)
{
    const struct ranks *ranks = process->ranks;
    if (process >= ranks->all + ranks->next)
        return true;
    return watch_is_pending(ranks->handlers_due) &&
           !(procfs_status(process->pid, "SigCgt", 16) >> (number - 1) & 1);
}

static void send_held_signals(struct rank_process *process)
{
    for (int number = 1; process->held_signals >> number; number++) {
        if (!(process->held_signals >> number & 1) || is_too_early(process, number))
            continue;
        process->held_signals ^= 1U << number;
        signal_group(process, number);
    }
}

static void on_handler_poll(void *owner)
{
    const struct ranks *ranks = owner;
    bool any_held = false;
    for (uint32_t i = 0; i < ranks->next; i++) {
        send_held_signals(&ranks->all[i]);
        any_held |= ranks->all[i].held_signals != 0;
    }
    if (any_held)
        timer_start(ranks->handler_poll, HANDLER_POLL_MS);
}

static void hold(struct rank_process *process, int number)
{
    struct ranks *ranks = process->ranks;
    process->held_signals |= 1U << number;
    ranks->signal_waits |= !ranks->may_start || !ranks->next;
    timer_start(ranks->handler_poll, HANDLER_POLL_MS);
}

static void adopt_next(struct ranks *ranks, const struct rank_start *start)
{
    struct rank_process *process = &ranks->all[ranks->next];
    const uint32_t rank = process->rank;
    const struct local_job *local = ranks->local;
    const struct program *program = job_program_of(local->job, rank);
    const bool new_program =
        !ranks->next || program != job_program_of(local->job, process[-1].rank);
    const pid_t pid = process->pid = MAX(start->pid, 0);
    ranks->next++;
    char *file = new_program ? xstrdup(rank_starter_file(ranks->rank_starter)) : NULL;
    APPEND(ranks->started.ranks, ranks->started.count,
           (struct started_rank){rank, (uint32_t)pid, file});
    if (!pid) {
        rank_events_ended(ranks->local, &(struct rank_exit){.rank = rank,
                                                            .end = END_UNRUNNABLE,
                                                            .code = start->status,
                                                            .note = start->error.text});
        return;
    }
    /* The ranks of one program do alike, and a job of one rank is a world of one in any case. */
    if (local->job->layout.size > 1 && !rank_is_debugged(local->job, rank) &&
        (rank == 0 || job_program_of(local->job, rank - 1) != program))
        process->mpi_watch = mpi_watch_create(ranks->local, rank, pid);
    process->provider_watch = provider_watch_create(ranks->local, rank);
    reaper_watch(tree_context(ranks->local->tree)->reaper, pid, on_exited, process);
    if (start->traced)
        crash_watch_add(ranks->local, rank, pid);
    if (process->held_signals)
        timer_start(ranks->handler_poll, 0);
}

/* Ranks count as started in their order. So those after one that could not start are killed.
 * Returns how many it has taken, or -1. */
static int start_group(struct ranks *ranks, bool is_new_turn, struct error *error)
{
    struct rank_start starts[PROCESSES_AT_ONCE];
    const uint32_t count = rank_starter_run(ranks->rank_starter, ranks->next, is_new_turn, starts);
    if (count && !ranks->next && (ranks->local->job->pooled || ranks->signal_waits))
        timer_start(ranks->handlers_due, HANDLER_MS);
    uint32_t i = 0;
    for (; i < count && starts[i].pid != PROCESS_NOT_STARTED; i++)
        adopt_next(ranks, &starts[i]);
    if (i == count)
        return (int)count;
    *error = starts[i].error;
    while (++i < count) {
        if (starts[i].pid > 0)
            kill(starts[i].pid, SIGKILL);
    }
    return -1;
}

static void start_some(void *owner)
{
    struct ranks *ranks = owner;
    struct local_job *local = ranks->local;
    struct error error;
    for (const uint32_t first = ranks->next; ranks->next < MIN(first + BATCH, ranks->count);) {
        const int taken = start_group(ranks, ranks->next == first, &error);
        if (taken < 0) {
            ranks->may_start = false;
            local_job_fail(local, error.text);
        }
        if (taken <= 0)
            return;
    }
    if (ranks->next < ranks->count) {
        timer_start(ranks->starter, 0);
        return;
    }
    rank_starter_destroy(ranks->rank_starter);
    ranks->rank_starter = NULL;
    tree_send(
        local->tree, TO_HEAD,
        &(struct message){MESSAGE_ranks_started, local->job->id, .ranks_started = ranks->started});
    stdin_pipes_start(&local->stdin_pipes);
    local->all_started = true;
    local_job_advance(local);
}

static void resume_starting(void *owner)
{
    const struct ranks *ranks = owner;
    if (ranks->may_start && !ranks->suspended && ranks->next < ranks->count)
        timer_start(ranks->starter, 0);
}

struct ranks *ranks_create(struct local_job *local)
{
    const struct exchange_job *info = &local->known->info;
    struct ranks *ranks = xmalloc(sizeof *ranks);
    *ranks = (struct ranks){
        .local = local,
        .all = xcalloc(info->local_size, sizeof *ranks->all),
        .count = info->local_size,
        .started.node = info->node,
        .starter = timer_new(local->host->loop, start_some, ranks),
        .handlers_due = timer_new(local->host->loop, NULL, NULL),
        .handler_poll = timer_new(local->host->loop, on_handler_poll, ranks),
    };
    for (uint32_t i = 0; i < ranks->count; i++)
        ranks->all[i] = (struct rank_process){.ranks = ranks, .rank = info->local_ranks[i]};
    fd_grow_table(rank_starter_count_fds(local));
    return ranks;
}

static void signal_groups(struct ranks *ranks, const struct rankset *only, int number)
{
    ARRAY_FOREACH (struct rank_process, process, ranks->all, ranks->count) {
        if (only->range_count && !rankset_has(only, process->rank))
            continue;
        if (signal_is_notice(number) && is_too_early(process, number))
            hold(process, number);
        else
            signal_group(process, number);
    }
}

void ranks_destroy(struct ranks *ranks)
{
    signal_groups(ranks, &(struct rankset){0}, SIGKILL);
    for (uint32_t i = 0; i < ranks->next; i++) {
        reaper_forget(tree_context(ranks->local->tree)->reaper, ranks->all[i].pid);
        mpi_watch_destroy(ranks->all[i].mpi_watch);
        provider_watch_destroy(ranks->all[i].provider_watch);
    }
    record_clear(ranks_started_visit, &ranks->started);
    rank_starter_destroy(ranks->rank_starter);
    oom_watch_destroy(ranks->oom_watch);
    watch_destroy(ranks->starter);
    watch_destroy(ranks->handlers_due);
    watch_destroy(ranks->handler_poll);
    free(ranks->all);
    free(ranks);
}

void ranks_start(struct ranks *ranks)
{
    ranks->may_start = true;
    ranks->limits = rank_limits_resolve(&ranks->local->job->settings.debug);
    ranks->start_time = time(NULL);
    ranks->oom_watch = oom_watch_create(ranks->local->host->loop, "/proc/self");
    ranks->rank_starter = rank_starter_create(ranks->local, &ranks->limits, resume_starting, ranks);
    if (!ranks->suspended)
        start_some(ranks);
}

pid_t ranks_pid(const struct ranks *ranks, uint32_t local_rank)
{
    return ranks->all[local_rank].pid;
}

void ranks_take_held_signal(struct ranks *ranks, int number)
{
    if (ranks->may_start)
        timer_start(ranks->handlers_due, HANDLER_MS);
    signal_groups(ranks, &(struct rankset){0}, number);
}

void ranks_note_scheduler_signal(struct ranks *ranks, int number)
{
    for (uint32_t i = ranks->next; signal_is_notice(number) && i < ranks->count; i++)
        hold(&ranks->all[i], number);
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
    if (number == SIGCONT || (number == SIGSTOP && !order->ranks.range_count))
        ranks->suspended = number == SIGSTOP;
    if (stopping || ranks->suspended)
        watch_stop(ranks->starter);
    if (stopping) {
        rank_starter_destroy(ranks->rank_starter);
        ranks->rank_starter = NULL;
    }
    while (stopping && ranks->next < ranks->count) {
        const uint32_t rank = ranks->all[ranks->next++].rank;
        rank_events_ended(ranks->local,
                          &(struct rank_exit){.rank = rank, .end = END_UNSTARTED, .stopped = true});
    }
    if (number == SIGCONT)
        resume_starting(ranks);
}
