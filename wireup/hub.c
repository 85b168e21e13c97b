#include "wireup/hub.h"

#include <stdlib.h>
#include <string.h>

#include "util/blob.h"
#include "wireup/exchange.h"

/* An open collective, or with no key, a call. */
struct wait {
    struct blob *key;
    struct rankset members;
    bool tolerant;
    bool stranded;
    uint32_t call;
    result_fn *done;
    void *context;
    struct wait *next;
};

struct hub *hub_create(struct event_base *loop, uint32_t host, const char *directory,
                       const struct hub_ops *ops, void *owner)
{
    struct hub *hub = xmalloc(sizeof *hub);
    *hub = (struct hub){
        .loop = loop, .host = host, .directory = directory, .ops = ops, .owner = owner};
    return hub;
}

/* With no result, in silence. `done` may add and end other waits. */
static void end_wait(struct wait **place, const struct result *result)
{
    struct wait *wait = *place;
    *place = wait->next;
    if (result)
        wait->done(wait->context, result);
    blob_release(wait->key);
    rankset_clear(&wait->members);
    free(wait);
}

void hub_destroy(struct hub *hub)
{
    if (!hub)
        return;
    if (hub->observer)
        hub->observer->closing();
    while (hub->waits)
        end_wait(&hub->waits, NULL);
    rankset_clear(&hub->departed);
    free(hub->jobs);
    free(hub);
}

const struct exchange_job *hub_job_of(const struct hub *hub, uint32_t process)
{
    for (size_t i = 0; i < hub->job_count; i++) {
        if (process - hub->jobs[i]->id < hub->jobs[i]->layout->size)
            return hub->jobs[i];
    }
    return NULL;
}

/* Sees to it that nobody waits for a process that is gone. */
static void check_collectives(struct hub *hub)
{
    uint32_t deserter;
    for (struct wait **place = &hub->waits, *wait; (wait = *place);) {
        const bool doomed = rankset_meet(&wait->members, &hub->departed, &deserter);
        if (doomed && (wait->tolerant || !hub_job_of(hub, deserter))) {
            end_wait(place, &(struct result){.outcome = OUTCOME_DESERTED});
            place = &hub->waits;
            continue;
        }
        if (doomed && !wait->stranded)
            hub->ops->stranded(hub->owner, deserter);
        wait->stranded = doomed;
        place = &wait->next;
    }
}

static struct wait **find_collective(struct hub *hub, struct span key)
{
    struct wait **place = &hub->waits;
    while (*place && !((*place)->key && blob_equals((*place)->key, key)))
        place = &(*place)->next;
    return place;
}

void hub_enter(struct hub *hub, const struct share *share, result_fn *done, void *context)
{
    struct evbuffer *key = evbuffer_new();
    rankset_pack(share->members, key);
    pack_u32(key, share->kind);
    pack_string(key, share->tag);
    struct wait **place = find_collective(hub, span_of(key));
    if (!*place) {
        *place = xmalloc(sizeof **place);
        **place = (struct wait){.key = blob_copy(span_of(key)),
                                .tolerant = share->tolerant,
                                .done = done,
                                .context = context};
        rankset_add_set(&(*place)->members, share->members);
    }
    if (rankset_meet(share->members, &hub->departed, &(uint32_t){0}))
        check_collectives(hub);
    else
        hub->ops->contribute(hub->owner, span_of(key), share);
    evbuffer_free(key);
}

void hub_complete(struct hub *hub, struct span key, const struct result *result)
{
    struct wait **place = find_collective(hub, key);
    if (!*place)
        return;
    for (size_t i = 0; i < hub->job_count; i++) {
        if (hub->jobs[i]->exchange)
            exchange_release(hub->jobs[i]->exchange, &(*place)->members);
    }
    end_wait(place, result);
}

void hub_call(struct hub *hub, enum service service, uint32_t process, struct evbuffer *body,
              result_fn *done, void *context)
{
    struct wait *wait = xmalloc(sizeof *wait);
    *wait =
        (struct wait){.call = ++hub->calls, .done = done, .context = context, .next = hub->waits};
    hub->waits = wait;
    hub->ops->call(hub->owner, wait->call, service, process, span_of(body));
    evbuffer_free(body);
}

void hub_answer(struct hub *hub, uint32_t call, const struct result *result)
{
    struct wait **place = &hub->waits;
    while (*place && ((*place)->key || (*place)->call != call))
        place = &(*place)->next;
    if (*place)
        end_wait(place, result);
}

void hub_forget(struct hub *hub, const void *context)
{
    for (struct wait **place = &hub->waits; *place;) {
        if (!(*place)->key && (*place)->context == context)
            end_wait(place, NULL);
        else
            place = &(*place)->next;
    }
}

void hub_add_job(struct hub *hub, struct exchange_job *job)
{
    APPEND(hub->jobs, hub->job_count, job);
    if (hub->observer)
        hub->observer->job_added(job);
}

void hub_remove_job(struct hub *hub, const struct exchange_job *job)
{
    size_t kept = 0;
    for (size_t i = 0; i < hub->job_count; i++) {
        if (hub->jobs[i] != job)
            hub->jobs[kept++] = hub->jobs[i];
    }
    hub->job_count = kept;
    rankset_add_range(&hub->departed, job->id, job->id + job->layout->size);
    check_collectives(hub);
    if (hub->observer)
        hub->observer->job_removed(job);
}

void hub_note_departed(struct hub *hub, uint32_t job, const struct rankset *ranks)
{
    for (size_t i = 0; i < ranks->range_count; i++)
        rankset_add_range(&hub->departed, job + ranks->ranges[i].first, job + ranks->ranges[i].end);
    check_collectives(hub);
}
