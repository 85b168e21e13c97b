#include "wireup/checkin/table.h"

#include <stdlib.h>
#include <string.h>

#include "wireup/checkin/protocol.h"

struct entry {
    enum table_form form;
    struct span address;
};

void table_pack_share(struct evbuffer *out, uint32_t rank, enum table_form form,
                      struct span address)
{
    pack_u32(out, rank);
    pack_u32(out, form);
    pack_span(out, address);
}

static int check(const struct entry *entries, const struct layout *layout, enum table_form form,
                 struct error *error)
{
    const bool barrier = entries[0].form == TABLE_NONE;
    for (uint32_t rank = 1; rank < layout->size; rank++) {
        const struct entry *entry = &entries[rank];
        if ((entry->form == TABLE_NONE) != barrier) {
            const uint32_t waiter = barrier ? 0 : rank;
            const uint32_t giver = barrier ? rank : 0;
            return FAIL(error, "rank %u on %s entered a barrier while rank %u on %s checked in",
                        waiter, layout_host_of(layout, waiter), giver,
                        layout_host_of(layout, giver));
        }
        if (form == TABLE_PLAIN && entry->address.size != entries[0].address.size)
            return FAIL(error,
                        "rank %u on %s checked in an address of %zu bytes, but rank 0 on %s one "
                        "of %zu; the lengths must be equal",
                        rank, layout_host_of(layout, rank), entry->address.size,
                        layout_host_of(layout, 0), entries[0].address.size);
    }
    return 0;
}

static size_t room_for(const struct entry *entry, enum table_form form)
{
    return form == TABLE_COUNTED ? checkin_padded(entry->address.size) : entry->address.size;
}

static struct blob *lay_out(const struct entry *entries, uint32_t count, enum table_form form,
                            struct error *error)
{
    const size_t word = sizeof(uint32_t);
    const size_t prefix = form == TABLE_PLAIN ? 0 : word;
    const size_t lengths = form == TABLE_COUNTED ? checkin_padded(count * word) : 0;
    size_t size = lengths;
    for (uint32_t rank = 0; rank < count; rank++)
        size += room_for(&entries[rank], form);
    if (size > CHECKIN_MAX_TABLE) {
        error_set(error, "the table of addresses needs %zu bytes; the limit is 1 GiB", size);
        return NULL;
    }
    struct blob *table = blob_create(prefix + size);
    memset(table->data, 0, table->size);
    memcpy(table->data, &(uint32_t){(uint32_t)size}, prefix);
    char *next = table->data + prefix + lengths;
    for (uint32_t rank = 0; rank < count; rank++) {
        const struct span *address = &entries[rank].address;
        if (lengths)
            memcpy(table->data + prefix + rank * word, &(uint32_t){(uint32_t)address->size}, word);
        if (address->size)
            memcpy(next, address->data, address->size);
        next += room_for(&entries[rank], form);
    }
    return table;
}

struct blob *table_assemble(struct span shares, const struct layout *layout, enum table_form form,
                            struct error *error)
{
    struct entry *entries = xcalloc(layout->size, sizeof *entries);
    for (struct reader in = {.rest = shares}; in.rest.size;) {
        struct entry *entry = &entries[unpack_below(&in, layout->size)];
        entry->form = unpack_below(&in, TABLE_FORMS);
        entry->address = unpack_span(&in);
    }
    struct blob *table = NULL;
    if (check(entries, layout, form, error) == 0)
        table = lay_out(entries, layout->size, form, error);
    free(entries);
    return table;
}
