/* Turns the shares of a check-in round into the table that each rank is owed. */
#ifndef WIREUP_CHECKIN_TABLE_H
#define WIREUP_CHECKIN_TABLE_H

#include "util/blob.h"
#include "util/error.h"
#include "wireup/layout.h"

/* What a rank wants back. */
enum table_form {
    TABLE_PLAIN,   /* RAI: addresses of one length, end to end */
    TABLE_COUNTED, /* librollcall: lengths, then addresses */
    TABLE_NONE,    /* a barrier */
    TABLE_FORMS,
};

void table_pack_share(struct evbuffer *out, uint32_t rank, enum table_form form,
                      struct span address);

/* NULL if the ranks' shares do not go together. */
struct blob *table_assemble(struct span shares, const struct layout *layout, enum table_form form,
                            struct error *error);

#endif
