#include "wireup/pmix/wire.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

enum {
    BUFFER_WITHOUT_TYPES = 1
};

bool wire_peek(struct evbuffer *in, bool is_greeting, struct libpmix_header *header, size_t *size)
{
    if (evbuffer_copyout(in, header, sizeof *header) < (ev_ssize_t)sizeof *header)
        return false;
    *size = sizeof *header + (is_greeting ? header->size : ntohl(header->size));
    return evbuffer_get_length(in) >= *size;
}

struct span wire_body(struct evbuffer *in, size_t size)
{
    const char *message = (const char *)evbuffer_pullup(in, (ev_ssize_t)size);
    return (struct span){message + sizeof(struct libpmix_header),
                         size - sizeof(struct libpmix_header)};
}

/* Past the end it gives an empty text. */
static const char *take(struct reader *in, size_t size)
{
    const char *taken = in->rest.data;
    in->failed |= size > in->rest.size;
    in->rest =
        in->failed ? (struct span){"", 0} : (struct span){taken + size, in->rest.size - size};
    return in->failed ? "" : taken;
}

static const char *take_text(struct reader *in)
{
    return take(in, strnlen(in->rest.data, in->rest.size) + 1);
}

/* The fields follow a security method, a credential, and a 0 from a client that is no tool. */
struct greeting greeting_read(struct span body)
{
    struct reader in = {.rest = body};
    struct greeting greeting;
    take_text(&in);
    take(&in, unpack_u32(&in));
    if (*take(&in, 1))
        in.failed = true;
    greeting.namespace_name = take_text(&in);
    greeting.rank = unpack_u32(&in);
    if (in.failed)
        greeting.namespace_name = "";
    greeting.version = take_text(&in);
    greeting.packing = take_text(&in);
    greeting.names_types = *take(&in, 1) != BUFFER_WITHOUT_TYPES;
    greeting.store = take_text(&in);
    return greeting;
}

bool wire_knows_packing(const struct greeting *greeting)
{
    return !greeting->names_types &&
           !is_one_of(greeting->packing, (const char *[]){"v12", "v20", NULL});
}

/* A body starts with a count of 1. */
enum wire_integers wire_integers_of(struct span body)
{
    return body.size && *body.data ? WIRE_SHORTEST : WIRE_FIXED;
}

/* The shortest form has seven bits a byte, the lowest first, and a flag for more to come. */
static void pack_unsigned(struct evbuffer *out, enum wire_integers integers, uint64_t number,
                          size_t width)
{
    uint8_t bytes[2 * sizeof number];
    size_t size = 0;
    if (integers == WIRE_FIXED) {
        while (width--)
            bytes[size++] = (uint8_t)(number >> 8 * width);
    } else {
        for (; number >= 0x80; number >>= 7)
            bytes[size++] = (uint8_t)(number | 0x80);
        bytes[size++] = (uint8_t)number;
    }
    evbuffer_add(out, bytes, size);
}

/* A count is signed, and the shortest form has the sign in its lowest bit. */
static void pack_count(struct evbuffer *out, enum wire_integers integers, size_t count)
{
    pack_unsigned(out, integers, integers == WIRE_FIXED ? count : count << 1, sizeof(int32_t));
}

static void pack_type(struct evbuffer *out, enum wire_integers integers, pmix_data_type_t type)
{
    pack_unsigned(out, integers, type, sizeof type);
}

static void pack_text(struct evbuffer *out, enum wire_integers integers, const char *text)
{
    pack_count(out, integers, strlen(text) + 1);
    evbuffer_add(out, text, strlen(text) + 1);
}

static void pack_bytes(struct evbuffer *out, enum wire_integers integers,
                       const pmix_byte_object_t *bytes)
{
    if (integers == WIRE_FIXED)
        pack_type(out, integers, PMIX_UINT64);
    pack_unsigned(out, integers, bytes->size, sizeof(uint64_t));
    evbuffer_add(out, bytes->bytes, bytes->size);
}

