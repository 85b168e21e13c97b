/* The encoding of everything that crosses a link: big-endian integers and counted strings. */
#ifndef UTIL_CODEC_H
#define UTIL_CODEC_H

#include <event2/buffer.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/words.h"

/* Someone else's bytes. */
struct span {
    const char *data;
    size_t size;
};

/* Valid until the buffer changes. */
struct span span_of(struct evbuffer *buffer);

/* Moving takes a whole allocation along, which for a little is mostly empty. So that is copied. */
void buffer_move(struct evbuffer *from, struct evbuffer *to);

/* Frees the buffer and returns its contents as a string, which the caller frees. */
char *buffer_to_string(struct evbuffer *buffer);

void pack_u32(struct evbuffer *out, uint32_t value);
void pack_u64(struct evbuffer *out, uint64_t value);
void pack_span(struct evbuffer *out, struct span span);
void pack_string(struct evbuffer *out, const char *text); /* may be NULL */
void pack_words(struct evbuffer *out, const struct words *words);

/* Reading past the end gives zeros and sets `failed`, so a decoder checks once, at its end. */
struct reader {
    struct span rest;
    bool failed;
};

uint32_t unpack_u32(struct reader *in);
uint64_t unpack_u64(struct reader *in);
struct span unpack_span(struct reader *in);
void unpack_words(struct reader *in, struct words *words);

/* A number that must be below `limit`: an index or an enum. */
uint32_t unpack_below(struct reader *in, uint32_t limit);

/* The length of a list, checked against the bytes that are left. */
uint32_t unpack_count(struct reader *in, size_t least_item_size);

/* Points into the input. Never NULL. */
const char *unpack_string(struct reader *in);

/* A copy, or NULL if NULL was packed. */
char *unpack_optional(struct reader *in);

#endif
