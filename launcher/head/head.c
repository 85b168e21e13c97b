#include "launcher/head/head.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "launcher/head/input.h"
#include "launcher/head/report.h"
#include "launcher/head/services.h"
#include "launcher/head/timing.h"
#include "launcher/node/outfile.h"

enum {
    /* After a plain non-zero exit, so that another rank's usage text is not lost. */
    LAST_WORDS_MS = 1000,
    /* From SIGTERM to SIGKILL when a failure, not the user, stops the job. */
    FAILURE_GRACE_MS = 1000,
    /* From SIGKILL to giving up on the hosts. Freeing a rank's memory can take a while. */
    GIVE_UP_MS = 60 * 1000,
    HURRIED_GIVE_UP_MS = 3000,
    /* The report comes after the ranks' output, unless that is held up for this long. A failure
     * that the job outlives is told after as long. */
    REPORT_MS = 2000,
};

enum stage {
    STAGE_RUNNING,
    STAGE_DOOMED,    /* the ranks have their moment to finish */
    STAGE_SIGNALLED, /* they have been told to stop */
    STAGE_KILLED,
};

struct head {
    const struct plan *plan;
    const struct job *job;
    const struct settings *settings;
    const struct head_client *ops;
    void *client;
    struct survey *survey;
    FILE *report_file;
    struct verdict verdict;
    struct tree *tree;
    struct jobs *jobs;
    struct input input;
    struct timing *timing; /* NULL without --timing */

    enum stage stage;
    struct watch *next_stage;
    struct watch *timeout;
    struct watch *report_due;
    struct watch *step;
    bool hurried;
    bool interrupted;
    bool has_room;
    bool finishing;
    struct rankset told; /* ranks whose failure has been reported */
    uint32_t failures;   /* that a report has been planned for */
    bool reported;
    bool finished;
    struct rankset littered; /* hosts where leftovers were killed */
    uint32_t leftovers;
    struct words messages;
};

static void say(void *owner, const char *text)
{
    struct head *head = owner;
    words_add(&head->messages, text);
    head->ops->message(head->client, text);
}

/* Takes over the text. */
static void say_made(struct head *head, char *text)
{
    say(head, text);
    free(text);
}

static void send_signal(struct head *head, int number, bool stopping)
{
    jobs_signal(head->jobs, EVERY_JOB,
                (struct signal_order){number, stopping, head->interrupted || !stopping, {0}});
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
    tree_cancel(head->tree, false);
}

static void stop_after_failure(struct head *head)
{
    stop_ranks(head, SIGTERM, MIN(head->settings->grace_ms, FAILURE_GRACE_MS));
}

/* Hosts that are still there so long after SIGKILL have an unkillable rank or a dead link. */
static void give_up(struct head *head)
{
    if (tree_is_childless(head->tree))
        return;
    if (head->finishing && !(head->hurried && head->has_room)) {
        timer_start(head->next_stage, HURRIED_GIVE_UP_MS);
        return;
    }
    struct rankset stuck = {0};
    for (uint32_t rank = 0; rank < head->verdict.size; rank++) {
        if (!head->verdict.ranks[rank].gone)
            rankset_add(&stuck, rank);
    }
    char *who =
        stuck.range_count ? report_name_ranks(&head->jobs->roster, &stuck) : xstrdup("some hosts");
    say_made(head, xasprintf("no word of %s since SIGKILL; not waiting any longer", who));
    free(who);
    rankset_clear(&stuck);
    verdict_stop(&head->verdict, STATUS_OUR_ERROR);
    tree_cancel(head->tree, true);
}

static void on_next_stage(void *owner)
{
    struct head *head = owner;
    if (head->stage == STAGE_DOOMED)
        stop_after_failure(head);
    else if (head->stage == STAGE_SIGNALLED)
        kill_ranks(head);
    else
        give_up(head);
}