void wire_start_item(struct evbuffer *out, enum wire_integers integers)
{
    pack_count(out, integers, 1);
}

void wire_pack(struct evbuffer *out, enum wire_integers integers, const void *value,
               pmix_data_type_t type)
{
    switch (type) {
    case PMIX_BOOL:
        evbuffer_add(out, value, sizeof(bool));
        break;
    case PMIX_STRING:
        pack_text(out, integers, value);
        break;
    case PMIX_BYTE_OBJECT:
        pack_bytes(out, integers, value);
        break;
    case PMIX_PROC:
        pack_text(out, integers, ((const pmix_proc_t *)value)->nspace);
        pack_unsigned(out, integers, ((const pmix_proc_t *)value)->rank, sizeof(pmix_rank_t));
        break;
    case PMIX_UINT16:
        pack_unsigned(out, integers, *(const uint16_t *)value, sizeof(uint16_t));
        break;
    default:
        pack_unsigned(out, integers, *(const uint32_t *)value, sizeof(uint32_t));
    }
}

void wire_pack_typed(struct evbuffer *out, enum wire_integers integers, const void *value,
                     pmix_data_type_t type)
{
    pack_type(out, integers, type);
    wire_pack(out, integers, value, type);
}

void wire_pack_key(struct evbuffer *out, enum wire_integers integers, const char *key,
                   const void *value, pmix_data_type_t type)
{
    wire_start_item(out, integers);
    wire_pack(out, integers, key, PMIX_STRING);
    wire_pack_typed(out, integers, value, type);
}

void wire_pack_keys_of(struct evbuffer *out, enum wire_integers integers, const pmix_proc_t *proc,
                       struct span keys)
{
    AUTO(buffer_free) struct evbuffer *contents = evbuffer_new();
    wire_start_item(contents, integers);
    wire_pack(contents, integers, proc, PMIX_PROC);
    evbuffer_add(contents, keys.data, keys.size);
    const struct span bytes = span_of(contents);
    wire_start_item(out, integers);
    pack_bytes(out, integers, &(pmix_byte_object_t){(char *)bytes.data, bytes.size});
}

void wire_pack_error(struct evbuffer *out, enum wire_integers integers, pmix_status_t error)
{
    /* The shortest form of a negative number is its complement, with the sign as the lowest bit. */
    const uint32_t bits = (uint32_t)error;
    wire_start_item(out, integers);
    pack_unsigned(out, integers, integers == WIRE_FIXED ? bits : ~bits << 1 | 1, sizeof error);
}

static uint64_t unpack_unsigned(struct reader *in, enum wire_integers integers, size_t width)
{
    uint64_t number = 0;
    for (size_t i = 0; i < width; i++) {
        const uint8_t byte = (uint8_t)*take(in, 1);
        number |= integers == WIRE_FIXED ? (uint64_t)byte << 8 * (width - 1 - i)
                                         : (uint64_t)(byte & 0x7f) << 7 * i;
        if (integers == WIRE_SHORTEST && byte < 0x80)
            break;
    }
    return number;
}

uint8_t wire_unpack_byte_item(struct reader *in, enum wire_integers integers)
{
    unpack_unsigned(in, integers, sizeof(int32_t));
    return (uint8_t)*take(in, 1);
}

/* The status comes first, and of all statuses only success starts with a 0. */
bool wire_is_success(struct span answer)
{
    struct reader in = {.rest = answer};
    return wire_unpack_byte_item(&in, wire_integers_of(answer)) == 0 && !in.failed;
}

struct span wire_unpack_bytes(struct reader *in, enum wire_integers integers)
{
    if (integers == WIRE_FIXED &&
        unpack_unsigned(in, integers, sizeof(pmix_data_type_t)) != PMIX_UINT64)
        in->failed = true;
    const uint64_t size = unpack_unsigned(in, integers, sizeof size);
    const char *bytes = take(in, MIN(size, SIZE_MAX));
    return (struct span){bytes, in->failed ? 0 : size};
}
