/* Gives options their values, and remembers where each came from. */
#ifndef LAUNCHER_REQUEST_ASSIGN_H
#define LAUNCHER_REQUEST_ASSIGN_H

#include <stdio.h>

#include "launcher/request/options.h"
#include "launcher/request/request.h"

enum {
    CONFIG_MOST_MIB = 4
};

/* Later ones override earlier ones. */
enum layer {
    LAYER_DEFAULT,
    LAYER_SYSTEM_FILE,
    LAYER_USER_FILE,
    LAYER_FOREIGN_VARIABLE,
    LAYER_VARIABLE,
    LAYER_JOB_FILE,
    LAYER_COMMAND_LINE,
};

/* What one option was last set to. */
struct provenance {
    enum layer layer;
    size_t program; /* how many there were then */
    struct words values;
    char *origin;
};

struct assigner {
    struct request *request;
    struct program *program; /* takes the per-program options */
    struct program *common;  /* holds them for the programs that lack their own */
    const struct env *env;
    enum layer layer;
    const char *origin; /* for --show-config */
};

/* `values` has as many words as the option takes, and for a flag, yes or no. */
int assign(const struct assigner *assigner, const struct option *option, char *const *values,
           struct error *error);
int assign_named(const struct assigner *assigner, const char *name, const char *text,
                 struct error *error);

/* If the variable is another launcher's form of an option, sets that. */
int assign_foreign_variable(const struct assigner *assigner, const char *variable, const char *text,
                            struct error *error);

const struct provenance *provenance_of(const struct request *request, const char *name);
void provenance_clear(struct request *request);

/* Every setting and its origin, as YAML. */
void provenance_print(const struct request *request, FILE *out);

#endif
