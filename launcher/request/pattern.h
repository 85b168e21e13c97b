/* The patterns of labels and output files: %r rank, %h host, %s stream, and Hydra's %p and %g. */
#ifndef LAUNCHER_REQUEST_PATTERN_H
#define LAUNCHER_REQUEST_PATTERN_H

#include "wireup/layout.h"

#define PATTERN_MARKS "rhspg%"

bool pattern_has(const char *pattern, char mark);

/* %t is the time of the call. The caller frees the result. */
char *pattern_expand(const char *pattern, const struct layout *layout, uint32_t rank,
                     bool is_stderr);

#endif
