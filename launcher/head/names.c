#include "launcher/head/names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "util/blob.h"

struct notice {
    struct name name;
    uint32_t within;    /* the job, host or process that can find it */
    struct blob *bytes; /* the name points into these */
    LIST_ENTRY(notice) link;
};

struct waiter {
    struct names *names;
    struct call call;
    struct lookup lookup;
    struct watch *timer;
    LIST_ENTRY(waiter) link;
};

struct names {
    struct event_base *loop;
    struct tree *tree;
    const struct roster *roster;
    const struct verdict *verdict;
    void *by_key;
    LIST_HEAD(, notice) notices;
    size_t mortal_count; /* notices that end with a process or job */
    LIST_HEAD(, waiter) waiters;
};

static int compare_notices(const void *one, const void *other)
{
    const struct notice *left = one;
    const struct notice *right = other;
    if (left->name.scope != right->name.scope)
        return left->name.scope < right->name.scope ? -1 : 1;
    if (left->within != right->within)
        return left->within < right->within ? -1 : 1;
    return strcmp(left->name.key, right->name.key);
}

static uint32_t job_of(const struct names *names, uint32_t process)
{
    const struct job *job = roster_job_of(names->roster, process);
    return job ? job->id : NOBODY;
}

static uint32_t within(const struct names *names, struct call call, enum name_scope scope)
{
    const uint32_t owners[NAME_SCOPES] = {[SCOPE_OF_JOB] = job_of(names, call.process),
                                          [SCOPE_OF_HOST] = call.host,
                                          [SCOPE_OF_PROCESS] = call.process};
    return owners[scope];
}

/* The narrowest that the caller can see. */
static struct notice *find(const struct names *names, struct call call, const char *key)
{
    for (int scope = NAME_SCOPES - 1; scope >= 0; scope--) {
        const struct notice wanted = {.name = {.key = key, .scope = scope},
                                      .within = within(names, call, scope)};
        struct notice *const *found = tfind(&wanted, &names->by_key, compare_notices);
        if (found)
            return *found;
    }
    return NULL;
}

/* False if it is there already. */
static bool add(struct names *names, struct call call, const struct name *name)
{
    struct evbuffer *packed = evbuffer_new();
    name_pack(name, packed);
    struct notice *notice = xmalloc(sizeof *notice);
    *notice = (struct notice){.within = within(names, call, name->scope),
                              .bytes = blob_copy(span_of(packed))};
    evbuffer_free(packed);
    name_unpack(&notice->name, &(struct reader){.rest = blob_span(notice->bytes)});
    notice->name.publisher = call.process;
    if (*(struct notice **)xchecked(tsearch(notice, &names->by_key, compare_notices)) != notice) {
        blob_release(notice->bytes);
        free(notice);
        return false;
    }
    LIST_INSERT_HEAD(&names->notices, notice, link);
    names->mortal_count += name->lifetime >= UNTIL_PROCESS_ENDS;
    return true;
}

static void drop(struct names *names, struct notice *notice)
{
    tdelete(notice, &names->by_key, compare_notices);
    LIST_REMOVE(notice, link);
    names->mortal_count -= notice->name.lifetime >= UNTIL_PROCESS_ENDS;
    blob_release(notice->bytes);
    free(notice);
}

/* Drops the newest ones. */
static void drop_some(struct names *names, size_t count)
{
    for (struct notice *notice = LIST_FIRST(&names->notices), *next; notice && count--;
         notice = next) {
        next = LIST_NEXT(notice, link);
        drop(names, notice);
    }
}

static void waiter_destroy(struct waiter *waiter)
{
    LIST_REMOVE(waiter, link);
    watch_destroy(waiter->timer);
    words_clear(&waiter->lookup.keys);
    free(waiter);
}

static void turn_away(struct waiter *waiter, enum outcome outcome)
{
    call_answer(waiter->names->tree, waiter->call, (struct result){.outcome = outcome});
    waiter_destroy(waiter);
}

static void on_timeout(void *waiter)
{
    turn_away(waiter, OUTCOME_TIMED_OUT);
}

static void try_to_answer(struct waiter *waiter)
{
    struct names *names = waiter->names;
    const struct words *keys = &waiter->lookup.keys;
    uint32_t present = 0;
    for (size_t i = 0; i < keys->count; i++)
        present += find(names, waiter->call, keys->items[i]) != NULL;
    if (present < waiter->lookup.needed && present < keys->count)
        return;
    struct evbuffer *found = evbuffer_new();
    for (size_t i = 0; i < keys->count; i++) {
        struct notice *notice = find(names, waiter->call, keys->items[i]);
        if (notice)
            name_pack(&notice->name, found);
        if (notice && notice->name.lifetime == UNTIL_READ)
            drop(names, notice);
    }
    call_answer(names->tree, waiter->call,
                (struct result){present ? OUTCOME_DONE : OUTCOME_NOT_FOUND, 0, span_of(found)});
    evbuffer_free(found);
    waiter_destroy(waiter);
}

