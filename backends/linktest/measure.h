/* Measures the link between two ranks. */
#ifndef BACKENDS_LINKTEST_MEASURE_H
#define BACKENDS_LINKTEST_MEASURE_H

#include "backends/linktest/survey.h"
#include "backends/multirail/rollcall-multirail.h"

/* Both ranks call this, and one leads. Only the leader gets figures, and only if the link works. */
struct figures measure(struct multirail *rails, int partner, bool leads, int duration_ms);

#endif
