/* A host's part when the scheduler ends the batch job. The scheduler's SIGKILL leaves nobody to
 * remove the job's files, so each daemon keeps the time itself: the launcher may be dead or slow,
 * and so may any daemon between. */
#include "launcher/daemon/job_table_state.h"

#include "launcher/daemon/descendants.h"
#include "launcher/daemon/jobdir.h"
#include "launcher/daemon/kill_wait.h"
#include "launcher/daemon/scripts.h"
#include "launcher/sched/scheduler.h"

enum {
    /* A scheduler signals a job's processes in turn, so another's death may be known here first. */
    LATE_SIGNAL_MS = 500,
    /* If no SIGKILL has come so long after the ranks' time, the signal was a mere warning. */
    WARNING_MS = 2000,
};

/* On the loop, where it can be cut short in time. Says whether it has ended. */
static bool run_orphans_epilogue(struct job_table *table)
{
    if (scripts_owe_epilogue(table->scripts)) {
        job_table_deliver(table, MESSAGE(EVERY_JOB, new_try));
        table->killed = true;
        kill_descendants();
    }
    return !table->scripts || scripts_run_epilogue(table->scripts, STATUS_OUR_ERROR);
}

static bool awaits_late_signal(const struct job_table *table)
{
    const bool has_come =
        table->ranks_due_ms > 0 && table->orphaned_ms - table->ranks_due_ms < WARNING_MS;
    return !has_come && process_age_ms() - table->orphaned_ms < LATE_SIGNAL_MS;
}

static void on_orphan_poll(void *owner)
{
    struct job_table *table = owner;
    const bool may_run = kill_wait_is_running(table->kill_wait) || awaits_late_signal(table);
    if ((may_run && !table->killed && has_child(P_ALL, 0)) ||
        (table->epilogue_wait && !run_orphans_epilogue(table)))
        timer_start(table->orphan_poll, CHILDREN_POLL_MS);
    else
        event_base_loopbreak(table->host->loop);
}

/* A --grace that is longer than the scheduler's time is the user's word that no SIGKILL is due. */
static bool ranks_have_grace(const struct job_table *table)
{
    return table->grace_given && !table->killed;
}

/* The files go before the ranks are reaped, since freeing a rank's memory can take seconds. */
static void clean_up_now(struct job_table *table)
{
    if (!table->ending || ranks_have_grace(table))
        return;
    job_table_deliver(table, MESSAGE(EVERY_JOB, signal_order, .number = SIGKILL, .stopping = true));
    jobdir_remove(table->host->directory);
}

static void on_ranks_due(void *owner)
{
    struct job_table *table = owner;
    table->ranks_due_ms = process_age_ms();
    if (!table->epilogue_wait)
        clean_up_now(table);
    if (table->orphan_poll)
        on_orphan_poll(table);
}

static void on_epilogue_due(void *owner)
{
    struct job_table *table = owner;
    const bool may_run_later = ranks_have_grace(table) && scripts_owe_epilogue(table->scripts);
    if (table->ending && table->scripts && !may_run_later)
        scripts_cut_epilogue_short(table->scripts);
    clean_up_now(table);
}

bool job_table_leftovers_may_be_saving(const struct job_table *table)
{
    const bool may_come = table->terminated_ms > 0 && scheduler_of_process() &&
                          process_age_ms() - table->terminated_ms < LATE_SIGNAL_MS;
    return table->patient && !table->killed &&
           (kill_wait_is_running(table->kill_wait) || may_come) && has_child(P_ALL, 0);
}

void job_table_note_ending(struct job_table *table)
{
    if (table)
        table->ending = true;
}

void job_table_note_scheduler_signal(struct job_table *table, int number)
{
    const struct table_entry *entry = table ? LIST_FIRST(&table->entries) : NULL;
    if (!entry)
        return;
    LIST_FOREACH_SAFE (each, &table->entries, link) {
        if (each->local)
            ranks_note_scheduler_signal(each->local->ranks, number);
    }
    const struct local_job *local = entry->local;
    const bool too_early = local && !local->job->spawn && local->stage < LOCAL_START;
    tree_send(table->tree, TO_HEAD, MESSAGE(EVERY_JOB, scheduler_signal, number, too_early));
    const struct job_settings *settings = &entry->known.job.settings;
    table->grace_given = settings->grace_given;
    kill_wait_start(&table->kill_wait, number, tree_context(table->tree), settings, on_ranks_due,
                    table);
    if (settings->scripts.epilogue)
        kill_wait_start(&table->epilogue_wait, number, tree_context(table->tree),
                        &(struct job_settings){0}, on_epilogue_due, table);
}

bool job_table_outlive_link(struct job_table *table)
{
    if (!table || (table->killed && !table->epilogue_wait) || !scheduler_of_process())
        return false;
    if (table->orphan_poll)
        return true;
    table->orphaned_ms = process_age_ms();
    table->orphan_poll = timer_new(table->host->loop, on_orphan_poll, table);
    timer_start(table->orphan_poll, 0);
    LIST_FOREACH_SAFE (entry, &table->entries, link) {
        if (entry->local)
            streams_discard(entry->local->streams);
    }
    return true;
}
