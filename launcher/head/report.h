/* Puts what happened to a launch's ranks into words, and into JSON. */
#ifndef LAUNCHER_HEAD_REPORT_H
#define LAUNCHER_HEAD_REPORT_H

#include <stdio.h>

#include "launcher/head/verdict.h"
#include "launcher/plan/roster.h"

/* "rank 3 on n2", or "ranks 0-3 on n1, 1 of spawn 2 on n3". The caller frees it. */
char *report_name_ranks(const struct roster *roster, const struct rankset *ranks);

/* Adds a line for each of the first few ways in which ranks failed, leaving out the ranks in `told`
 * and adding the rest to it. */
void report_failures(const struct roster *roster, const struct verdict *verdict,
                     struct rankset *told, struct words *lines);

void report_write_json(FILE *out, const struct roster *roster, const struct verdict *verdict,
                       const struct words *messages);

#endif
