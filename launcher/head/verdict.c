#include "launcher/head/verdict.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Enough for the groups that a report shows, and it keeps looking for an equal note cheap. */
enum {
    MOST_NOTES = 256
};

void verdict_init(struct verdict *verdict, uint32_t size, const struct exit_policy *policy)
{
    *verdict = (struct verdict){.policy = policy};
    verdict_grow(verdict, size);
}

static void run_clear(const struct record_run *run)
{
    ARRAY_FOREACH (struct rank_record, record, run->records, run->count) {
        if (record->death)
            record_clear(rank_death_visit, record->death);
        free(record->death);
    }
    free(run->records);
}

void verdict_clear(struct verdict *verdict)
{
    ARRAY_FOREACH (const struct record_run, run, verdict->runs, verdict->run_count)
        run_clear(run);
    free(verdict->runs);
    words_clear(&verdict->notes);
}

void verdict_grow(struct verdict *verdict, uint32_t more)
{
    APPEND(verdict->runs, verdict->run_count,
           (struct record_run){verdict->size, more, xcalloc(more, sizeof(struct rank_record))});
    verdict->size += more;
}

/* The place of the first run that does not end before the rank. */
static size_t find_run(const struct verdict *verdict, uint32_t rank)
{
    size_t low = 0;
    for (size_t high = verdict->run_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (verdict->runs[middle].first + verdict->runs[middle].count <= rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Of a rank that is not forgotten. */
static struct rank_record *record_of(const struct verdict *verdict, uint32_t rank)
{
    const struct record_run *run = &verdict->runs[find_run(verdict, rank)];
    return &run->records[rank - run->first];
}

uint32_t verdict_next(const struct verdict *verdict, uint32_t rank)
{
    const size_t place = find_run(verdict, rank);
    return place < verdict->run_count ? MAX(rank, verdict->runs[place].first) : verdict->size;
}

const struct rank_record *verdict_record(const struct verdict *verdict, uint32_t rank)
{
    static const struct rank_record forgotten = {.fate = FATE_SUCCEEDED, .gone = true};
    return verdict_next(verdict, rank) == rank ? record_of(verdict, rank) : &forgotten;
}

uint32_t verdict_rank_of(const struct verdict *verdict, const struct rank_record *record)
{
    const struct record_run *run = verdict->runs;
    while ((uintptr_t)record - (uintptr_t)run->records >= run->count * sizeof *record)
        run++;
    return run->first + (uint32_t)(record - run->records);
}

bool verdict_forget(struct verdict *verdict, uint32_t first)
{
    const size_t place = find_run(verdict, first);
    struct record_run *run = &verdict->runs[place];
    /* The report counts the ranks that are stopped from now on. */
    if (verdict->reaction != REACT_NOT)
        return false;
    ARRAY_FOREACH (const struct rank_record, record, run->records, run->count) {
        if (record->fate != FATE_SUCCEEDED && record->fate != FATE_STOPPED)
            return false;
    }
    run_clear(run);
    memmove(run, run + 1, (--verdict->run_count - place) * sizeof *run);
    return true;
}

static const char *share_note(struct verdict *verdict, const char *note)
{
    struct words *notes = &verdict->notes;
    if (!note || !*note)
        return NULL;
    for (size_t i = 0; i < notes->count; i++) {
        if (strcmp(notes->items[i], note) == 0)
            return notes->items[i];
    }
    if (notes->count == MOST_NOTES)
        return NULL;
    words_add(notes, note);
    return notes->items[notes->count - 1];
}

bool verdict_is_failure(const struct rank_record *record)
{
    return record->fate >= FATE_FAILED && !(record->fate == FATE_ENDED && record->code == 0);
}

bool verdict_same_fate(const struct rank_record *one, const struct rank_record *other)
{
    return one->fate == other->fate && one->code == other->code && one->note == other->note &&
           (one->fate != FATE_LEFT_EARLY || one->never_initialized == other->never_initialized);
}

static bool exited_with_zero(const struct rank_record *record)
{
    return record->fate == FATE_UNFINALIZED || record->fate == FATE_LEFT_EARLY;
}

static int status_for(const struct rank_record *record)
{
    if (record->fate == FATE_KILLED)
        return STATUS_SIGNAL_BASE + record->code;
    /* Only the low byte of a code reaches the shell, and a failure must not look like success. */
    const int low_byte = record->code & 0xff;
    return low_byte == 0 && (record->code != 0 || exited_with_zero(record)) ? 1 : low_byte;
}

static void react(struct verdict *verdict, enum reaction reaction, const struct rank_record *cause)
{
    if (verdict->reaction == REACT_NOT)
        verdict->trigger = cause;
    if (reaction > verdict->reaction)
        verdict->reaction = reaction;
}

/* Gives a rank a failure as its fate. */
static void blame(struct verdict *verdict, struct rank_record *record, enum fate fate, int code,
                  const char *note)
{
    record->fate = fate;
    record->code = code;
    record->note = share_note(verdict, note);
    verdict->failure_count++;
    /* Once we are stopping the job, a rank may fail just because its peers have gone. Unless it
     * shares the first failure, that is our doing. */
    if (verdict->reaction == REACT_NOW) {
        if (!verdict->culprit || !verdict_same_fate(record, verdict->culprit))
            record->fate = FATE_STOPPED;
        return;
    }
    /* Ranks often bail out together, and only one of them with the status that says why. */
    const bool says_more = verdict->reaction == REACT_SOON && fate == FATE_FAILED &&
                           verdict->culprit && exited_with_zero(verdict->culprit);
    if (!verdict->culprit || says_more) {
        verdict->culprit = record;
        verdict->status = status_for(record);
    }
}

static enum fate fate_of(const struct rank_exit *exit)
{
    if (exit->stopped || exit->end == END_UNSTARTED)
        return FATE_STOPPED;
    if (exit->end != END_EXITED)
        return exit->end == END_KILLED ? FATE_KILLED : FATE_UNRUNNABLE;
    if (exit->code != 0)
        return FATE_FAILED;
    return exit->initialized ? FATE_UNFINALIZED : FATE_SUCCEEDED;
}

/* A wrapper that fails by itself after its program's death most likely passes on the cause. */
static void take_wrappers_status(struct verdict *verdict, struct rank_record *record,
                                 const struct rank_exit *exit)
{
    const enum fate fate = fate_of(exit);
    if (fate != FATE_FAILED && fate != FATE_KILLED)
        return;
    if (verdict->culprit == record && verdict->status == status_for(record))
        verdict->status = record->status;
    record->fate = fate;
    record->code = exit->code;
    record->note = NULL;
    record->lived_on = false;
}

void verdict_note_death(struct verdict *verdict, uint32_t rank, const struct rank_death *death)
{
    struct rank_record *record = record_of(verdict, rank);
    if (record->death)
        return;
    record->death = xcalloc(1, sizeof *record->death);
    record_copy(rank_death_visit, record->death, death);
}

void verdict_exit(struct verdict *verdict, const struct rank_exit *exit)
{
    struct rank_record *record = record_of(verdict, exit->rank);
    if (record->gone)
        return;
    verdict->gone_count++;
    record->gone = true;
    record->started = exit->end == END_EXITED || exit->end == END_KILLED;
    record->waiting = exit->waiting;
    record->never_initialized = exit->inits == 0;
    record->inits = exit->inits;
    record->status = exit->end == END_KILLED ? STATUS_SIGNAL_BASE + exit->code : exit->code;
    record->cpu_microseconds = exit->cpu_microseconds;
    record->peak_kib = exit->peak_kib;
    record->pid = exit->pid;
    if (record->lived_on && record->fate == FATE_UNFINALIZED)
        take_wrappers_status(verdict, record, exit);
    if (record->fate != FATE_RUNNING)
        return;
    const struct exit_policy *policy = verdict->policy;
    const bool excused = policy->allow_unfinalized && fate_of(exit) == FATE_UNFINALIZED;
    const enum fate fate = excused ? FATE_SUCCEEDED : fate_of(exit);
    if (policy->first_exit_ends)
        react(verdict, REACT_SOON, record);
    if (fate < FATE_FAILED) {
        record->fate = fate;
        return;
    }
    blame(verdict, record, fate, exit->code, exit->note);
    const bool finalized = exit->inits > 0 && !exit->initialized;
    const bool may_leave = exit->inits == 0 || policy->allow_unfinalized;
    const bool tolerated =
        policy->keep_going || (policy->run_on && fate == FATE_FAILED && may_leave);
    if (!finalized && !tolerated)
        react(verdict, fate == FATE_KILLED ? REACT_NOW : REACT_SOON, record);
}

void verdict_abort(struct verdict *verdict, uint32_t rank, int code, bool quiet, const char *reason)
{
    struct rank_record *record = record_of(verdict, rank);
    /* It may come from a child of a rank that has exited. */
    if (record->fate < FATE_STOPPED)
        blame(verdict, record, quiet ? FATE_ENDED : FATE_ABORTED, code, reason);
    react(verdict, REACT_NOW, record);
}

void verdict_program_failed(struct verdict *verdict, uint32_t rank, enum fate fate,
                            const char *note)
{
    struct rank_record *record = record_of(verdict, rank);
    if (fate == FATE_UNFINALIZED && verdict->policy->allow_unfinalized)
        return;
    if (record->fate < FATE_STOPPED) {
        record->lived_on = true;
        blame(verdict, record, fate, fate == FATE_FAILED, note);
    }
    if (fate != FATE_UNFINALIZED)
        react(verdict, REACT_NOW, record);
    else if (!verdict->policy->keep_going)
        react(verdict, REACT_SOON, record);
}

void verdict_stranded(struct verdict *verdict, uint32_t rank)
{
    struct rank_record *record = record_of(verdict, rank);
    if (verdict->reaction == REACT_NOW)
        return;
    record->awaited = true;
    if (record->fate == FATE_SUCCEEDED)
        blame(verdict, record, FATE_LEFT_EARLY, 0, NULL);
    react(verdict, REACT_SOON, record);
}

void verdict_stop(struct verdict *verdict, int status)
{
    if (verdict->status == 0)
        verdict->status = status;
    react(verdict, REACT_NOW, NULL);
}

void verdict_excuse_signal(struct verdict *verdict, int number)
{
    const int status = STATUS_SIGNAL_BASE + number;
    if (!verdict->culprit || verdict->status != status)
        return;
    VERDICT_FOREACH (rank, verdict) {
        const struct rank_record *record = record_of(verdict, rank);
        if (verdict_is_failure(record) && (record->fate > FATE_KILLED || record->status != status))
            return;
    }
    VERDICT_FOREACH (rank, verdict) {
        if (verdict_is_failure(record_of(verdict, rank)))
            record_of(verdict, rank)->fate = FATE_STOPPED;
    }
    verdict->culprit = verdict->trigger = NULL;
}

void verdict_give_up_on(struct verdict *verdict, uint32_t rank, enum fate fate)
{
    struct rank_record *record = record_of(verdict, rank);
    verdict->gone_count += !record->gone;
    record->gone = true;
    if (record->fate == FATE_RUNNING)
        record->fate = fate;
}
