#ifndef LAUNCHER_REQUEST_HELP_H
#define LAUNCHER_REQUEST_HELP_H

#include <stdbool.h>
#include <stdio.h>

/* One screen with the common options, or all of them in groups. */
void help_print(FILE *out, bool all);

#endif
