/* Tells every host which ranks have exited, so that each can see whether its own wait in vain.
 * The news is batched: most jobs are over before any is sent. */
#ifndef LAUNCHER_HEAD_DEPARTURES_H
#define LAUNCHER_HEAD_DEPARTURES_H

#include "launcher/tree/tree.h"

struct departures;

struct departures *departures_create(struct event_base *loop, struct tree *tree,
                                     const struct job *job);
void departures_destroy(struct departures *departures);
void departures_add(struct departures *departures, const struct rank_exit *exit);

/* For hosts that have joined since. */
void departures_repeat(struct departures *departures);

#endif
