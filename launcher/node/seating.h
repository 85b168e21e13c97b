/* Binds this host's ranks to its hardware, if the job asks for that. */
#ifndef LAUNCHER_NODE_SEATING_H
#define LAUNCHER_NODE_SEATING_H

#include "launcher/node/ranks.h"
#include "launcher/tree/tree.h"

struct seating;

/* Works out every rank's seat, and tells the head what it has asked to know of them. */
struct seating *seating_create(struct tree *tree, const struct job *job,
                               const struct exchange_job *view, const struct env *env,
                               struct error *error);
void seating_destroy(struct seating *seating);

/* By local rank, or NULL if nothing is bound. They last as long as the seating. */
const struct rankset *seating_cpus(const struct seating *seating);

void seating_prepare_rank(const struct seating *seating, uint32_t local_rank,
                          struct rank_setup *setup);

#endif
