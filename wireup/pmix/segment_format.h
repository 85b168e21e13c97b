/* Builds the memory that libpmix's `shmem2` store reads: its own lists and tables, with pointers
 * that hold when the memory is mapped at SEGMENT_ADDRESS. Only one can be built at a time. */
#pragma once

#include "util/codec.h"
#include "util/words.h"
#include "wireup/pmix/libpmix.h"

struct key_segment;

/* Exits, as xmalloc does, if there is no memory at that address. */
struct key_segment *segment_create(uint32_t job_size, const char *own_host);
void segment_destroy(struct key_segment *segment);

/* For a key of the whole job, or an array with those of the session, a node or a program. A value
 * of a type that we cannot copy is left out, and a client then asks the server for it. */
void segment_add_job_key(struct key_segment *segment, const char *key, const pmix_value_t *value);

/* Add each rank's keys together, in the order of the ranks. */
void segment_add_rank_key(struct key_segment *segment, uint32_t rank, const char *key,
                          const pmix_value_t *value);

/* All of it lasts as long as the segment. */
struct segment_contents {
    struct span job;
    struct span session;       /* points into the other, and may be mapped anywhere */
    const struct words *names; /* the tables have a key by its place in this list */
};

struct segment_contents segment_finish(struct key_segment *segment);
