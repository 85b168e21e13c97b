#include "launcher/daemon/job_table_state.h"

#include <stdlib.h>

#include "launcher/daemon/descendants.h"
#include "launcher/daemon/file_receiver.h"
#include "launcher/daemon/filters.h"
#include "launcher/daemon/kill_wait.h"
#include "launcher/daemon/scripts.h"
#include "launcher/overlay/collective.h"

static void on_contribute(void *owner, struct span key, const struct share *share)
{
    collective_contribute(((struct job_table *)owner)->tree, key, share);
}

static void on_stranded(void *owner, uint32_t process)
{
    const struct job_table *table = owner;
    const struct job *job = roster_job_of(tree_roster(table->tree), process);
    if (job)
        tree_send(table->tree, TO_HEAD, MESSAGE(job->id, stranded, process - job->id));
}

static void on_send(void *owner, uint32_t host, struct span data)
{
    tree_send(((struct job_table *)owner)->tree, host == EVERY_HOST ? TO_ALL : host,
              MESSAGE(EVERY_JOB, wireup_data, data));
}

static void on_call(void *owner, uint32_t call, enum service service, uint32_t process,
                    struct span arguments)
{
    tree_send(((struct job_table *)owner)->tree, TO_HEAD,
              MESSAGE(EVERY_JOB, service_call, call, service, process, arguments));
}

/* The jobs share one libpmix, so any job's wire-up will do. */
static void pass_wireup_data(const struct job_table *table)
{
    if (!evbuffer_get_length(table->early_data) || !job_table_has_reached(table, LOCAL_START))
        return;
    const struct table_entry *entry = LIST_FIRST(&table->entries);
    while (entry && !(entry->local && entry->local->wireup))
        entry = LIST_NEXT(entry, link);
    for (struct reader in = {.rest = span_of(table->early_data)}; entry && in.rest.size;)
        wireup_receive(entry->local->wireup, unpack_span(&in));
    evbuffer_drain(table->early_data, evbuffer_get_length(table->early_data));
}

static void entry_destroy(struct table_entry *entry)
{
    LIST_REMOVE(entry, link);
    local_job_destroy(entry->local);
    known_job_clear(&entry->known);
    free(entry);
}

static void on_update(void *owner)
{
    struct job_table *table = owner;
    pass_wireup_data(table);
    LIST_FOREACH_SAFE (entry, &table->entries, link) {
        if (entry->local && entry->local->stage == LOCAL_FILES &&
            file_receiver_is_over(table->files))
            local_job_advance(entry->local);
        if (entry->local && entry->local->stage == LOCAL_PROLOGUE &&
            scripts_run_prologue(table->scripts))
            local_job_advance(entry->local);
        if (!entry->over || (entry->local && !streams_are_drained(entry->local->streams)))
            continue;
        if (entry->local)
            tree_send(table->tree, TO_HEAD, MESSAGE(entry->known.job.id, output_over));
        entry_destroy(entry);
    }
    table->progressed(table->owner);
}

struct job_table *job_table_create(struct tree *tree, const char *directory, watch_fn *progressed,
                                   void *owner)
{
    static const struct wireup_host_ops ops = {on_contribute, on_stranded, on_send, on_call};
    struct event_base *loop = tree_context(tree)->loop;
    struct job_table *table = xmalloc(sizeof *table);
    *table = (struct job_table){
        .tree = tree,
        .host = wireup_host_create(loop, tree_hosts(tree).first, directory, &ops, table),
        .early_data = evbuffer_new(),
        .update = timer_new(loop, on_update, table),
        .progressed = progressed,
        .owner = owner,
    };
    return table;
}

/* The wire-up's host must outlast the local jobs, and the known jobs must outlast it. */
void job_table_destroy(struct job_table *table)
{
    if (!table)
        return;
    LIST_FOREACH_SAFE (entry, &table->entries, link) {
        local_job_destroy(entry->local);
        entry->local = NULL;
    }
    filters_destroy(table->filters);
    file_receiver_destroy(table->files);
    kill_wait_destroy(table->kill_wait);
    kill_wait_destroy(table->epilogue_wait);
    watch_destroy(table->orphan_poll);
    wireup_host_destroy(table->host);
    LIST_FOREACH_SAFE (entry, &table->entries, link)
        entry_destroy(entry);
    evbuffer_free(table->early_data);
    watch_destroy(table->update);
    free(table);
}

