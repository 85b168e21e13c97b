#include "launcher/pool/queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "launcher/plan/bind.h"

enum {
    /* The first in line may be passed once for each slot of the pool, and at least this often. */
    LEAST_PASSES = 8,
    /* Jobs that are tried in vain in one advance, so that a long line costs no more than a short.
     * One for which binding was tried counts as many. */
    MOST_TRIES = 256,
    BINDING_TRIES = 32,
};

struct queue {
    const struct members *members;
    struct member **by_name;
    uint64_t slots;
    uint64_t used;
    queue_grant_fn *grant;
    void *owner;
    TAILQ_HEAD(, ticket) line;
    uint64_t passes; /* of the first in line */
    bool *wanted;    /* by member: whether the first in line could use it */
};

static int compare_members(const void *one, const void *other)
{
    return strcasecmp((*(struct member *const *)one)->name, (*(struct member *const *)other)->name);
}

struct queue *queue_create(const struct members *members, queue_grant_fn *grant, void *owner)
{
    struct queue *queue = xmalloc(sizeof *queue);
    *queue = (struct queue){
        .members = members,
        .by_name = xcalloc(members->count, sizeof *queue->by_name),
        .grant = grant,
        .owner = owner,
        .wanted = xcalloc(members->count, sizeof *queue->wanted),
    };
    TAILQ_INIT(&queue->line);
    for (size_t i = 0; i < members->count; i++) {
        queue->by_name[i] = &members->all[i];
        queue->slots += members->all[i].slots;
    }
    qsort(queue->by_name, members->count, sizeof *queue->by_name, compare_members);
    return queue;
}

void queue_destroy(struct queue *queue)
{
    if (!queue)
        return;
    free(queue->by_name);
    free(queue->wanted);
    free(queue);
}

static int note_plan(const struct queue *queue, struct ticket *ticket, struct error *error)
{
    const struct layout *layout = &ticket->job.layout;
    const struct rankset world = {&(struct rank_range){0, layout->size}, 1};
    struct stake *stakes = xcalloc(layout->nodes.count, sizeof *stakes);
    ticket->stakes = (struct stakes){stakes, layout->nodes.count};
    for (size_t i = 0; i < layout->block_count; i++)
        stakes[layout->blocks[i].node].ranks += layout_overlap(layout, &layout->blocks[i], &world);
    for (size_t node = 0; node < layout->nodes.count; node++) {
        const struct member *wanted = &(struct member){.name = layout->nodes.items[node]};
        struct member **found =
            bsearch(&wanted, queue->by_name, queue->members->count, sizeof *found, compare_members);
        if (!found)
            return FAIL(error, "%s is not one of its hosts", wanted->name);
        stakes[node].member = *found;
    }
    return 0;
}

static enum freedom freedom_of(const struct queue *queue, const struct job *job)
{
    const struct settings *settings = &job->request.settings;
    struct error checked_before;
    struct mapping mapping;
    enum level ranking;
    mapping_parse(&mapping, settings->map_by, &checked_before);
    ranking_parse(&ranking, settings->rank_by, &checked_before);
    uint64_t slots = 0;
    size_t hosts = 0;
    for (size_t i = 0; i < queue->members->count; i++) {
        const struct member *member = &queue->members->all[i];
        const bool usable = member->state != MEMBER_LOST && !(member->local && settings->no_local);
        slots += usable ? member->slots : 0;
        hosts += usable;
    }
    if (settings->ranks_per_host || settings->host_count || mapping.per_object ||
        mapping.level == LEVEL_HOST || ranking == LEVEL_HOST)
        return job->layout.nodes.count < hosts ? FREEDOM_HOSTS : FREEDOM_NONE;
    return job->layout.size < slots ? FREEDOM_RANKS : FREEDOM_NONE;
}

static int fit(const struct queue *queue, const struct ticket *ticket, bool idle,
               const bool *closed, struct stakes *stakes, struct error *error)
{
    const struct fitting fitting = {queue->members,  &ticket->job, ticket->freedom,
                                    &ticket->stakes, idle,         closed};
    return fit_job(stakes, &fitting, error);
}

int queue_check(const struct queue *queue, const struct ticket *ticket, struct error *error)
{
    struct stakes stakes;
    const int result = fit(queue, ticket, true, NULL, &stakes, error);
    stakes_clear(&stakes);
    return result;
}

