/* Stopping the ranks: after a failure, at a time limit, or on a signal. */
#include "launcher/head/state.h"

#include <stdlib.h>
#include <sys/param.h>

#include "launcher/daemon/kill_wait.h"
#include "launcher/head/census.h"
#include "launcher/head/idle_watch.h"
#include "launcher/head/report.h"
#include "launcher/head/stack_report.h"
#include "launcher/sched/scheduler.h"

enum {
    /* After a plain non-zero exit, so that another rank's usage text is not lost. */
    FINISH_UP_MS = 1000,
    /* From SIGTERM to SIGKILL when a failure, not the user, stops the job. */
    FAILURE_GRACE_MS = 1000,
    /* From SIGKILL to giving up on the hosts. Freeing a rank's memory can take a while. */
    GIVE_UP_MS = 60 * 1000,
    HURRIED_GIVE_UP_MS = 3000,
    /* Past the time limit, how often we look whether the reader still holds the hosts. */
    OVERDUE_MS = 1000,
    /* A scheduler's SIGQUIT reaches the launcher and each host, and is to bring one report. */
    SAME_QUIT_MS = 500,
};

/* A scheduler signals a job's processes in turn, so we may hear of a rank's death first. */
static bool may_be_schedulers_doing(const struct head *head)
{
    const struct rank_record *culprit = head->verdict.culprit;
    return kill_wait_is_running(head->kill_wait) ||
           (culprit && culprit->status == STATUS_SIGNAL_BASE + SIGTERM);
}

static void send_signal(struct head *head, int number, bool stopping)
{
    const bool may_be_copy = head->interrupted || !stopping || may_be_schedulers_doing(head);
    jobs_signal(&head->jobs, EVERY_JOB,
                (struct signal_order){.number = number,
                                      .stopping = stopping,
                                      .may_be_copy = may_be_copy,
                                      .hurried = head->hurried && number == SIGKILL});
}

static void kill_ranks(struct head *head)
{
    head->stage = STAGE_KILLED;
    send_signal(head, SIGKILL, true);
    timer_start(head->next_stage, head->hurried ? HURRIED_GIVE_UP_MS : GIVE_UP_MS);
    if (head->hurried)
        head->ops->hurry(head->client, 0);
}

static void stop_ranks(struct head *head, int number, uint64_t grace_ms)
{
    if (head->stage >= STAGE_SIGNALLED)
        return;
    head->stage = STAGE_SIGNALLED;
    verdict_stop(&head->verdict, 0);
    send_signal(head, number, true);
    timer_start(head->next_stage, grace_ms);
    if (!restart_is_possible(head))
        tree_cancel(head->tree, false);
}

static void stop_after_failure(struct head *head)
{
    stop_ranks(head, SIGTERM, MIN(head->policy->grace_ms, FAILURE_GRACE_MS));
}

static bool may_be_in_epilogue(const struct head *head)
{
    const struct script_settings *scripts = &head->jobs.launch->plan.job.settings.scripts;
    const double waited_ms = process_age_ms() - head->finishing_ms - HURRIED_GIVE_UP_MS;
    return scripts->epilogue && !head->interrupted_twice &&
           (!scripts->timeout_ms || waited_ms < (double)scripts->timeout_ms);
}

/* A spare can take the place of a host whose ranks cannot be killed. */
static void drop_hosts_of(struct head *head, const struct rankset *processes)
{
    RANKSET_FOREACH (process, processes) {
        const struct job *job = roster_job_of(head->jobs.roster, process);
        tree_drop(head->tree, job_host_of(job, process - job->id), "a rank has outlived SIGKILL");
    }
}

