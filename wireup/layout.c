#include "wireup/layout.h"

#include <stdlib.h>

#include "util/alloc.h"

void layout_append(struct layout *layout, uint32_t node, uint32_t count)
{
    if (layout->block_count && layout->blocks[layout->block_count - 1].node == node)
        layout->blocks[layout->block_count - 1].count += count;
    else
        APPEND(layout->blocks, layout->block_count,
               (struct layout_block){layout->period, count, node});
    layout->period += count;
}

void layout_clear(struct layout *layout)
{
    words_clear(&layout->nodes);
    free(layout->blocks);
    *layout = (struct layout){0};
}

uint32_t layout_node_of(const struct layout *layout, uint32_t rank)
{
    const uint32_t offset = rank % layout->period;
    size_t low = 0;
    size_t high = layout->block_count;
    while (high - low > 1) {
        const size_t middle = low + (high - low) / 2;
        if (layout->blocks[middle].first <= offset)
            low = middle;
        else
            high = middle;
    }
    return layout->blocks[low].node;
}

const char *layout_host_of(const struct layout *layout, uint32_t rank)
{
    return layout->nodes.items[layout_node_of(layout, rank)];
}

static uint32_t ranks_below(const struct layout *layout, const struct layout_block *block,
                            uint32_t rank)
{
    const uint32_t offset = rank % layout->period;
    const uint32_t into = offset > block->first ? offset - block->first : 0;
    return rank / layout->period * block->count + (into < block->count ? into : block->count);
}

uint32_t layout_overlap(const struct layout *layout, const struct layout_block *block,
                        const struct rankset *set)
{
    uint32_t count = 0;
    for (size_t i = 0; i < set->range_count; i++)
        count += ranks_below(layout, block, set->ranges[i].end) -
                 ranks_below(layout, block, set->ranges[i].first);
    return count;
}

uint32_t *layout_ranks_on(const struct layout *layout, uint32_t node, uint32_t *count)
{
    uint32_t *ranks = NULL;
    *count = 0;
    for (size_t i = 0; i < layout->block_count; i++) {
        const struct layout_block *block = &layout->blocks[i];
        for (uint32_t j = 0; block->node == node && j < block->count; j++) {
            if (block->first + j < layout->size)
                APPEND(ranks, *count, block->first + j);
        }
    }
    /* Each later pass repeats the one before it. */
    for (uint32_t i = 0; i < *count && ranks[i] + layout->period < layout->size; i++) {
        const uint32_t rank = ranks[i] + layout->period;
        APPEND(ranks, *count, rank);
    }
    return ranks;
}

void layout_pack(const struct layout *layout, struct evbuffer *out)
{
    pack_u32(out, layout->size);
    pack_words(out, &layout->nodes);
    pack_u32(out, (uint32_t)layout->block_count);
    for (size_t i = 0; i < layout->block_count; i++) {
        pack_u32(out, layout->blocks[i].node);
        pack_u32(out, layout->blocks[i].count);
    }
}

void layout_unpack(struct layout *layout, struct reader *in)
{
    layout->size = unpack_below(in, LAYOUT_MAX_RANKS + 1);
    unpack_words(in, &layout->nodes);
    for (uint32_t left = unpack_count(in, 2 * sizeof left); left > 0; left--) {
        const uint32_t node = unpack_below(in, (uint32_t)layout->nodes.count);
        layout_append(layout, node, unpack_below(in, layout->size - layout->period + 1));
    }
    if (layout->period == 0)
        in->failed = true;
}
