#include "launcher/head/verdict.h"

#include <stdlib.h>
#include <string.h>

#include "util/error.h"

/* Enough for the groups that a report shows, and it keeps looking for an equal note cheap. */
enum {
    MOST_NOTES = 256
};

void verdict_init(struct verdict *verdict, uint32_t size, const struct settings *settings)
{
    *verdict = (struct verdict){
        .size = size,
        .settings = settings,
        .ranks = xcalloc(size, sizeof *verdict->ranks),
    };
}

void verdict_clear(struct verdict *verdict)
{
    free(verdict->ranks);
    words_clear(&verdict->notes);
}

void verdict_grow(struct verdict *verdict, uint32_t more)
{
    const ptrdiff_t culprit = verdict->culprit ? verdict->culprit - verdict->ranks : -1;
    const ptrdiff_t trigger = verdict->trigger ? verdict->trigger - verdict->ranks : -1;
    verdict->ranks = xrealloc(verdict->ranks, (verdict->size + more) * sizeof *verdict->ranks);
    memset(verdict->ranks + verdict->size, 0, more * sizeof *verdict->ranks);
    verdict->size += more;
    verdict->culprit = culprit < 0 ? NULL : &verdict->ranks[culprit];
    verdict->trigger = trigger < 0 ? NULL : &verdict->ranks[trigger];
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
           (one->fate != FATE_DESERTED || one->never_initialized == other->never_initialized);
}

static bool exited_with_zero(const struct rank_record *record)
{
    return record->fate == FATE_UNFINALIZED || record->fate == FATE_DESERTED;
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

void verdict_exit(struct verdict *verdict, const struct rank_exit *exit)
{
    struct rank_record *record = &verdict->ranks[exit->rank];
    if (record->gone)
        return;
    verdict->gone_count++;
    record->gone = true;
    record->started = exit->end == END_EXITED || exit->end == END_KILLED;
    record->waiting = exit->waiting;
    record->never_initialized = exit->inits == 0;
    record->status = exit->end == END_KILLED ? STATUS_SIGNAL_BASE + exit->code : exit->code;
    record->cpu_microseconds = exit->cpu_microseconds;
    record->peak_kib = exit->peak_kib;
    if (record->fate != FATE_RUNNING)
        return;
    const struct settings *settings = verdict->settings;
    const enum fate fate = fate_of(exit);
    if (settings->first_exit_ends)
        react(verdict, REACT_SOON, record);
    if (fate < FATE_FAILED) {
        record->fate = fate;
        return;
    }
    blame(verdict, record, fate, exit->code, exit->note);
    const bool finalized = exit->inits > 0 && !exit->initialized;
    const bool tolerated =
        settings->keep_going || (settings->run_on && fate == FATE_FAILED && exit->inits == 0);
    if (!finalized && !tolerated)
        react(verdict, fate == FATE_KILLED ? REACT_NOW : REACT_SOON, record);
}

void verdict_abort(struct verdict *verdict, uint32_t rank, int code, bool quiet, const char *reason)
{
    struct rank_record *record = &verdict->ranks[rank];
    /* It may come from a child of a rank that has exited. */
    if (record->fate < FATE_STOPPED)
        blame(verdict, record, quiet ? FATE_ENDED : FATE_ABORTED, code, reason);
    react(verdict, REACT_NOW, record);
}

void verdict_stranded(struct verdict *verdict, uint32_t rank)
{
    struct rank_record *record = &verdict->ranks[rank];
    if (verdict->reaction == REACT_NOW)
        return;
    record->awaited = true;
    if (record->fate == FATE_SUCCEEDED)
        blame(verdict, record, FATE_DESERTED, 0, NULL);
    react(verdict, REACT_SOON, record);
}

void verdict_stop(struct verdict *verdict, int status)
{
    if (verdict->status == 0)
        verdict->status = status;
    react(verdict, REACT_NOW, NULL);
}

void verdict_write_off(struct verdict *verdict, uint32_t rank, enum fate fate)
{
    struct rank_record *record = &verdict->ranks[rank];
    verdict->gone_count += !record->gone;
    record->gone = true;
    if (record->fate == FATE_RUNNING)
        record->fate = fate;
}
