#include "wireup/exchange.h"

#include <stdlib.h>

struct exchange_state {
    struct rank_progress *ranks;
    uint32_t idlest;
    uint32_t idlest_inits;
    bool stranded;
    uint32_t seen_count;
    bool exchanged;
    struct watch *stall;
    bool stall_timed; /* it is only ever started once */
};

static void on_stall(void *owner)
{
    const struct exchange *exchange = owner;
    exchange->ops->stalled(exchange->owner);
}

struct exchange *exchange_create(struct hub *hub, const struct exchange_job *job,
                                 const struct exchange_ops *ops, void *owner)
{
    struct exchange *exchange = xmalloc(sizeof *exchange);
    *exchange =
        (struct exchange){.loop = hub->loop, .hub = hub, .job = job, .ops = ops, .owner = owner};
    rankset_add_range(&exchange->world, job->id, job->id + job->layout->size);
    exchange->state = xmalloc(sizeof *exchange->state);
    *exchange->state = (struct exchange_state){
        .ranks = xcalloc(job->local_size, sizeof(struct rank_progress)),
        .idlest_inits = UINT32_MAX,
        .stall = timer_new(hub->loop, on_stall, exchange),
        .stall_timed = job->warn_after_ms == 0,
    };
    return exchange;
}

void exchange_destroy(struct exchange *exchange)
{
    if (!exchange)
        return;
    struct exchange_state *state = exchange->state;
    watch_destroy(state->stall);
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

uint32_t exchange_program_of(const struct exchange_job *job, uint32_t rank)
{
    uint32_t index = (uint32_t)job->program_count - 1;
    while (job->programs[index].first > rank)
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

/* A rank that is starting its nth MPI program needs every other rank to start an nth. */
static void check_stranded(struct exchange *exchange, const struct rank_progress *rank)
{
    struct exchange_state *state = exchange->state;
    if (state->stranded || !rank->waiting || rank->exited || rank->inits <= state->idlest_inits)
        return;
    state->stranded = true;
    exchange->hub->ops->stranded(exchange->hub->owner, exchange->job->id + state->idlest);
}

static void reach(const struct exchange *exchange, enum milestone milestone)
{
    if (exchange->ops->reached)
        exchange->ops->reached(exchange->owner, milestone);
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
    if (!progress->seen && ++state->seen_count == 1)
        reach(exchange, MILESTONE_FIRST_IN);
    if (!progress->seen && state->seen_count == exchange->job->local_size)
        reach(exchange, MILESTONE_ALL_IN);
    progress->seen = true;
    if (!state->stall_timed)
        timer_start(state->stall, exchange->job->warn_after_ms);
    state->stall_timed = true;
    check_stranded(exchange, progress);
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

void exchange_release(struct exchange *exchange, const struct rankset *members)
{
    const struct exchange_job *job = exchange->job;
    struct exchange_state *state = exchange->state;
    uint32_t released = 0;
    for (uint32_t i = 0; i < job->local_size; i++) {
        if (rankset_has(members, job->id + job->local_ranks[i])) {
            state->ranks[i].waiting = false;
            released++;
        }
    }
    if (released)
        watch_stop(state->stall);
    if (released && !state->exchanged && rankset_equal(members, &exchange->world)) {
        state->exchanged = true;
        reach(exchange, MILESTONE_EXCHANGED);
    }
}

void exchange_note_idlest(struct exchange *exchange, uint32_t idlest, uint32_t inits)
{
    struct exchange_state *state = exchange->state;
    if (inits >= state->idlest_inits)
        return;
    state->idlest = idlest;
    state->idlest_inits = inits;
    for (uint32_t i = 0; i < exchange->job->local_size; i++)
        check_stranded(exchange, &state->ranks[i]);
}

void exchange_rank_exited(struct exchange *exchange, uint32_t rank)
{
    struct rank_progress *progress = progress_of(exchange, rank);
    progress->exited = true;
    hub_note_departed(exchange->hub, exchange->job->id,
                      &(struct rankset){&(struct rank_range){rank, rank + 1}, 1});
    exchange_note_idlest(exchange, rank, progress->inits);
}
