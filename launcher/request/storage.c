/* What can be done with a field, knowing only how it is stored. */
#include "launcher/request/values.h"

#include <stdlib.h>

#include "util/env.h"

void value_pack(enum storage storage, const void *field, struct evbuffer *out)
{
    switch (storage) {
    case STORE_BOOL:
        pack_u32(out, *(const bool *)field);
        break;
    case STORE_U32:
        pack_u32(out, *(const uint32_t *)field);
        break;
    case STORE_U64:
        pack_u64(out, *(const uint64_t *)field);
        break;
    case STORE_TEXT:
        pack_string(out, *(char *const *)field);
        break;
    case STORE_WORDS:
        pack_words(out, field);
        break;
    }
}

void value_unpack(enum storage storage, void *field, struct reader *in)
{
    switch (storage) {
    case STORE_BOOL:
        *(bool *)field = unpack_u32(in);
        break;
    case STORE_U32:
        *(uint32_t *)field = unpack_u32(in);
        break;
    case STORE_U64:
        *(uint64_t *)field = unpack_u64(in);
        break;
    case STORE_TEXT:
        *(char **)field = unpack_optional(in);
        break;
    case STORE_WORDS:
        unpack_words(in, field);
        break;
    }
}

void value_clear(enum storage storage, void *field)
{
    if (storage == STORE_U32)
        *(uint32_t *)field = 0;
    if (storage == STORE_WORDS)
        words_clear(field);
    if (storage == STORE_TEXT) {
        free(*(char **)field);
        *(char **)field = NULL;
    }
}

bool value_is_set(enum storage storage, const void *field)
{
    switch (storage) {
    case STORE_BOOL:
        return *(const bool *)field;
    case STORE_U32:
        return *(const uint32_t *)field;
    case STORE_U64:
        return *(const uint64_t *)field;
    case STORE_TEXT:
        return *(char *const *)field;
    default:
        return ((const struct words *)field)->count;
    }
}

void value_inherit(const struct value_type *type, void *field, const void *from)
{
    if (!value_is_set(type->storage, from))
        return;
    if (type->repeats == REPEAT_MERGES) {
        struct env merged = {0};
        env_merge(&merged, from);
        env_merge(&merged, field);
        env_clear(field);
        *(struct env *)field = merged;
    } else if (!value_is_set(type->storage, field)) {
        struct evbuffer *copy = evbuffer_new();
        value_pack(type->storage, from, copy);
        value_unpack(type->storage, field, &(struct reader){.rest = span_of(copy)});
        evbuffer_free(copy);
    }
}
