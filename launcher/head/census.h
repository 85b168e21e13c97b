/* Asks every host which of a job's ranks are waiting in a collective, and says who they wait for.
 */
#ifndef LAUNCHER_HEAD_CENSUS_H
#define LAUNCHER_HEAD_CENSUS_H

#include "launcher/head/verdict.h"
#include "launcher/plan/roster.h"
#include "launcher/tree/tree.h"

struct census;

typedef void census_say_fn(void *owner, const char *text);

struct census *census_create(struct event_base *loop, struct tree *tree,
                             const struct roster *roster, const struct job *job,
                             const struct verdict *verdict, census_say_fn *say, void *owner);
void census_destroy(struct census *census);

/* One that was not `asked` for is a warning, and is only given if something is amiss. */
void census_take(struct census *census, bool asked);
void census_receive(struct census *census, struct reader *in);

#endif
