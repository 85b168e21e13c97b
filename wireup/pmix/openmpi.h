/* What Open MPI needs to be told beyond PMIx. */
#ifndef WIREUP_PMIX_OPENMPI_H
#define WIREUP_PMIX_OPENMPI_H

#include "wireup/exchange.h"

void openmpi_prepare(const struct exchange_job *job, struct env *env);

#endif
