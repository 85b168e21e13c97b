#include "launcher/head/departures.h"

#include <stdlib.h>

enum {
    BATCH_MS = 100
};

struct departures {
    struct tree *tree;
    const struct job *job;
    struct watch *timer;
    struct rankset all;
    struct rankset ranks;      /* that are news */
    struct rankset unfinished; /* those of them that left between init and finalize */
    uint32_t idlest;
    uint32_t idlest_inits;
};

static void announce(void *owner)
{
    struct departures *departures = owner;
    struct evbuffer *body = evbuffer_new();
    rankset_pack(&departures->ranks, body);
    pack_u32(body, departures->idlest);
    pack_u32(body, departures->idlest_inits);
    rankset_pack(&departures->unfinished, body);
    rankset_clear(&departures->unfinished);
    tree_send(departures->tree, FRAME_DEPARTED, departures->job->id, TO_ALL, body);
    rankset_clear(&departures->ranks);
}

struct departures *departures_create(struct event_base *loop, struct tree *tree,
                                     const struct job *job)
{
    struct departures *departures = xmalloc(sizeof *departures);
    *departures = (struct departures){
        .tree = tree,
        .job = job,
        .timer = timer_new(loop, announce, departures),
        .idlest_inits = UINT32_MAX,
    };
    return departures;
}

void departures_destroy(struct departures *departures)
{
    if (!departures)
        return;
    watch_destroy(departures->timer);
    rankset_clear(&departures->all);
    rankset_clear(&departures->ranks);
    rankset_clear(&departures->unfinished);
    free(departures);
}

void departures_add(struct departures *departures, const struct rank_exit *exit)
{
    if (!departures->ranks.range_count)
        timer_start(departures->timer, BATCH_MS);
    rankset_add(&departures->all, exit->rank);
    rankset_add(&departures->ranks, exit->rank);
    if (exit->initialized && departures->job->request.settings.keep_going)
        rankset_add(&departures->unfinished, exit->rank);
    if (exit->inits < departures->idlest_inits) {
        departures->idlest = exit->rank;
        departures->idlest_inits = exit->inits;
    }
}

void departures_repeat(struct departures *departures)
{
    rankset_add_set(&departures->ranks, &departures->all);
    if (departures->ranks.range_count)
        timer_start(departures->timer, 0);
}