static bool add_job(struct job_table *table, struct new_job *added)
{
    struct roster *roster = tree_roster(table->tree);
    const struct job *newest = roster->count ? roster->jobs[roster->count - 1] : NULL;
    if (newest && added->job.id < newest->id + newest->layout.size)
        return false;
    struct table_entry *entry = xcalloc(1, sizeof *entry);
    struct known_job *known = &entry->known;
    known_job_init(known, &added->job, added->held, tree_hosts(table->tree).first);
    LIST_INSERT_HEAD(&table->entries, entry, link);
    roster_add(roster, &known->job);
    if (!known->info.local_size) {
        wireup_host_add_job(table->host, &known->info);
        return true;
    }
    /* The debugger has the head stopped until it lets the ranks go. */
    if (known->held)
        tree_suspend(table->tree, true);
    entry->local =
        local_job_create(table->tree, table->host, known, &table->scripts, table->update);
    if (!table->files)
        table->files =
            file_receiver_create(table->tree, &known->job, table->host->directory, table->update);
    entry->local->files = table->files;
    local_job_advance(entry->local);
    return true;
}

static void end_job(struct job_table *table, struct table_entry *entry, int status)
{
    entry->known.info.status = status;
    entry->over = true;
    roster_remove(tree_roster(table->tree), &entry->known.job);
    collective_drop_job(table->tree, &entry->known.job);
    wireup_host_remove_job(table->host, &entry->known.info);
    if (entry->local) {
        wireup_destroy(entry->local->wireup);
        entry->local->wireup = NULL;
    }
    watch_trigger(table->update);
}

/* The scripts stay if no rank has started, so that the prologue does not run twice. */
static void begin_new_try(struct job_table *table)
{
    if (table->epilogue_done) {
        scripts_destroy(table->scripts);
        table->scripts = NULL;
    }
    LIST_FOREACH_SAFE (entry, &table->entries, link) {
        if (entry->local)
            local_job_deliver(entry->local, MESSAGE(entry->known.job.id, job_over));
        if (!entry->over)
            end_job(table, entry, STATUS_OUR_ERROR);
    }
    LIST_FOREACH_SAFE (entry, &table->entries, link)
        entry_destroy(entry);
    rankset_clear(&table->host->exited);
    evbuffer_drain(table->early_data, evbuffer_get_length(table->early_data));
    evbuffer_drain(table->host->pmix.messages, evbuffer_get_length(table->host->pmix.messages));
    kill_wait_destroy(table->kill_wait);
    table->kill_wait = NULL;
    table->epilogue_done = table->filters_done = table->patient = table->killed = false;
}

static void note_exits(const struct job_table *table, uint32_t job,
                       const struct ranks_exited *exits)
{
    wireup_host_ranks_exited(table->host, job, &exits->ranks);
    RANKSET_FOREACH (rank, &exits->failed) {
        LIST_FOREACH_SAFE (entry, &table->entries, link) {
            if (entry->local && entry->local->wireup)
                wireup_process_failed(entry->local->wireup, job + rank);
        }
    }
}

static bool is_rank_stdin(void *owner, ino_t pipe)
{
    const struct job_table *table = owner;
    LIST_FOREACH_SAFE (entry, &table->entries, link) {
        if (entry->local && streams_is_rank_stdin(entry->local->streams, pipe))
            return true;
    }
    return false;
}

static bool is_held_up(void *owner)
{
    const struct job_table *table = owner;
    LIST_FOREACH_SAFE (entry, &table->entries, link) {
        if (entry->local && streams_are_held_up(entry->local->streams))
            return true;
    }
    return false;
}

static void on_leftovers_killed(void *owner, unsigned count)
{
    tree_send(((struct job_table *)owner)->tree, TO_HEAD,
              MESSAGE(EVERY_JOB, leftovers_killed, count));
}

