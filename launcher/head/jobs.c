#include "launcher/head/jobs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "launcher/head/debugger.h"
#include "launcher/head/departures.h"
#include "launcher/head/report.h"

struct live_job *jobs_find(const struct jobs *jobs, uint32_t id)
{
    for (size_t i = 0; i < jobs->live_count; i++) {
        if (jobs->live[i]->job->id == id)
            return jobs->live[i];
    }
    return NULL;
}

void jobs_signal(const struct jobs *jobs, uint32_t id, struct signal_order order)
{
    struct evbuffer *body = evbuffer_new();
    signal_order_pack(&order, body);
    tree_send(jobs->tree, FRAME_SIGNAL, id, TO_ALL, body);
}

static void broadcast(const struct jobs *jobs, const struct job *job)
{
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, jobs->held && !job->spawn);
    job_pack(job, body);
    tree_send(jobs->tree, FRAME_JOB, job->id, TO_ALL, body);
}

static struct live_job *start(struct jobs *jobs, const struct job *job)
{
    const struct layout *layout = &job->layout;
    roster_add(&jobs->roster, job);
    broadcast(jobs, job);
    struct live_job *live = xmalloc(sizeof *live);
    *live = (struct live_job){
        .job = job,
        .census = census_create(jobs->loop, jobs->tree, &jobs->roster, job, jobs->verdict,
                                jobs->say, jobs->owner),
        .departures = departures_create(jobs->loop, jobs->tree, job),
        .pids = xcalloc(layout->size, sizeof *live->pids),
        .files = xcalloc(job->request.program_count, sizeof *live->files),
        .nodes_starting = layout->nodes.count,
        .ranks_left = layout->size,
    };
    APPEND(jobs->live, jobs->live_count, live);
    while (jobs->host_count < tree_hosts(jobs->tree).count)
        APPEND(jobs->hosts, jobs->host_count, (struct host_use){.proven = !job->spawn});
    const struct rankset all = {&(struct rank_range){0, layout->size}, 1};
    for (size_t i = 0; i < layout->block_count; i++) {
        struct host_use *use = &jobs->hosts[job->hosts[layout->blocks[i].node]];
        const uint32_t ranks = layout_overlap(layout, &layout->blocks[i], &all);
        use->running += ranks;
        use->started += ranks;
    }
    return live;
}

static void live_job_destroy(struct live_job *live)
{
    census_destroy(live->census);
    departures_destroy(live->departures);
    for (size_t i = 0; i < live->job->request.program_count; i++)
        free(live->files[i]);
    free(live->files);
    free(live->pids);
    free(live);
}

/* Of a spawned job that is over, there stays what it takes to name its ranks. */
static void retire_finished(struct jobs *jobs)
{
    size_t kept = 0;
    for (size_t i = 0; i < jobs->live_count; i++) {
        struct live_job *live = jobs->live[i];
        struct job *job = (struct job *)live->job;
        if (live->ranks_left || !job->spawn) {
            jobs->live[kept++] = live;
            continue;
        }
        struct evbuffer *body = evbuffer_new();
        pack_u32(body, (uint32_t)live->status);
        tree_send(jobs->tree, FRAME_RETIRE, job->id, TO_ALL, body);
        gather_retire(jobs->gather, job);
        live_job_destroy(live);
        job_shed(job);
    }
    jobs->live_count = kept;
}

/* `why` is empty if the launch is being stopped, which needs no second message. */
static void refuse(const struct jobs *jobs, struct call call, const char *why)
{
    if (*why && call.process != NOBODY) {
        const struct rankset caller = {&(struct rank_range){call.process, call.process + 1}, 1};
        char *who = report_name_ranks(&jobs->roster, &caller);
        char *text = xasprintf("%s cannot spawn: %s", who, why);
        jobs->say(jobs->owner, text);
        free(text);
        free(who);
    }
    call_answer(jobs->tree, call, (struct result){OUTCOME_REFUSED, 0, {why, strlen(why)}});
}

static void cancel(const struct jobs *jobs, struct live_job *live, const char *why)
{
    if (!live->owes_answer)
        return;
    live->owes_answer = false;
    live->cancelled = true;
    jobs_signal(jobs, live->job->id, (struct signal_order){.number = SIGKILL, .stopping = true});
    refuse(jobs, live->call, why);
}

