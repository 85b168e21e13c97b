/* A protocol through which ranks reach the exchange: check-in, PMI or PMIx. */
#pragma once

#include "wireup/wireup.h"

/* Each function does this protocol's part of the wireup_ function of the same name. All but create
 * and destroy may be NULL. */
struct wireup_protocol {
    void *(*create)(struct exchange *exchange, enum wireup_mode mode, struct env *env,
                    struct error *error);
    void (*destroy)(void *state);
    int (*prepare_rank)(void *state, uint32_t rank, struct env *env, int *fd, struct error *error);
    void (*rank_exited)(void *state, uint32_t rank);
    void (*process_failed)(void *state, uint32_t process);
    void (*receive)(void *state, struct span message);
    void (*resume)(void *state);
    bool (*wants_linkage)(const void *state, const struct words *needed);
    void (*tune_program)(const void *state, const struct linkage *linkage, const struct env *env,
                         struct env *changes);
};

extern const struct wireup_protocol checkin_protocol, pmi_protocol, pmix_protocol;