/* Hosts that are still there so long after SIGKILL have an unkillable rank or a dead link. */
static void give_up(struct head *head)
{
    if (tree_is_childless(head->tree))
        return;
    if (head->finishing && (!head->hurried || !head->has_room || may_be_in_epilogue(head))) {
        timer_start(head->next_stage, HURRIED_GIVE_UP_MS);
        return;
    }
    AUTO(rankset_clear) struct rankset stuck = {0};
    VERDICT_FOREACH (rank, &head->verdict) {
        if (!verdict_record(&head->verdict, rank)->gone)
            rankset_add(&stuck, rank);
    }
    if (restart_is_possible(head)) {
        drop_hosts_of(head, &stuck);
        return;
    }
    AUTO_FREE char *who =
        stuck.range_count ? report_name_ranks(head->jobs.roster, &stuck) : xstrdup("some hosts");
    head_say_cause(head, "no word of %s since SIGKILL; not waiting any longer", who);
    verdict_stop(&head->verdict, STATUS_OUR_ERROR);
    tree_cancel(head->tree, true);
}

static void on_next_stage(void *owner)
{
    struct head *head = owner;
    if (head->stage == STAGE_FAILED)
        stop_after_failure(head);
    else if (head->stage == STAGE_KILLED)
        give_up(head);
    else if (!kill_wait_is_running(head->kill_wait))
        kill_ranks(head);
}

static void on_kill_wait_over(void *owner)
{
    struct head *head = owner;
    if (head->stage == STAGE_SIGNALLED && !watch_is_pending(head->next_stage))
        kill_ranks(head);
}

static void take_census(struct head *head)
{
    if (!head->finishing)
        stack_report_print(&head->jobs, NULL, NULL);
    for (size_t i = 0; i < head->jobs.live_count; i++)
        census_take(head->jobs.live[i], true);
}

void stop_note_scheduler_signal(struct head *head, int number)
{
    if (number != SIGQUIT) {
        kill_wait_start(&head->kill_wait, number, tree_context(head->tree),
                        &head->jobs.launch->plan.job.settings, on_kill_wait_over, head);
    } else if (!watch_is_pending(head->recent_quit)) {
        timer_start(head->recent_quit, SAME_QUIT_MS);
        take_census(head);
    }
}

/* The user, or the time limit that the user set, ends the job. Takes over `cause`. */
static void stop_on_request(struct head *head, int number, int status, char *cause)
{
    const uint32_t running = head->verdict.size - head->verdict.gone_count;
    if (head->restart.phase == TRY_WAITING)
        head->verdict.status = status;
    restart_rule_out(head);
    if (running)
        head_say_cause(head, "%s; stopping %u rank%s", cause, running, running > 1 ? "s" : "");
    else
        head_say_cause(head, "%s", cause);
    free(cause);
    head->hurried = true;
    head->ops->hurry(head->client, head->policy->grace_ms);
    verdict_stop(&head->verdict, status);
    if (head->stage == STAGE_KILLED)
        kill_ranks(head);
    stop_ranks(head, number, head->policy->grace_ms);
}

static char *describe_timeout(const struct head *head)
{
    return xasprintf("timed out after %.10g s", (double)head->policy->timeout_ms / 1000);
}

/* The ranks ended in time, but their output has not, and the grace is over too. */
static void time_out_late(struct head *head)
{
    if (!head->overdue || head->hurried)
        return;
    AUTO_FREE char *cause = describe_timeout(head);
    head_say_cause(head, "%s", cause);
    head->hurried = true;
    verdict_stop(&head->verdict, STATUS_TIMED_OUT);
    kill_ranks(head);
}

/* Once the ranks have ended, a reader that is only slow costs the job neither output nor status. */
static void time_out(void *owner)
{
    struct head *head = owner;
    if (!head->finishing || !head->restart.ruled_out) {
        stop_on_request(head, SIGTERM, STATUS_TIMED_OUT, describe_timeout(head));
        return;
    }
    if (head->hurried)
        return;
    if (!head->overdue)
        head->ops->hurry(head->client, head->policy->grace_ms);
    else if (!head->held_up && !tree_is_childless(head->tree))
        time_out_late(head);
    timer_start(head->timeout, head->overdue ? OVERDUE_MS : head->policy->grace_ms);
    head->overdue = true;
    head->held_up = !head->has_room;
}

static void on_timeout(void *owner)
{
    struct head *head = owner;
    if (head->finishing || head->stage != STAGE_RUNNING || head->restart.phase != TRY_RUNNING) {
        time_out(head);
    } else {
        restart_rule_out(head);
        stack_report_print(&head->jobs, time_out, head);
    }
}

