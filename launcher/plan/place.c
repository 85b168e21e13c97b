#include "launcher/plan/place.h"

#include <stdlib.h>
#include <sys/param.h>

static uint32_t slots_of(const struct mention *mention)
{
    return mention->slots ? mention->slots : 1;
}

static void clear_tallies(const struct hostlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        list->mentions[i].host->tally = 0;
}

void place_merge_names(struct hostlist *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->mentions[i].host->same)
            list->mentions[i].host = list->mentions[i].host->same;
    }
}

static bool has_slot_counts(const struct hostlist *list)
{
    clear_tallies(list);
    for (size_t i = 0; i < list->count; i++) {
        if (list->mentions[i].slots || list->mentions[i].host->tally++)
            return true;
    }
    return false;
}

int place_pick(struct hostlist *list, const struct hostlist *pool, struct error *error)
{
    const bool inherit = !has_slot_counts(list) && has_slot_counts(pool);
    clear_tallies(list);
    clear_tallies(pool);
    for (size_t i = 0; i < pool->count; i++)
        pool->mentions[i].host->tally += slots_of(&pool->mentions[i]);
    for (struct mention *mention = list->mentions; mention < list->mentions + list->count;
         mention++) {
        if (!mention->host->tally)
            return FAIL(error, "%s is not one of the hosts", mention->host->name);
        if (inherit)
            mention->slots = (uint32_t)MIN(mention->host->tally, LAYOUT_MAX_RANKS);
    }
    return 0;
}

void place_set_slots(struct hostlist *list, uint32_t slots)
{
    size_t kept = 0;
    clear_tallies(list);
    for (size_t i = 0; i < list->count; i++) {
        if (!list->mentions[i].host->tally++)
            list->mentions[kept++] = (struct mention){list->mentions[i].host, slots};
    }
    list->count = kept;
}

uint64_t place_count_slots(const struct hostlist *list)
{
    uint64_t slots = 0;
    for (size_t i = 0; i < list->count; i++)
        slots += slots_of(&list->mentions[i]);
    return slots;
}

void place_ranks(struct layout *layout, const struct hostlist *list, uint32_t count, bool only)
{
    const bool even = !has_slot_counts(list);
    layout->size += count;
    for (size_t turn = 0, left = count; left > 0 && !(only && turn == list->count); turn++) {
        const struct mention *mention = &list->mentions[turn % list->count];
        const size_t share =
            even ? count / list->count + (turn < count % list->count) : slots_of(mention);
        if (mention->host->node < 0) {
            mention->host->node = (int)layout->nodes.count;
            words_add(&layout->nodes, mention->host->name);
        }
        layout_append(layout, (uint32_t)mention->host->node, (uint32_t)MIN(share, left));
        left -= MIN(share, left);
    }
}

int place_check_limits(const struct layout *layout, const struct hosts *hosts, struct error *error)
{
    const struct rankset world = {&(struct rank_range){0, layout->size}, 1};
    uint32_t *ranks = xcalloc(layout->nodes.count, sizeof *ranks);
    for (size_t i = 0; i < layout->block_count; i++)
        ranks[layout->blocks[i].node] += layout_overlap(layout, &layout->blocks[i], &world);
    int result = 0;
    for (size_t i = 0; result == 0 && i < hosts->count; i++) {
        const struct host *host = hosts->all[i];
        if (host->node >= 0 && host->max_slots && ranks[host->node] > host->max_slots)
            result = FAIL(error, "%s would get %u ranks, but has max-slots=%u", host->name,
                          ranks[host->node], host->max_slots);
    }
    free(ranks);
    return result;
}
