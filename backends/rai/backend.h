/* RAI: the start-up protocol of MPICH for the Cray XD1's RapidArray. */
#ifndef BACKENDS_RAI_BACKEND_H
#define BACKENDS_RAI_BACKEND_H

#include "backends/backend.h"

extern const struct backend rai_backend;

#endif