/* New daemons must know of the jobs that their ranks may meet. The others pass over a repeat. */
static void grow(struct jobs *jobs, const struct plan *plan, const struct job *job)
{
    tree_grow(jobs->tree, &job->request.settings, &plan->logins, plan->first_is_local);
    for (size_t i = 0; i < jobs->live_count; i++) {
        broadcast(jobs, jobs->live[i]->job);
        departures_repeat(jobs->live[i]->departures);
    }
}

void jobs_spawn(struct jobs *jobs, struct call call, const struct spawn_order *order)
{
    const uint32_t process = call.process == NOBODY ? 0 : call.process;
    const struct job *parent = roster_job_of(&jobs->roster, process);
    if (jobs->verdict->reaction != REACT_NOT || !jobs_find(jobs, parent->id) ||
        jobs->verdict->gone_count == jobs->verdict->size) {
        refuse(jobs, call, "");
        return;
    }
    const struct spawn_setting setting = {
        .sources = jobs->sources,
        .parent = parent,
        .rank = process - parent->id,
        .hosts = jobs->hosts,
        .host_count = jobs->host_count,
        .process_count = jobs->verdict->size,
        .spawn_count = (uint32_t)jobs->roster.count - 1,
    };
    struct plan plan;
    struct error error;
    if (plan_spawn(&plan, &setting, order, &error) < 0) {
        refuse(jobs, call, error.text);
    } else {
        struct job *job = xmalloc(sizeof *job);
        *job = plan.job;
        plan.job = (struct job){0};
        job->parent = call.process;
        if (plan.logins.count)
            grow(jobs, &plan, job);
        verdict_grow(jobs->verdict, job->layout.size);
        struct live_job *live = start(jobs, job);
        live->owes_answer = true;
        live->awaited = spawn_order_is_mpi(order);
        live->call = call;
    }
    plan_clear(&plan);
}

static void on_started(struct jobs *jobs, struct live_job *live, struct reader *in)
{
    const struct job *job = live->job;
    jobs->hosts[job->hosts[unpack_below(in, (uint32_t)job->layout.nodes.count)]].proven = true;
    while (in->rest.size) {
        const uint32_t rank = unpack_below(in, job->layout.size);
        live->pids[rank] = (pid_t)unpack_u32(in);
        char **file = &live->files[job_program_of(job, rank) - job->request.programs];
        const char *path = unpack_string(in);
        if (!*file && *path)
            *file = xstrdup(path);
    }
    if (--live->nodes_starting)
        return;
    if (live->owes_answer)
        call_answer(jobs->tree, live->call, (struct result){.number = job->id});
    live->owes_answer = false;
    if (!job->spawn)
        debugger_show(job, live->pids, live->files);
    if (!job->spawn && jobs->held)
        jobs_signal(jobs, EVERY_JOB, (struct signal_order){.number = SIGCONT});
}

/* Call when the verdict has taken the rank as gone. */
static void note_gone(struct jobs *jobs, struct live_job *live, uint32_t rank)
{
    if (!live->status)
        live->status = jobs->verdict->ranks[live->job->id + rank].status;
    jobs->hosts[job_host_of(live->job, rank)].running--;
    names_note_gone(jobs->names, live->job->id + rank, --live->ranks_left == 0);
}

static void on_exit_frame(struct jobs *jobs, struct live_job *live, struct reader *in)
{
    struct rank_exit exit;
    rank_exit_unpack(&exit, live->job->layout.size, in);
    const uint32_t rank = exit.rank;
    if (in->failed || jobs->verdict->ranks[live->job->id + rank].gone)
        return;
    if (exit.end == END_UNRUNNABLE || exit.end == END_UNSTARTED)
        cancel(jobs, live, exit.note);
    exit.stopped |= live->cancelled;
    if (!exit.stopped)
        departures_add(live->departures, &exit);
    exit.rank += live->job->id;
    verdict_exit(jobs->verdict, &exit);
    if (live->awaited && !live->cancelled && exit.inits == 0)
        verdict_stranded(jobs->verdict, exit.rank);
    note_gone(jobs, live, rank);
    retire_finished(jobs);
}

static void on_abort(const struct jobs *jobs, const struct job *job, struct reader *in)
{
    const uint32_t rank = unpack_below(in, job->layout.size);
    const int code = (int)unpack_u32(in);
    const bool quiet = unpack_u32(in);
    verdict_abort(jobs->verdict, job->id + rank, code, quiet, unpack_string(in));
}

