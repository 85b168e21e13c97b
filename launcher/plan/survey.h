/* What the daemons of a dry run have found: each host's hardware, and each rank's binding. */
#ifndef LAUNCHER_PLAN_SURVEY_H
#define LAUNCHER_PLAN_SURVEY_H

#include "launcher/plan/bind.h"

/* Each is NULL if the rank is not bound in that way. */
struct rank_binding {
    char *cpus;
    char *memory;
    char *gpus;
};

struct host_size {
    uint32_t objects[LEVELS];
};

/* Zeroed is empty. */
struct survey {
    struct host_size *hosts; /* by node */
    size_t answers;
    struct rank_binding *ranks;
    size_t rank_count;
};

void rank_binding_describe(struct rank_binding *binding, const struct seat *seat);
void rank_binding_clear(struct rank_binding *binding);

/* "cpus 0-3, memory 0, gpus 1", or "none". The caller frees it. */
char *rank_binding_format(const struct rank_binding *binding);

void survey_pack_answer(struct evbuffer *out, uint32_t node, const struct topology *topology,
                        const struct seat *seats, size_t count);

/* True once every host has answered. */
bool survey_add_answer(struct survey *survey, const struct layout *layout, struct reader *in);
void survey_clear(struct survey *survey);

#endif
