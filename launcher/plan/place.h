/* Deals ranks out to hosts. Nothing here looks at the system. */
#ifndef LAUNCHER_PLAN_PLACE_H
#define LAUNCHER_PLAN_PLACE_H

#include "launcher/plan/hostlist.h"
#include "wireup/layout.h"

/* Replaces each other name of a host by the host's first. */
void place_merge_names(struct hostlist *list);

/* Checks that each list is within `pool`, whose slot counts fill in any that it leaves out. */
int place_pick(struct hostlist *lists, size_t count, const struct hostlist *pool,
               struct error *error);

/* Names each host once, with so many slots. */
void place_set_slots(struct hostlist *list, uint32_t slots);

/* A mention without a count is one slot. */
uint64_t place_count_slots(const struct hostlist *list);

/* Sets each host's tally to how often the list names it. */
void place_count_mentions(const struct hostlist *list);

/* Whether any mention has a count, or any host is repeated. */
bool place_has_slot_counts(const struct hostlist *list);

/* A new list that names each host once, with all its slots. */
struct hostlist place_merged(const struct hostlist *list);

/* A new list of the slots that earlier programs' ranks have left. */
struct hostlist place_unused(const struct hostlist *list);

/* How many ranks each host gets. */
enum sharing {
    SHARE_LISTED, /* the list is gone over again and again, and the ranks are in its order */
    SHARE_EVEN,   /* the same number each, whatever its slots */
    SHARE_FILLED, /* its slots, and then the same number each of the rest */
    SHARE_DEALT,  /* one to each in turn that has a slot left */
};

struct style {
    enum sharing sharing;
    bool alternate; /* consecutive ranks go to different hosts */
    bool only;      /* these are all the ranks, so a pattern that repeats is needed only once */
};

/* Adds `count` ranks to the layout, and numbers each host as it gets its first. */
void place_ranks(struct layout *layout, const struct hostlist *list, uint32_t count,
                 struct style style);

int place_check_limits(const struct layout *layout, const struct hosts *hosts, struct error *error);

#endif
