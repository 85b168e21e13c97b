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

void place_count_mentions(const struct hostlist *list)
{
    clear_tallies(list);
    for (size_t i = 0; i < list->count; i++)
        list->mentions[i].host->tally++;
}

bool place_has_slot_counts(const struct hostlist *list)
{
    place_count_mentions(list);
    for (size_t i = 0; i < list->count; i++) {
        if (list->mentions[i].slots || list->mentions[i].host->tally > 1)
            return true;
    }
    return false;
}

static int pick(struct hostlist *list, bool inherit, struct error *error)
{
    for (size_t i = 0; i < list->count; i++) {
        struct mention *mention = &list->mentions[i];
        if (!mention->host->tally)
            return FAIL(error, "%s is not one of the hosts", mention->host->name);
        if (inherit)
            mention->slots = (uint32_t)MIN(mention->host->tally, LAYOUT_MAX_RANKS);
    }
    return 0;
}

int place_pick(struct hostlist *lists, size_t count, const struct hostlist *pool,
               struct error *error)
{
    const bool pool_has_counts = place_has_slot_counts(pool);
    bool *inherit = xcalloc(count, sizeof *inherit);
    for (size_t i = 0; i < count; i++) {
        inherit[i] = pool_has_counts && !place_has_slot_counts(&lists[i]);
        clear_tallies(&lists[i]);
    }
    clear_tallies(pool);
    for (size_t i = 0; i < pool->count; i++)
        pool->mentions[i].host->tally += slots_of(&pool->mentions[i]);
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        result = pick(&lists[i], inherit[i], error);
    free(inherit);
    return result;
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

struct hostlist place_merged(const struct hostlist *list)
{
    struct hostlist merged = {xcalloc(list->count, sizeof *list->mentions), 0};
    clear_tallies(list);
    for (size_t i = 0; i < list->count; i++) {
        const struct mention *mention = &list->mentions[i];
        if (!mention->host->tally) {
            merged.mentions[merged.count++].host = mention->host;
            mention->host->tally = merged.count;
        }
        uint32_t *slots = &merged.mentions[mention->host->tally - 1].slots;
        *slots = MIN(*slots + slots_of(mention), LAYOUT_MAX_RANKS);
    }
    return merged;
}

struct hostlist place_unused(const struct hostlist *list)
{
    struct hostlist unused = {0};
    for (size_t i = 0; i < list->count; i++)
        list->mentions[i].host->tally = list->mentions[i].host->placed;
    for (size_t i = 0; i < list->count; i++) {
        const struct mention *mention = &list->mentions[i];
        const uint32_t used = (uint32_t)MIN(mention->host->tally, slots_of(mention));
        mention->host->tally -= used;
        if (used < slots_of(mention))
            APPEND(unused.mentions, unused.count,
                   (struct mention){mention->host, slots_of(mention) - used});
    }
    return unused;
}

static void put(struct layout *layout, struct host *host, uint32_t count)
{
    if (count && host->node < 0) {
        host->node = (int)layout->nodes.count;
        words_add(&layout->nodes, host->name);
    }
    if (count)
        layout_append(layout, (uint32_t)host->node, count);
    host->placed += count;
}

/* How many ranks so many rounds deal out, when a host drops out as its slots are used. */
static uint64_t dealt_in(const struct hostlist *hosts, uint32_t rounds)
{
    uint64_t ranks = 0;
    for (size_t i = 0; i < hosts->count; i++)
        ranks += MIN(hosts->mentions[i].slots, rounds);
    return ranks;
}

/* Replaces each host's slots by its number of ranks. */
static void share_out(struct hostlist *hosts, uint32_t count, enum sharing sharing)
{
    const uint64_t slots = MAX(place_count_slots(hosts), 1);
    const uint64_t passes = sharing == SHARE_EVEN     ? 0
                            : sharing == SHARE_FILLED ? count >= slots
                                                      : count / slots;
    const bool evenly = sharing == SHARE_EVEN || (sharing == SHARE_FILLED && passes);
    const uint32_t rest = count - (uint32_t)(passes * slots);
    uint32_t rounds = 0;
    for (uint32_t step = LAYOUT_MAX_RANKS; sharing == SHARE_DEALT && step > 0; step /= 2)
        rounds += dealt_in(hosts, rounds + step) <= rest ? step : 0;
    uint32_t left = rest - (uint32_t)dealt_in(hosts, rounds);
    for (size_t i = 0; i < hosts->count; i++) {
        const uint32_t own = hosts->mentions[i].slots;
        const uint32_t more = evenly ? rest / hosts->count + (i < rest % hosts->count)
                              : sharing == SHARE_DEALT ? MIN(left, own > rounds)
                                                       : MIN(left, own);
        hosts->mentions[i].slots = (uint32_t)passes * own + MIN(own, rounds) + more;
        left -= more;
    }
}

static void put_alternating(struct layout *layout, struct hostlist *hosts, bool only)
{
    /* If the shares only ever drop by one, and do not rise again, each round is like the first. */
    bool regular = only;
    for (size_t i = 1; i < hosts->count; i++)
        regular &= hosts->mentions[i].slots <= hosts->mentions[i - 1].slots &&
                   hosts->mentions[i].slots + 1 >= hosts->mentions[0].slots;
    do {
        size_t kept = 0;
        for (size_t i = 0; i < hosts->count; i++) {
            const struct mention mention = hosts->mentions[i];
            put(layout, mention.host, mention.slots > 0);
            if (mention.slots > 1)
                hosts->mentions[kept++] = (struct mention){mention.host, mention.slots - 1};
        }
        hosts->count = kept;
    } while (hosts->count && !regular);
}

void place_ranks(struct layout *layout, const struct hostlist *list, uint32_t count,
                 struct style style)
{
    layout->size += count;
    if (style.sharing == SHARE_LISTED && !style.alternate) {
        for (size_t turn = 0; count > 0 && !(style.only && turn == list->count); turn++) {
            const struct mention *mention = &list->mentions[turn % list->count];
            put(layout, mention->host, MIN(slots_of(mention), count));
            count -= MIN(slots_of(mention), count);
        }
        return;
    }
    struct hostlist hosts = place_merged(list);
    share_out(&hosts, count, style.sharing);
    for (size_t i = 0; !style.alternate && i < hosts.count; i++)
        put(layout, hosts.mentions[i].host, hosts.mentions[i].slots);
    if (style.alternate)
        put_alternating(layout, &hosts, style.only);
    hostlist_clear(&hosts);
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
            result = FAIL(error, "%s would get %u ranks, and may have at most %u", host->name,
                          ranks[host->node], host->max_slots);
    }
    free(ranks);
    return result;
}
