/* The MPICH family keeps shared memory directly in /dev/shm and leaves it there when a job is cut
 * short. No variable moves those files, so we work out their names and remove them with the job. */
#ifndef WIREUP_PMI_LEFTOVERS_H
#define WIREUP_PMI_LEFTOVERS_H

#include "wireup/exchange.h"

/* The files that are named after the job. */
void leftovers_expect(const struct exchange *exchange);

/* The files with random names, which a rank tells its neighbours of by putting this value. */
void leftovers_notice(const struct exchange *exchange, const char *value);

#endif
