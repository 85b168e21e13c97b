/* The option table. It drives parsing, defaults, the environment, --help and the wire format. */
#ifndef LAUNCHER_REQUEST_OPTIONS_H
#define LAUNCHER_REQUEST_OPTIONS_H

#include "launcher/request/values.h"

enum option_scope {
    SCOPE_LAUNCH,  /* a field of struct settings */
    SCOPE_PROGRAM, /* a field of struct program */
};

enum option_flags {
    OPTION_COMMON = 1,      /* shown by plain --help */
    OPTION_NO_VARIABLE = 2, /* cannot be set from the environment */
    OPTION_NOT_INHERITED =
        4, /* its variable is kept from ranks, which may launch jobs of their own */
};

struct option {
    const char *name;
    const char *aliases; /* separated by spaces */
    const char *value;   /* as --help shows it; NULL for a flag */
    const struct value_type *type;
    enum option_scope scope;
    size_t offset;
    const char *fallback;
    const char *variable; /* another launcher's, which ROLLCALL_NAME overrides */
    enum option_flags flags;
    const char *help;
    const char *heading; /* starts a group in --help */
};

extern const struct option options[];
extern const size_t option_count;

const struct option *option_find(const char *name);

/* The name most like this one, or NULL if none is close. The caller frees it. */
char *option_nearest(const char *name);

/* ROLLCALL_NAME. The caller frees it. */
char *option_variable(const struct option *option);

/* `record` is a struct settings or a struct program, as the scope says. */
int option_set(const struct option *option, void *record, const char *text, struct error *error);
void options_pack(enum option_scope scope, const void *record, struct evbuffer *out);
void options_unpack(enum option_scope scope, void *record, struct reader *in);
void options_clear(enum option_scope scope, void *record);

#endif
