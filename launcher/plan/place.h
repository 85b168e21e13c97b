/* Deals ranks out to hosts. Nothing here looks at the system. */
#ifndef LAUNCHER_PLAN_PLACE_H
#define LAUNCHER_PLAN_PLACE_H

#include "launcher/plan/hostlist.h"
#include "wireup/layout.h"

/* Replaces each other name of a host by the host's first. */
void place_merge_names(struct hostlist *list);

/* Cuts `list` down to the hosts of `pool`, whose slot counts fill in any that it leaves out. */
int place_pick(struct hostlist *list, const struct hostlist *pool, struct error *error);

/* Names each host once, with so many slots. */
void place_set_slots(struct hostlist *list, uint32_t slots);

/* A mention without a count is one slot. */
uint64_t place_count_slots(const struct hostlist *list);

/* Adds `count` ranks to the layout, and numbers each host as it gets its first. Hosts that are
 * named once each without counts get even blocks; any other list is gone over again and again.
 * If these are the `only` ranks, one pass is enough, because a layout repeats. */
void place_ranks(struct layout *layout, const struct hostlist *list, uint32_t count, bool only);

int place_check_limits(const struct layout *layout, const struct hosts *hosts, struct error *error);

#endif
