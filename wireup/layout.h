/* Which rank runs on which node. A node is a host of the job; nodes count from 0 in the order of
 * their lowest ranks. The blocks repeat until the ranks run out, so a regular layout is as small
 * as its host list however many ranks it has. */
#ifndef WIREUP_LAYOUT_H
#define WIREUP_LAYOUT_H

#include "util/codec.h"
#include "util/rankset.h"
#include "util/words.h"

enum {
    LAYOUT_MAX_RANKS = 1 << 24,
    LAYOUT_MAX_NODES = 1 << 20,
};

struct layout_block {
    uint32_t first; /* rank, in the first pass */
    uint32_t count;
    uint32_t node;
};

struct layout {
    uint32_t size;
    struct words nodes; /* names */
    struct layout_block *blocks;
    size_t block_count;
    uint32_t period; /* ranks in one pass over the blocks */
};

void layout_append(struct layout *layout, uint32_t node, uint32_t count);
void layout_clear(struct layout *layout);

uint32_t layout_node_of(const struct layout *layout, uint32_t rank);
const char *layout_host_of(const struct layout *layout, uint32_t rank);

/* How many of the block's ranks, over all passes, are in the set. */
uint32_t layout_overlap(const struct layout *layout, const struct layout_block *block,
                        const struct rankset *set);

/* A node's ranks, ascending. The caller frees them. */
uint32_t *layout_ranks_on(const struct layout *layout, uint32_t node, uint32_t *count);

void layout_pack(const struct layout *layout, struct evbuffer *out);
void layout_unpack(struct layout *layout, struct reader *in);

#endif
