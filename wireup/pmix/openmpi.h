/* What Open MPI needs to be told beyond PMIx. */
#ifndef WIREUP_PMIX_OPENMPI_H
#define WIREUP_PMIX_OPENMPI_H

#include "wireup/exchange.h"

void openmpi_prepare(const struct exchange_job *job, struct env *env);

/* Whether ULFM is on. Without it, Open MPI aborts on being told of a dead rank. */
bool openmpi_tolerates_faults(const struct env *env);

#endif
