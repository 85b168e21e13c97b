#include "wireup/exchange.h"

#include <stdlib.h>

struct collective {
    enum collective_kind kind;
    struct rankset members;
    collective_done_fn *done;
    void *context;
    struct collective *next;
};

struct exchange_state {
    struct rank_progress *ranks;
    struct collective *open;
    struct rankset departed;
    uint32_t idlest;
    uint32_t idlest_inits;
    bool tolerant[COLLECTIVE_KINDS];
    bool stranded;
    struct watch *stall;
    bool stall_timed; /* it is only ever started once */
};

static void on_stall(void *owner)
{
    const struct exchange *exchange = owner;
    exchange->ops->stalled(exchange->owner);
}

struct exchange *exchange_create(struct event_base *loop, const struct exchange_job *job,
                                 const struct exchange_ops *ops, void *owner)
{
    struct exchange *exchange = xmalloc(sizeof *exchange);
    *exchange = (struct exchange){.loop = loop, .job = job, .ops = ops, .owner = owner};
    rankset_add_range(&exchange->world, 0, job->layout->size);
    exchange->state = xmalloc(sizeof *exchange->state);
    *exchange->state = (struct exchange_state){
        .ranks = xcalloc(job->local_size, sizeof(struct rank_progress)),
        .idlest_inits = UINT32_MAX,
        .stall = timer_new(loop, on_stall, exchange),
        .stall_timed = job->warn_after_ms == 0,
    };
    return exchange;
}

static void collective_destroy(struct collective *collective)
{
    rankset_clear(&collective->members);
    free(collective);
}

void exchange_destroy(struct exchange *exchange)
{
    if (!exchange)
        return;
    struct exchange_state *state = exchange->state;
    for (struct collective *open = state->open, *next; open; open = next) {
        next = open->next;
        collective_destroy(open);
    }
    watch_destroy(state->stall);
    rankset_clear(&state->departed);
    rankset_clear(&exchange->world);
    free(state->ranks);
    free(state);
    free(exchange);
}

static int compare_ranks(const void *one, const void *other)
{
    const uint32_t left = *(const uint32_t *)one;
    const uint32_t right = *(const uint32_t *)other;
    return (left > right) - (left < right);
}

int exchange_local_rank(const struct exchange *exchange, uint32_t rank)
{
    const struct exchange_job *job = exchange->job;
    const uint32_t *found =
        bsearch(&rank, job->local_ranks, job->local_size, sizeof rank, compare_ranks);
    return found ? (int)(found - job->local_ranks) : -1;
}

uint32_t exchange_program_of(const struct exchange *exchange, uint32_t rank)
{
    uint32_t index = (uint32_t)exchange->job->program_count - 1;
    while (exchange->job->programs[index].first > rank)
        index--;
    return index;
}

static struct rank_progress *progress_of(const struct exchange *exchange, uint32_t rank)
{
    return &exchange->state->ranks[exchange_local_rank(exchange, rank)];
}

const struct rank_progress *exchange_progress(const struct exchange *exchange, uint32_t rank)
{
    return progress_of(exchange, rank);
}

/* Finds a rank that has exited and that someone here cannot do without. */
static bool find_deserter(const struct exchange *exchange, uint32_t *deserter)
{
    const struct exchange_state *state = exchange->state;
    for (const struct collective *open = state->open; open; open = open->next) {
        if (rankset_meet(&open->members, &state->departed, deserter))
            return true;
    }
    /* A rank that is starting its nth MPI program needs every other rank to start an nth. */
    *deserter = state->idlest;
    for (uint32_t i = 0; state->departed.range_count && i < exchange->job->local_size; i++) {
        const struct rank_progress *rank = &state->ranks[i];
        if (rank->waiting && !rank->exited && rank->inits > state->idlest_inits)
            return true;
    }
    return false;
}

