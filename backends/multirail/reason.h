/* A failure in words. The library cannot link util/, and shares its parsers with the launcher. */
#ifndef BACKENDS_MULTIRAIL_REASON_H
#define BACKENDS_MULTIRAIL_REASON_H

#include <stdio.h>

struct reason {
    char text[512];
};

/* Worth `result`, for `return BECAUSE(reason, -EINVAL, ...)`. */
#define BECAUSE(reason, result, ...)                                                               \
    (snprintf((reason)->text, sizeof(reason)->text, __VA_ARGS__), (result))

#endif