/* Once ranks have left and all the rest are waiting, nobody is going to publish anything. */
static void end_vain_waits(struct names *names)
{
    const struct verdict *verdict = names->verdict;
    struct rankset waiting = {0};
    for (struct waiter *waiter = LIST_FIRST(&names->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        if (waiter->call.process != NOBODY && verdict->ranks[waiter->call.process].gone)
            turn_away(waiter, OUTCOME_NOT_FOUND);
        else if (waiter->call.process != NOBODY && !waiter->lookup.timeout_ms)
            rankset_add(&waiting, waiter->call.process);
    }
    if (verdict->gone_count && verdict->gone_count + rankset_count(&waiting) == verdict->size) {
        for (struct waiter *waiter = LIST_FIRST(&names->waiters), *next; waiter; waiter = next) {
            next = LIST_NEXT(waiter, link);
            turn_away(waiter, OUTCOME_NOT_FOUND);
        }
    }
    rankset_clear(&waiting);
}

void names_publish(struct names *names, struct call call, struct reader *in)
{
    enum outcome outcome = OUTCOME_DONE;
    size_t added = 0;
    for (struct name name; outcome == OUTCOME_DONE && in->rest.size;) {
        name_unpack(&name, in);
        if (!in->failed && add(names, call, &name))
            added++;
        else
            outcome = in->failed ? OUTCOME_REFUSED : OUTCOME_DUPLICATE;
    }
    if (outcome != OUTCOME_DONE)
        drop_some(names, added);
    call_answer(names->tree, call, (struct result){.outcome = outcome});
    for (struct waiter *waiter = LIST_FIRST(&names->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        try_to_answer(waiter);
    }
}

void names_look_up(struct names *names, struct call call, struct reader *in)
{
    struct waiter *waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){
        .names = names, .call = call, .timer = timer_new(names->loop, on_timeout, waiter)};
    lookup_unpack(&waiter->lookup, in);
    if (waiter->lookup.timeout_ms)
        timer_start(waiter->timer, waiter->lookup.timeout_ms);
    LIST_INSERT_HEAD(&names->waiters, waiter, link);
    try_to_answer(waiter);
    end_vain_waits(names);
}

void names_unpublish(struct names *names, struct call call, struct reader *in)
{
    struct words keys = {0};
    unpack_words(in, &keys);
    enum outcome outcome = OUTCOME_DONE;
    for (size_t i = 0; i < keys.count; i++) {
        struct notice *notice = find(names, call, keys.items[i]);
        if (notice)
            drop(names, notice);
        else
            outcome = OUTCOME_NOT_FOUND;
    }
    for (struct notice *notice = LIST_FIRST(&names->notices), *next; notice && !keys.count;
         notice = next) {
        next = LIST_NEXT(notice, link);
        if (notice->name.publisher == call.process)
            drop(names, notice);
    }
    call_answer(names->tree, call, (struct result){.outcome = outcome});
    words_clear(&keys);
}

void names_note_gone(struct names *names, uint32_t process, bool job_is_over)
{
    for (struct notice *notice = LIST_FIRST(&names->notices), *next; notice && names->mortal_count;
         notice = next) {
        const struct name *name = &notice->name;
        next = LIST_NEXT(notice, link);
        if ((name->lifetime == UNTIL_PROCESS_ENDS && name->publisher == process) ||
            (name->lifetime == UNTIL_JOB_ENDS && job_is_over &&
             job_of(names, name->publisher) == job_of(names, process)))
            drop(names, notice);
    }
    end_vain_waits(names);
}

struct names *names_create(struct event_base *loop, struct tree *tree, const struct roster *roster,
                           const struct verdict *verdict)
{
    struct names *names = xmalloc(sizeof *names);
    *names = (struct names){.loop = loop, .tree = tree, .roster = roster, .verdict = verdict};
    return names;
}

void names_destroy(struct names *names)
{
    if (!names)
        return;
    drop_some(names, SIZE_MAX);
    for (struct waiter *waiter = LIST_FIRST(&names->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        waiter_destroy(waiter);
    }
    free(names);
}