static void report(void *owner)
{
    struct head *head = owner;
    struct words lines = {0};
    /* While the job is being stopped, the report waits until it can be whole. */
    if (!head->reported && (head->finishing || head->verdict.reaction == REACT_NOT))
        report_failures(&head->jobs->roster, &head->verdict, &head->told, &lines);
    head->reported = head->finishing;
    for (size_t i = 0; i < lines.count; i++)
        say(head, lines.items[i]);
    words_clear(&lines);
}

static void report_leftovers(struct head *head)
{
    if (!head->leftovers || head->verdict.status != 0 || head->stage != STAGE_RUNNING)
        return;
    const uint32_t more = rankset_count(&head->littered) - 1;
    char *others = more ? xasprintf(" and %u more host%s", more, more > 1 ? "s" : "") : xstrdup("");
    say_made(head, xasprintf("killed %u process%s that the job left running on %s%s; "
                             "--keep-daemons spares them",
                             head->leftovers, head->leftovers > 1 ? "es" : "",
                             tree_host_name(head->tree, head->littered.ranges[0].first), others));
    free(others);
}

static void report_timing(const struct head *head)
{
    struct words lines = {0};
    if (head->timing)
        timing_report(head->timing, &lines);
    for (size_t i = 0; i < lines.count; i++)
        head->ops->message(head->client, lines.items[i]);
    words_clear(&lines);
}

static void begin_finishing(struct head *head)
{
    head->finishing = true;
    watch_stop(head->timeout);
    if (head->stage == STAGE_DOOMED)
        watch_stop(head->next_stage);
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, head->settings->keep_daemons && head->verdict.status == 0);
    /* A wrapper script may die of the signal at once, while its program is still saving state. */
    pack_u32(body, head->stage == STAGE_SIGNALLED);
    tree_send(head->tree, FRAME_FINISH, EVERY_JOB, TO_ALL, body);
    tree_cancel(head->tree, false);
    timer_start(head->report_due, REPORT_MS);
}

/* Acts on what the frames of one turn of the loop have brought. */
static void on_step(void *owner)
{
    struct head *head = owner;
    const bool all_gone = head->verdict.gone_count == head->verdict.size;
    if (head->verdict.reaction == REACT_NOW) {
        stop_after_failure(head);
    } else if (head->verdict.reaction == REACT_SOON && head->stage == STAGE_RUNNING && !all_gone) {
        head->stage = STAGE_DOOMED;
        timer_start(head->next_stage, LAST_WORDS_MS);
    }
    if (head->failures < head->verdict.failure_count && !watch_is_pending(head->report_due))
        timer_start(head->report_due, REPORT_MS);
    head->failures = head->verdict.failure_count;
    if (all_gone && !head->finishing)
        begin_finishing(head);
    if (head->finishing && !head->finished && tree_is_childless(head->tree) &&
        tree_has_room(head->tree)) {
        head->finished = true;
        report(head);
        report_leftovers(head);
        report_timing(head);
        head->ops->finished(head->client);
    }
}

static void schedule_step(void *owner)
{
    watch_trigger(((struct head *)owner)->step);
}

void head_fail(struct head *head, int status, const char *text)
{
    if (text)
        say(head, text);
    verdict_stop(&head->verdict, status);
    schedule_step(head);
}

static void on_lost(struct head *head, struct reader *in)
{
    struct host_range hosts = {.first = unpack_u32(in)};
    hosts.count = unpack_u32(in);
    const char *why = unpack_string(in);
    if (!jobs_lose_hosts(head->jobs, hosts, why) && *why)
        head_fail(head, STATUS_OUR_ERROR, why);
}

static void on_output(const struct head *head, uint32_t id, struct reader *in)
{
    const struct job *job = roster_job_of(&head->jobs->roster, id);
    const uint32_t rank = unpack_below(in, job ? job->layout.size : 1);
    const enum stream_kind kind = unpack_below(in, STREAM_KINDS);
    if (job)
        head->ops->output(head->client, job, rank, kind, in->rest);
}

