/* How far a batch has come: on a terminal a bar, and at the end a summary. */
#ifndef LAUNCHER_POOL_PROGRESS_H
#define LAUNCHER_POOL_PROGRESS_H

#include <time.h>

#include "util/alloc.h"

struct progress {
    size_t total;
    size_t skipped; /* they succeeded in an earlier run */
    size_t succeeded;
    size_t failed;
    time_t began;
};

void progress_draw(const struct progress *progress);

/* A message that takes the bar's place. */
PRINTF_LIKE(1, 2) void progress_say(const char *format, ...);

void progress_summarize(const struct progress *progress, const char *directory);

#endif
