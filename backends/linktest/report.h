/* A finished survey, for people and for programs. */
#ifndef BACKENDS_LINKTEST_REPORT_H
#define BACKENDS_LINKTEST_REPORT_H

#include <stdio.h>

#include "backends/linktest/survey.h"

struct report {
    const struct survey *survey;
    char *const *hosts; /* names */
    char *const *rails;
};

void report_table(const struct report *report, FILE *out);
void report_json(const struct report *report, FILE *out);

#endif
