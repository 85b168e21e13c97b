/* A face is one protocol through which ranks reach the exchange. */
#ifndef WIREUP_FACE_H
#define WIREUP_FACE_H

#include "wireup/exchange.h"

/* All but create and destroy may be NULL. */
struct face {
    /* Adds the variables that every rank of this host gets. */
    void *(*create)(struct exchange *exchange, struct env *env, struct error *error);
    void (*destroy)(void *face);
    /* Adds a rank's own variables, and may give it a descriptor to inherit. */
    int (*prepare_rank)(void *face, uint32_t rank, struct env *env, int *fd, struct error *error);
    /* The rank has exited. Takes in whatever it said before that. */
    void (*settle)(void *face, uint32_t rank);
    /* A process of any job has failed, and the launch goes on without it. */
    void (*mourn)(void *face, uint32_t process);
    /* What this face sent from another host. */
    void (*receive)(void *face, struct span message);
};

extern const struct face checkin_face;
extern const struct face pmi_descriptor_face;
extern const struct face pmi_port_face;
extern const struct face pmix_lazy_face;
extern const struct face pmix_eager_face;

#endif