static void leave_line(struct queue *queue, struct ticket *ticket)
{
    if (ticket == TAILQ_FIRST(&queue->line))
        queue->passes = 0;
    TAILQ_REMOVE(&queue->line, ticket, line);
}

static void grant(struct queue *queue, struct ticket *ticket, struct stakes stakes)
{
    struct layout *layout = &ticket->job.layout;
    if (ticket->freedom == FREEDOM_RANKS) {
        const uint32_t size = layout->size;
        layout_clear(layout);
        layout->size = size;
        for (uint32_t node = 0; node < stakes.count; node++)
            layout_append(layout, node, stakes.all[node].ranks);
    }
    words_clear(&layout->nodes);
    for (size_t node = 0; node < stakes.count; node++)
        words_add(&layout->nodes, stakes.all[node].member->name);
    stakes_clear(&ticket->stakes);
    ticket->stakes = stakes;
    ticket->granted = true;
    queue->grant(queue->owner, ticket);
    for (const struct stake *stake = stakes.all; stake < stakes.all + stakes.count; stake++) {
        queue->used += stake->slots;
        stake->member->used += stake->slots;
        taken_add(&stake->member->topology.taken, &stake->bound);
    }
}

int queue_add(struct queue *queue, struct ticket *ticket, bool pinned, struct error *error)
{
    struct stakes stakes;
    ticket->freedom = pinned ? FREEDOM_NONE : freedom_of(queue, &ticket->job);
    if (note_plan(queue, ticket, error) < 0 || fit(queue, ticket, true, NULL, &stakes, error) < 0) {
        stakes_clear(&ticket->stakes);
        return -1;
    }
    if (!ticket->job.request.settings.dry_run) {
        stakes_clear(&stakes);
        TAILQ_INSERT_TAIL(&queue->line, ticket, line);
        return 0;
    }
    for (size_t node = 0; node < stakes.count; node++) {
        stakes.all[node].slots = 0;
        taken_clear(&stakes.all[node].bound);
    }
    grant(queue, ticket, stakes);
    return 0;
}

void queue_remove(struct queue *queue, struct ticket *ticket)
{
    if (!ticket->granted)
        leave_line(queue, ticket);
    for (size_t node = 0; ticket->granted && node < ticket->stakes.count; node++) {
        const struct stake *stake = &ticket->stakes.all[node];
        queue->used -= stake->slots;
        stake->member->used -= stake->slots;
        taken_remove(&stake->member->topology.taken, &stake->bound);
    }
    stakes_clear(&ticket->stakes);
    ticket->granted = false;
}

static void note_wanted(struct queue *queue, const struct ticket *first)
{
    memset(queue->wanted, first->freedom != FREEDOM_NONE, queue->members->count);
    for (size_t node = 0; node < first->stakes.count; node++)
        queue->wanted[first->stakes.all[node].member - queue->members->all] = true;
}

static bool takes_wanted(const struct queue *queue, const struct stakes *stakes)
{
    for (size_t node = 0; node < stakes->count; node++) {
        if (queue->wanted[stakes->all[node].member - queue->members->all])
            return true;
    }
    return false;
}

void queue_advance(struct queue *queue)
{
    struct error ignored;
    struct ticket *next = TAILQ_FIRST(&queue->line);
    for (unsigned tries = 0; next && queue->used < queue->slots && tries < MOST_TRIES;) {
        struct ticket *ticket = next;
        next = TAILQ_NEXT(ticket, line);
        const bool first = ticket == TAILQ_FIRST(&queue->line);
        const bool barred = !first && queue->passes >= MAX(queue->slots, LEAST_PASSES);
        struct stakes stakes;
        const struct job *job = &ticket->job;
        const bool has_slots = job->layout.size <= queue->slots - queue->used ||
                               job->request.settings.oversubscribe == ANSWER_YES;
        if (has_slots &&
            fit(queue, ticket, false, barred ? queue->wanted : NULL, &stakes, &ignored) == 0) {
            queue->passes += !first && takes_wanted(queue, &stakes);
            leave_line(queue, ticket);
            grant(queue, ticket, stakes);
            continue;
        }
        if (first)
            note_wanted(queue, ticket);
        tries += has_slots && bind_is_wanted(job) ? BINDING_TRIES : 1;
    }
}
