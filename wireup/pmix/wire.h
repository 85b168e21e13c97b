/* The bytes between a PMIx client and libpmix, as far as the relay reads and writes them without
 * libpmix's help. This file does no I/O. */
#pragma once

#include "util/codec.h"
#include "wireup/pmix/libpmix.h"

enum {
    WELCOME_SIZE = 8, /* the answer to the greeting: a status and an index, with no header */
};

/* The first item of a request. */
enum {
    COMMAND_COMMIT = 2,
    COMMAND_FENCE = 3,
    COMMAND_GET = 4,
};

/* In network byte order, except in a client's first message, the greeting. */
struct libpmix_header {
    uint32_t client;
    uint32_t tag;
    uint32_t size;
    uint32_t padding[sizeof(size_t) / 8];
};

/* False unless a whole message is there. `size` includes the header. */
bool wire_peek(struct evbuffer *in, bool is_greeting, struct libpmix_header *header, size_t *size);
struct span wire_body(struct evbuffer *in, size_t size);

/* The texts point into the message. They are empty if it lacks them, or if a tool has sent it. */
struct greeting {
    const char *namespace_name;
    uint32_t rank;
    const char *version;
    const char *packing; /* as in "v41" */
    bool names_types;    /* before every value, as debugging builds may */
    const char *store;   /* "hash", "ds21" and so on */
};

struct greeting greeting_read(struct span body);

/* Whether the functions below pack and unpack as this client does. */
bool wire_knows_packing(const struct greeting *greeting);

/* libpmix packs an integer big-endian up to version 3, and then in as few bytes as it needs. */
enum wire_integers {
    WIRE_FIXED,
    WIRE_SHORTEST
};

enum wire_integers wire_integers_of(struct span body);

/* Every call of libpmix's to pack starts with the number of its items. This is a 1. */
void wire_start_item(struct evbuffer *out, enum wire_integers integers);

/* The value is given as to PMIx_Info_list_add. It may be a flag, a text, a byte object, a proc, a
 * rank, or an unsigned integer of 16 or 32 bits. The second puts the type before it. */
void wire_pack(struct evbuffer *out, enum wire_integers integers, const void *value,
               pmix_data_type_t type);
void wire_pack_typed(struct evbuffer *out, enum wire_integers integers, const void *value,
                     pmix_data_type_t type);

/* A key and its value, as one item. */
void wire_pack_key(struct evbuffer *out, enum wire_integers integers, const char *key,
                   const void *value, pmix_data_type_t type);

/* The answer to a get has a status, and then any number of these: a proc and its packed keys. */
void wire_pack_keys_of(struct evbuffer *out, enum wire_integers integers, const pmix_proc_t *proc,
                       struct span keys);

/* A whole answer. */
void wire_pack_error(struct evbuffer *out, enum wire_integers integers, pmix_status_t error);
bool wire_is_success(struct span answer);

/* The count of an item, and its first byte. A command and a scope have no more than that. */
uint8_t wire_unpack_byte_item(struct reader *in, enum wire_integers integers);

/* A size, and that many bytes. */
struct span wire_unpack_bytes(struct reader *in, enum wire_integers integers);