static void stop_idle_job(void *owner)
{
    struct head *head = owner;
    if (head->finishing || head->stage != STAGE_RUNNING)
        return;
    AUTO_FREE char *cause = idle_watch_describe(head->idle_watch);
    if (restart_is_possible(head)) {
        restart_fail_try(head, STATUS_TIMED_OUT, cause);
        stop_ranks(head, SIGTERM, head->policy->grace_ms);
    } else {
        stop_on_request(head, SIGTERM, STATUS_TIMED_OUT, xstrdup(cause));
    }
}

static void on_idle(void *owner)
{
    struct head *head = owner;
    stack_report_print(&head->jobs, stop_idle_job, head);
}

void head_note_dropped_output(struct head *head)
{
    time_out_late(head);
}

void head_root_signal(struct head *head, int number)
{
    const bool from_scheduler = scheduler_of_process();
    if (from_scheduler)
        stop_note_scheduler_signal(head, number);
    if (!from_scheduler || number != SIGQUIT)
        head_signal(head, number);
}

void head_signal(struct head *head, int number)
{
    const bool ends =
        number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGALRM;
    if (number == SIGQUIT) {
        take_census(head);
    } else if (!ends) {
        if (!try_signals_note(&head->restart.signals, number, head->restart.phase == TRY_RUNNING))
            send_signal(head, number, false);
    } else if (!head->interrupted) {
        head->interrupted = true;
        tree_send(head->tree, TO_ALL, MESSAGE(EVERY_JOB, interrupted));
        stop_on_request(head, number == SIGALRM ? SIGTERM : number, STATUS_SIGNAL_BASE + number,
                        xasprintf("interrupted by %s", signal_name(number)));
    } else if (number == SIGINT) {
        head->interrupted_twice = true;
        if (head->finishing && head->jobs.launch->plan.job.settings.scripts.epilogue)
            head_finish_try(head, false);
        if (head->stage != STAGE_KILLED)
            kill_ranks(head);
    }
    if (number == SIGSTOP || number == SIGCONT)
        tree_suspend(head->tree, number == SIGSTOP);
}

void stop_follow_verdict(struct head *head)
{
    if (head->interrupted && kill_wait_is_running(head->kill_wait) && !head->reported &&
        !head->told.range_count)
        verdict_excuse_signal(&head->verdict, SIGTERM);
    const bool all_gone = head->verdict.gone_count == head->verdict.size;
    /* Wrappers may exit on the scheduler's signal, while their programs save their state. */
    const bool ended_by_scheduler =
        all_gone && head->verdict.status != 0 && kill_wait_is_running(head->kill_wait);
    if (head->verdict.reaction == REACT_NOW || ended_by_scheduler) {
        stop_after_failure(head);
    } else if (head->verdict.reaction == REACT_SOON && head->stage == STAGE_RUNNING && !all_gone) {
        head->stage = STAGE_FAILED;
        timer_start(head->next_stage, FINISH_UP_MS);
    }
}

void stop_init(struct head *head, struct event_base *loop)
{
    head->next_stage = timer_new(loop, on_next_stage, head);
    head->timeout = timer_new(loop, on_timeout, head);
    head->recent_quit = timer_new(loop, NULL, NULL);
    if (head->policy->timeout_ms)
        timer_start(head->timeout, head->policy->timeout_ms);
}

void stop_begin_try(struct head *head)
{
    head->stage = STAGE_RUNNING;
    watch_stop(head->next_stage);
    kill_wait_destroy(head->kill_wait);
    head->kill_wait = NULL;
    idle_watch_destroy(head->idle_watch);
    head->idle_watch = idle_watch_create(&head->jobs, on_idle, head);
}

void stop_clear(struct head *head)
{
    idle_watch_destroy(head->idle_watch);
    kill_wait_destroy(head->kill_wait);
    watch_destroy(head->next_stage);
    watch_destroy(head->timeout);
    watch_destroy(head->recent_quit);
}
