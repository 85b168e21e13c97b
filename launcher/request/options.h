/* The option table. It drives parsing, defaults, the environment, configuration files, --help and
 * the wire format. */
#ifndef LAUNCHER_REQUEST_OPTIONS_H
#define LAUNCHER_REQUEST_OPTIONS_H

#include "launcher/request/values.h"

struct assigner;

enum option_scope {
    SCOPE_NONE,    /* another launcher's option, which has no field */
    SCOPE_LAUNCH,  /* a field of struct settings */
    SCOPE_PROGRAM, /* a field of struct program */
};

enum option_flags {
    OPTION_COMMON = 1 << 0, /* shown by plain --help */
    OPTION_COMMAND_LINE_ONLY = 1 << 1,
    /* Its variable is kept from ranks, which may launch jobs of their own. */
    OPTION_NOT_INHERITED = 1 << 2,
    OPTION_NAMES_HOSTS = 1 << 3,
    OPTION_STICKY = 1 << 4, /* holds for the later programs too, until one has its own */
    OPTION_PAIR = 1 << 5,   /* takes NAME=VALUE, or NAME VALUE */
    OPTION_TWO_VALUES = 1 << 6,
    OPTION_FOR_TREE = 1 << 7,       /* bears on starting and stopping daemons, whatever the job */
    OPTION_NAMES_PROGRAMS = 1 << 8, /* a file of them, which no other file may name */
};

typedef int translation_fn(const struct assigner *assigner, char *const *values,
                           struct error *error);

/* One of ours has a type. Another launcher's has a meaning, a translation or a refusal instead. */
struct option {
    const char *name;      /* NULL if it is only a variable */
    const char *aliases;   /* separated by spaces */
    const char *value;     /* as --help shows it; NULL for a flag */
    const char *variables; /* other launchers', separated by spaces */
    enum option_flags flags;

    enum option_scope scope;
    const struct value_type *type;
    size_t offset;
    const char *fallback;
    const char *help;
    const char *heading; /* starts a group in --help */

    const char *means; /* "name=value ..." */
    translation_fn *translate;
    const char *refusal; /* what to use instead */
};

extern const struct option options[];
extern const size_t option_count;

const struct option *option_find(const char *name);
const struct option *option_for_foreign_variable(const char *variable);

/* The name most like this one, or NULL if none is close. The caller frees it. */
char *option_nearest(const char *name, bool ours_only);

/* ROLLCALL_NAME. The caller frees it. */
char *option_variable(const struct option *option);

/* A record is a struct settings or a struct program, as the scope says. */
void *option_field(const struct option *option, const void *record);
void options_pack(enum option_scope scope, const void *record, struct evbuffer *out);
void options_unpack(enum option_scope scope, void *record, struct reader *in);
void options_clear(enum option_scope scope, void *record);

bool options_any_set(enum option_scope scope, const void *record);

/* Fills in the fields that `record` has not set, of the options that have all of these flags. */
void options_inherit(enum option_scope scope, void *record, const void *from,
                     enum option_flags flags);

#endif
