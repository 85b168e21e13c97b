/* Shows the plan of a dry run. Ranks that share a host, a program and a binding share a row. */
#ifndef LAUNCHER_CONSOLE_PREVIEW_H
#define LAUNCHER_CONSOLE_PREVIEW_H

#include <stdio.h>

#include "launcher/plan/survey.h"

/* The survey is empty if no rank is bound. */
void preview_print(FILE *out, const struct job *job, const struct survey *survey);

#endif
