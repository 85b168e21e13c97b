/* The grammar of --map-by, --rank-by, --bind-to, --mem-bind and --gpu-bind. Their values travel as
 * text, and are read once to check them and again where they are used. */
#ifndef LAUNCHER_REQUEST_PLACEMENT_H
#define LAUNCHER_REQUEST_PLACEMENT_H

#include "util/error.h"
#include "util/rankset.h"

/* The parts of a host, smallest first. */
enum level {
    LEVEL_THREAD,
    LEVEL_CORE,
    LEVEL_L1,
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_NUMA,
    LEVEL_SOCKET,
    LEVEL_HOST,
    LEVELS,
    LEVEL_SLOT = LEVELS, /* none in particular */
};

enum answer {
    ANSWER_UNSAID,
    ANSWER_NO,
    ANSWER_YES
};

struct mapping {
    enum level level;
    uint32_t per_object; /* ppr:K:..., or 0 */
    uint32_t cpus;       /* :PE=n, or 0 */
    enum answer oversubscribe;
    bool no_local;
};

/* A set of numbers for each local rank in turn. A rankset holds CPUs or devices just as well. */
struct number_lists {
    struct rankset *sets;
    size_t count;
};

enum binding_kind {
    BIND_NONE,
    BIND_OBJECT,
    BIND_DEPTH, /* hardware threads in the order of their numbers */
    BIND_LIST,
};

struct binding {
    enum binding_kind kind;
    enum level level;
    uint32_t count; /* objects for each rank, or 0 */
    bool may_share;
    struct number_lists lists;
};

enum memory_policy {
    MEMORY_DEFAULT,
    MEMORY_LOCAL,
    MEMORY_INTERLEAVED,
    MEMORY_LISTED
};
enum gpu_policy {
    GPUS_UNSAID,
    GPUS_UNBOUND,
    GPUS_CLOSEST,
    GPUS_LISTED
};

const char *level_name(enum level level);

/* The text may be NULL, for the default. Clear the lists afterwards, also after a failure. */
int mapping_parse(struct mapping *mapping, const char *text, struct error *error);
int ranking_parse(enum level *level, const char *text, struct error *error);
int binding_parse(struct binding *binding, const char *text, struct error *error);
int memory_parse(enum memory_policy *policy, struct number_lists *lists, const char *text,
                 struct error *error);
int gpu_parse(enum gpu_policy *policy, struct number_lists *lists, const char *text,
              struct error *error);
void number_lists_clear(struct number_lists *lists);

/* Adds "0-3,8". */
int numbers_parse(struct rankset *set, const char *text, struct error *error);

#endif