static void end_filter_wait(void *owner)
{
    struct job_table *table = owner;
    filters_destroy(table->filters);
    table->filters = NULL;
    table->filters_done = true;
    watch_trigger(table->update);
}

bool job_table_await_filters(struct job_table *table, bool spare_leftovers)
{
    static const struct filters_ops ops = {is_rank_stdin, is_held_up, on_leftovers_killed,
                                           end_filter_wait};
    if (job_table_leftovers_may_be_saving(table)) {
        timer_start(table->update, CHILDREN_POLL_MS);
        return false;
    }
    if (!table->filters && !table->filters_done)
        table->filters = filters_await(table->host->loop, spare_leftovers, &ops, table);
    return !table->filters;
}

bool job_table_deliver(struct job_table *table, struct message *message)
{
    struct table_entry *subject = NULL;
    file_receiver_deliver(table->files, message);
    LIST_FOREACH_SAFE (entry, &table->entries, link) {
        const bool named = entry->known.job.id == message->job;
        subject = named ? entry : subject;
        if (entry->local && (named || message->job == EVERY_JOB))
            local_job_deliver(entry->local, message);
    }
    switch (message->type) {
    case MESSAGE_new_job:
        /* When the tree grows, the jobs that are running are sent again, for the new daemons. */
        return subject || add_job(table, &message->new_job);
    case MESSAGE_new_try:
        begin_new_try(table);
        break;
    case MESSAGE_release:
        wireup_host_complete(table->host, message->release.key, &message->release.result);
        break;
    case MESSAGE_call_result:
        wireup_host_answer(table->host, message->call_result.call, &message->call_result.result);
        break;
    case MESSAGE_wireup_data:
        pack_span(table->early_data, message->wireup_data.data);
        pass_wireup_data(table);
        break;
    case MESSAGE_ranks_exited:
        if (subject && !subject->over)
            note_exits(table, message->job, &message->ranks_exited);
        break;
    case MESSAGE_signal_order:
        table->killed |= message->job == EVERY_JOB && message->signal_order.number == SIGKILL;
        if (message->signal_order.hurried)
            end_filter_wait(table);
        break;
    case MESSAGE_finish:
        table->patient = message->finish.patient;
        if (message->finish.status == STATUS_SIGNAL_BASE + SIGTERM)
            table->terminated_ms = process_age_ms();
        if (table->scripts && message->finish.no_epilogue)
            scripts_cancel_epilogue(table->scripts);
        break;
    case MESSAGE_interrupted:
        job_table_note_ending(table);
        break;
    case MESSAGE_job_over:
        if (subject && !subject->over)
            end_job(table, subject, message->job_over.status);
        break;
    default:
        break;
    }
    return true;
}

void job_table_resume_output(struct job_table *table)
{
    LIST_FOREACH_SAFE (entry, &table->entries, link) {
        if (entry->local)
            streams_resume(entry->local->streams);
    }
}

bool job_table_has_reached(const struct job_table *table, enum local_stage stage)
{
    const struct table_entry *entry = LIST_FIRST(&table->entries);
    while (entry && (!entry->local || entry->local->stage >= stage))
        entry = LIST_NEXT(entry, link);
    return !entry;
}

bool job_table_run_epilogue(struct job_table *table, int status, bool spare_leftovers)
{
    table->epilogue_done = !table->scripts || scripts_run_epilogue(table->scripts, status);
    if (table->scripts && table->epilogue_done && !spare_leftovers)
        kill_descendants();
    return table->epilogue_done;
}

struct scripts *job_table_take_scripts(struct job_table *table)
{
    struct scripts *scripts = table ? table->scripts : NULL;
    if (scripts)
        table->scripts = NULL;
    return scripts;
}

void job_table_note_swept(struct job_table *table)
{
    LIST_FOREACH_SAFE (entry, &table->entries, link) {
        if (entry->local) {
            entry->local->swept = true;
            local_job_advance(entry->local);
        }
    }
}
