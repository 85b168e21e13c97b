/* Tells libpmix about a job: all that a rank can learn with PMIx_Get before any fence. */
#ifndef WIREUP_PMIX_REGISTER_H
#define WIREUP_PMIX_REGISTER_H

#include "wireup/hub.h"

/* libpmix does things in the order asked, so only one who goes on to ask it for a rank's variables
 * has to `wait`. */
int register_job(const struct hub *hub, const struct exchange_job *job, bool wait,
                 struct error *error);

/* This is also when libpmix removes the files that the job's ranks have asked it to. */
void deregister_job(const struct exchange_job *job, bool wait);

#endif
