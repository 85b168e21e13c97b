/* The types that an option's value can have: how each is read, and how it is stored. */
#ifndef LAUNCHER_REQUEST_VALUES_H
#define LAUNCHER_REQUEST_VALUES_H

#include "util/codec.h"
#include "util/error.h"

enum storage {
    STORE_BOOL,
    STORE_U32,
    STORE_U64,
    STORE_TEXT,
    STORE_WORDS, /* a struct words, or a struct env */
};

/* What a second value does to the first. */
enum repeats {
    REPEAT_REPLACES,
    REPEAT_ADDS,   /* unless the first came from a weaker source */
    REPEAT_MERGES, /* by name, whatever the source */
};

struct value_type {
    enum storage storage;
    /* `form` is the value as --help shows it. */
    int (*parse)(void *field, const char *text, const char *form, struct error *error);
    enum repeats repeats;
};

extern const struct value_type flag_type;
extern const struct value_type answer_type; /* a flag stored as an enum answer */
extern const struct value_type count_type;
extern const struct value_type rank_count_type; /* at least 1 */
extern const struct value_type seconds_type;    /* stored in milliseconds */
extern const struct value_type time_limit_type; /* the same, or Hydra's -1 for none */
extern const struct value_type choice_type;     /* stored as its place in the form, a|b|c */
extern const struct value_type stdin_type;
extern const struct value_type port_range_type;
extern const struct value_type text_type;
extern const struct value_type backend_type;
extern const struct value_type pattern_type;     /* a file for each rank */
extern const struct value_type destination_type; /* the same, or one file for all */
extern const struct value_type label_type;
extern const struct value_type mapping_type;
extern const struct value_type ranking_type;
extern const struct value_type binding_type;
extern const struct value_type memory_type;
extern const struct value_type gpu_type;
extern const struct value_type list_type;       /* each use adds one item */
extern const struct value_type quoted_type;     /* split as a shell would */
extern const struct value_type assignment_type; /* each use adds NAME=VALUE */

void value_pack(enum storage storage, const void *field, struct evbuffer *out);
void value_unpack(enum storage storage, void *field, struct reader *in);
void value_clear(enum storage storage, void *field);

/* Whether it is other than zero or empty. */
bool value_is_set(enum storage storage, const void *field);

/* Copies into a field that is zero or empty, or merges beneath what is there. */
void value_inherit(const struct value_type *type, void *field, const void *from);

#endif