static void on_fault(struct head *head, uint32_t id, const char *text)
{
    if (head->jobs && jobs_absorb_fault(head->jobs, id, text))
        return;
    /* Many hosts may find the same fault, and stopping the job causes faults of its own. But
     * output that was lost on the way to a file must not pass for success. */
    if (head->verdict.reaction != REACT_NOW || head->verdict.status == 0)
        head_fail(head, STATUS_OUR_ERROR, text);
}

/* It may have been a rank's only word of its end, so there is no waiting for that. */
static void on_garbled(struct head *head)
{
    head_fail(head, STATUS_OUR_ERROR, "a daemon sent a message that cannot be read");
    tree_cancel(head->tree, true);
}

static void on_frame(void *owner, const struct frame *frame)
{
    struct head *head = owner;
    struct reader in = {.rest = frame->body};
    if (head->timing)
        timing_note_frame(head->timing, frame);
    switch (frame->type) {
    case FRAME_OUTPUT:
        on_output(head, frame->job, &in);
        return;
    case FRAME_NOTE:
        head->ops->message(head->client, unpack_string(&in));
        return;
    case FRAME_CALL:
        services_serve(head->jobs, &in);
        break;
    case FRAME_WANT_INPUT:
        if (input_answered(&head->input, unpack_u32(&in)) && !head->finishing)
            head->ops->want_input(head->client);
        break;
    case FRAME_SURVEY:
        if (head->survey && survey_add_answer(head->survey, &head->job->layout, &in))
            verdict_stop(&head->verdict, 0);
        break;
    case FRAME_LEFTOVERS:
        rankset_add(&head->littered, unpack_below(&in, tree_hosts(head->tree).count));
        head->leftovers += unpack_u32(&in);
        break;
    case FRAME_LOST:
        on_lost(head, &in);
        break;
    case FRAME_FAULT:
        on_fault(head, frame->job, unpack_string(&in));
        break;
    default:
        if (!jobs_deliver(head->jobs, frame))
            on_garbled(head);
    }
    schedule_step(head);
}

/* The user, or the time limit that the user set, ends the job. Takes over `cause`. */
static void stop_on_request(struct head *head, int number, int status, char *cause)
{
    const uint32_t running = head->verdict.size - head->verdict.gone_count;
    say_made(head, running
                       ? xasprintf("%s; stopping %u rank%s", cause, running, running > 1 ? "s" : "")
                       : xstrdup(cause));
    free(cause);
    head->hurried = true;
    head->ops->hurry(head->client, head->settings->grace_ms);
    verdict_stop(&head->verdict, status);
    if (head->stage == STAGE_KILLED)
        kill_ranks(head);
    stop_ranks(head, number, head->settings->grace_ms);
}

static void on_timeout(void *owner)
{
    struct head *head = owner;
    stop_on_request(
        head, SIGTERM, STATUS_TIMED_OUT,
        xasprintf("timed out after %.10g s", (double)head->settings->timeout_ms / 1000));
}

void head_signal(struct head *head, int number)
{
    const bool ends =
        number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGALRM;
    if (number == SIGQUIT) {
        for (size_t i = 0; i < head->jobs->live_count; i++)
            census_take(head->jobs->live[i]->census, true);
    } else if (!ends) {
        send_signal(head, number, false);
    } else if (!head->interrupted) {
        head->interrupted = true;
        stop_on_request(head, number == SIGALRM ? SIGTERM : number, STATUS_SIGNAL_BASE + number,
                        xasprintf("interrupted by %s", signal_name(number)));
    } else if (number == SIGINT && head->stage != STAGE_KILLED) {
        kill_ranks(head);
    }
    if (number == SIGSTOP || number == SIGCONT)
        tree_suspend(head->tree, number == SIGSTOP);
}

