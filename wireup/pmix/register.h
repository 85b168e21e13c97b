/* Tells libpmix about the job: all that a rank can learn with PMIx_Get before any fence. */
#ifndef WIREUP_PMIX_REGISTER_H
#define WIREUP_PMIX_REGISTER_H

#include "wireup/exchange.h"

int register_job(const struct exchange *exchange, struct error *error);

#endif
