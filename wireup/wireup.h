/* The set of faces that a job's ranks are offered on one host. */
#ifndef WIREUP_WIREUP_H
#define WIREUP_WIREUP_H

#include "wireup/exchange.h"

/* The values of --pmi. Check-in is offered with each. */
enum wireup_offer {
    OFFER_AUTO,
    OFFER_PMIX,
    OFFER_PMI,
    OFFER_PORT,
    OFFER_NONE,
    OFFER_LAZY_PMIX, /* auto, under Open MPI's dialect */
    OFFER_COUNT,
};

struct wireup;

/* Takes out what an enclosing launcher left for its own ranks. */
void wireup_forget_outer_job(struct env *env);

/* Adds to `env` what every rank of this host needs. */
struct wireup *wireup_create(struct exchange *exchange, enum wireup_offer offer, struct env *env,
                             struct error *error);
void wireup_destroy(struct wireup *wireup);

/* `fd` becomes a descriptor for the rank to inherit, if it needs one. The caller closes it. */
int wireup_prepare_rank(struct wireup *wireup, uint32_t rank, struct env *env, int *fd,
                        struct error *error);

/* Call when a rank has exited and before judging it: its last message may still be unread. */
void wireup_settle(struct wireup *wireup, uint32_t rank);

/* Tells the ranks that can be told that a process of any job has failed. */
void wireup_mourn(struct wireup *wireup, uint32_t process);

void wireup_receive(struct wireup *wireup, struct span message);

/* The port of the check-in socket, from an environment that wireup_create has filled. */
uint16_t wireup_checkin_port(const struct env *env);

#endif