static void describe_plan(const struct head *head)
{
    const struct layout *layout = &head->job->layout;
    struct rankset *ranks = xcalloc(layout->nodes.count, sizeof *ranks);
    for (uint32_t rank = 0; rank < layout->size; rank++)
        rankset_add(&ranks[layout_node_of(layout, rank)], rank);
    for (size_t node = 0; node < layout->nodes.count; node++) {
        const bool local = head->plan->first_is_local && head->job->hosts[node] == 0;
        char *who = report_name_ranks(&head->jobs->roster, &ranks[node]);
        char *text = xasprintf("starting %s%s", who, local ? ", which is this host" : "");
        head->ops->message(head->client, text);
        free(text);
        free(who);
        rankset_clear(&ranks[node]);
    }
    free(ranks);
}

struct head *head_create(struct event_base *loop, const struct plan *plan, struct survey *survey,
                         const struct head_client *ops, void *client, struct error *error)
{
    static const struct tree_ops tree_ops = {.deliver = on_frame, .progressed = schedule_step};
    const struct job *job = &plan->job;
    const struct settings *settings = &job->request.settings;
    /* Now, so that a long job does not end by finding that it cannot be written. */
    const bool reports = settings->report && !survey;
    const int report_fd = reports ? outfile_open(settings->report, error) : -1;
    if (reports && report_fd < 0) {
        error_prefix(error, "--report: ");
        return NULL;
    }
    struct head *head = xmalloc(sizeof *head);
    *head = (struct head){
        .plan = plan,
        .job = job,
        .settings = settings,
        .ops = ops,
        .client = client,
        .survey = survey,
        .report_file = reports ? xchecked(fdopen(report_fd, "w")) : NULL,
        .next_stage = timer_new(loop, on_next_stage, head),
        .timeout = timer_new(loop, on_timeout, head),
        .report_due = timer_new(loop, report, head),
        .step = timer_new(loop, on_step, head),
        .timing = settings->timing && !survey ? timing_create(job) : NULL,
        .has_room = true,
    };
    verdict_init(&head->verdict, job->layout.size, settings);
    head->tree =
        tree_create_root(loop, settings, &plan->logins, plan->first_is_local, &tree_ops, head);
    if (head->timing)
        timing_note_agents(head->timing);
    head->jobs = jobs_create(loop, head->tree, plan, &head->verdict, say, head);
    input_init(&head->input, head->tree, job);
    for (size_t i = 0; i < plan->notes.count; i++)
        say(head, plan->notes.items[i]);
    if (settings->verbose)
        describe_plan(head);
    if (settings->timeout_ms)
        timer_start(head->timeout, settings->timeout_ms);
    return head;
}

void head_destroy(struct head *head)
{
    if (!head)
        return;
    tree_destroy(head->tree);
    jobs_destroy(head->jobs);
    timing_destroy(head->timing);
    verdict_clear(&head->verdict);
    watch_destroy(head->next_stage);
    watch_destroy(head->timeout);
    watch_destroy(head->report_due);
    watch_destroy(head->step);
    rankset_clear(&head->littered);
    rankset_clear(&head->told);
    words_clear(&head->messages);
    free(head);
}

bool head_is_flushed(const struct head *head)
{
    return tree_is_flushed(head->tree);
}

void head_input(struct head *head, struct span piece)
{
    input_send(&head->input, piece);
}

void head_set_room(struct head *head, bool room)
{
    head->has_room = room;
    tree_set_room(head->tree, room);
}

void head_reap(struct head *head)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        tree_reaped(head->tree, pid, status);
}

int head_conclude(struct head *head, int *status, struct error *error)
{
    *status = head->verdict.status;
    if (!head->report_file)
        return 0;
    report_write_json(head->report_file, &head->jobs->roster, &head->verdict, &head->messages);
    const bool failed = ferror(head->report_file);
    if (fclose(head->report_file) == 0 && !failed)
        return 0;
    *status = *status ? *status : STATUS_OUR_ERROR;
    return FAIL_ERRNO(error, "--report: cannot write %s", head->settings->report);
}