bool jobs_deliver(struct jobs *jobs, const struct frame *frame)
{
    struct reader in = {.rest = frame->body};
    struct live_job *live = jobs_find(jobs, frame->job);
    if (frame->type == FRAME_SHARE || frame->type == FRAME_DEADLINE) {
        gather_add_frame(jobs->gather, frame);
    } else if (!live || (live->cancelled && frame->type != FRAME_EXIT)) {
        return true;
    } else if (frame->type == FRAME_EXIT) {
        on_exit_frame(jobs, live, &in);
    } else if (frame->type == FRAME_STARTED) {
        on_started(jobs, live, &in);
    } else if (frame->type == FRAME_ABORT) {
        on_abort(jobs, live->job, &in);
    } else if (frame->type == FRAME_STRANDED) {
        verdict_stranded(jobs->verdict, live->job->id + unpack_below(&in, live->job->layout.size));
    } else if (frame->type == FRAME_STALLED) {
        if (!live->warned && jobs->verdict->reaction == REACT_NOT)
            census_take(live->census, false);
        live->warned = true;
    } else if (frame->type == FRAME_WAITING) {
        census_receive(live->census, &in);
    }
    return !in.failed;
}

static void write_off(struct jobs *jobs, struct live_job *live, const struct layout_block *block,
                      enum fate fate)
{
    const struct job *job = live->job;
    for (uint32_t first = block->first; first < job->layout.size; first += job->layout.period) {
        for (uint32_t rank = first; rank < MIN(first + block->count, job->layout.size); rank++) {
            if (jobs->verdict->ranks[job->id + rank].gone)
                continue;
            verdict_write_off(jobs->verdict, job->id + rank, fate);
            note_gone(jobs, live, rank);
        }
    }
}

bool jobs_lose_hosts(struct jobs *jobs, struct host_range hosts, const char *why)
{
    bool harmless = true;
    for (uint32_t host = hosts.first; host < jobs->host_count && host_range_has(hosts, host);
         host++) {
        harmless &= !jobs->hosts[host].proven;
        jobs->hosts[host].lost = true;
    }
    for (size_t i = 0; i < jobs->live_count; i++) {
        struct live_job *live = jobs->live[i];
        const struct layout *layout = &live->job->layout;
        for (size_t j = 0; j < layout->block_count; j++) {
            if (!host_range_has(hosts, live->job->hosts[layout->blocks[j].node]))
                continue;
            if (harmless)
                cancel(jobs, live, why);
            write_off(jobs, live, &layout->blocks[j], *why && !harmless ? FATE_LOST : FATE_STOPPED);
        }
    }
    retire_finished(jobs);
    return harmless;
}

bool jobs_absorb_fault(struct jobs *jobs, uint32_t id, const char *text)
{
    struct live_job *live = jobs_find(jobs, id);
    if (live)
        cancel(jobs, live, text);
    return live && live->cancelled;
}

struct jobs *jobs_create(struct event_base *loop, struct tree *tree, const struct plan *plan,
                         struct verdict *verdict, census_say_fn *say, void *owner)
{
    struct jobs *jobs = xmalloc(sizeof *jobs);
    *jobs = (struct jobs){
        .loop = loop,
        .tree = tree,
        .verdict = verdict,
        .say = say,
        .owner = owner,
        .sources = plan->sources,
        .gather = gather_create(loop, tree, &jobs->roster),
        .names = names_create(loop, tree, &jobs->roster, verdict),
        .held = debugger_is_waiting(),
    };
    start(jobs, &plan->job);
    return jobs;
}

void jobs_destroy(struct jobs *jobs)
{
    if (!jobs)
        return;
    debugger_clear();
    names_destroy(jobs->names);
    gather_destroy(jobs->gather);
    for (size_t i = 0; i < jobs->live_count; i++)
        live_job_destroy(jobs->live[i]);
    for (size_t i = 1; i < jobs->roster.count; i++) {
        job_clear((struct job *)jobs->roster.jobs[i]);
        free((struct job *)jobs->roster.jobs[i]);
    }
    roster_clear(&jobs->roster);
    free(jobs->live);
    free(jobs->hosts);
    free(jobs);
}
