/* A set of ranks, kept as ascending ranges that do not touch. Zeroed is empty. */
#ifndef UTIL_RANKSET_H
#define UTIL_RANKSET_H

#include "util/codec.h"

struct rank_range {
    uint32_t first;
    uint32_t end; /* one past the last */
};

struct rankset {
    struct rank_range *ranges;
    size_t range_count;
};

void rankset_add(struct rankset *set, uint32_t rank);
void rankset_add_range(struct rankset *set, uint32_t first, uint32_t end);
void rankset_add_set(struct rankset *set, const struct rankset *more);
void rankset_remove_range(struct rankset *set, uint32_t first, uint32_t end);
void rankset_clear(struct rankset *set);

uint32_t rankset_count(const struct rankset *set);
bool rankset_has(const struct rankset *set, uint32_t rank);
bool rankset_equal(const struct rankset *one, const struct rankset *other);

/* Finds the lowest rank that is in both. */
bool rankset_meet(const struct rankset *one, const struct rankset *other, uint32_t *rank);

/* "0-3,7". After `most` ranges the rest is an ellipsis. */
void rankset_print(const struct rankset *set, size_t most, struct evbuffer *out);

/* All of it. The caller frees the text. */
char *rankset_format(const struct rankset *set);

void rankset_pack(const struct rankset *set, struct evbuffer *out);

/* Adds to the set. Every rank must be below `size`. */
void rankset_unpack(struct rankset *set, uint32_t size, struct reader *in);

#endif