static void fail_tolerated(struct exchange_state *state)
{
    uint32_t deserter;
    for (struct collective **place = &state->open, *open; (open = *place);) {
        if (!state->tolerant[open->kind] ||
            !rankset_meet(&open->members, &state->departed, &deserter)) {
            place = &open->next;
            continue;
        }
        *place = open->next;
        open->done(open->context, (struct span){0});
        collective_destroy(open);
    }
}

void exchange_tolerate(struct exchange *exchange, enum collective_kind kind)
{
    exchange->state->tolerant[kind] = true;
}

static bool check_stranded(struct exchange *exchange)
{
    fail_tolerated(exchange->state);
    uint32_t deserter;
    if (!exchange->state->stranded && find_deserter(exchange, &deserter)) {
        exchange->state->stranded = true;
        exchange->ops->stranded(exchange->owner, deserter);
    }
    return exchange->state->stranded;
}

void exchange_rank_init(struct exchange *exchange, uint32_t rank, enum collective_kind kind)
{
    struct rank_progress *progress = progress_of(exchange, rank);
    progress->inits += !progress->initialized;
    progress->initialized = true;
    exchange_rank_wait(exchange, rank, kind);
}

void exchange_rank_wait(struct exchange *exchange, uint32_t rank, enum collective_kind kind)
{
    struct exchange_state *state = exchange->state;
    struct rank_progress *progress = progress_of(exchange, rank);
    progress->waiting = true;
    progress->kind = kind;
    if (!state->stall_timed)
        timer_start(state->stall, exchange->job->warn_after_ms);
    state->stall_timed = true;
    check_stranded(exchange);
}

void exchange_rank_finalize(struct exchange *exchange, uint32_t rank)
{
    struct rank_progress *progress = progress_of(exchange, rank);
    progress->initialized = false;
    progress->waiting = false;
}

void exchange_fail(struct exchange *exchange, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    exchange->ops->fail(exchange->owner, text);
    free(text);
}

static struct collective **find_open(const struct exchange *exchange, const struct share *share)
{
    struct collective **place = &exchange->state->open;
    while (*place &&
           ((*place)->kind != share->kind || !rankset_equal(&(*place)->members, share->members)))
        place = &(*place)->next;
    return place;
}

void exchange_enter(struct exchange *exchange, const struct share *share, collective_done_fn *done,
                    void *context)
{
    struct collective **place = find_open(exchange, share);
    if (!*place) {
        *place = xmalloc(sizeof **place);
        **place = (struct collective){.kind = share->kind, .done = done, .context = context};
        rankset_add_set(&(*place)->members, share->members);
    }
    if (!check_stranded(exchange) && *find_open(exchange, share))
        exchange->ops->contribute(exchange->owner, share);
}

void exchange_complete(struct exchange *exchange, const struct share *all)
{
    struct exchange_state *state = exchange->state;
    struct collective **place = find_open(exchange, all);
    struct collective *collective = *place;
    if (!collective)
        return;
    *place = collective->next;
    watch_stop(state->stall);
    for (uint32_t i = 0; i < exchange->job->local_size; i++) {
        if (rankset_has(all->members, exchange->job->local_ranks[i]))
            state->ranks[i].waiting = false;
    }
    collective->done(collective->context, all->data);
    collective_destroy(collective);
}

void exchange_departed(struct exchange *exchange, const struct rankset *ranks, uint32_t idlest,
                       uint32_t idlest_inits)
{
    struct exchange_state *state = exchange->state;
    rankset_add_set(&state->departed, ranks);
    if (idlest_inits < state->idlest_inits) {
        state->idlest = idlest;
        state->idlest_inits = idlest_inits;
    }
    check_stranded(exchange);
}

void exchange_rank_exited(struct exchange *exchange, uint32_t rank)
{
    struct rank_progress *progress = progress_of(exchange, rank);
    progress->exited = true;
    exchange_departed(exchange, &(struct rankset){&(struct rank_range){rank, rank + 1}, 1}, rank,
                      progress->inits);
}
