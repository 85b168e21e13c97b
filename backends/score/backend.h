/* The launcher's half of PM/SCore. */
#ifndef BACKENDS_SCORE_BACKEND_H
#define BACKENDS_SCORE_BACKEND_H

#include "backends/backend.h"

extern const struct backend score_backend;

#endif
