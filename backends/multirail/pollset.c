/* A poll set over rails' completion queues. libfabric's own, fi_poll_open, is deprecated. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "backends/multirail/rest.h"

enum {
    DESCRIPTORS_PER_MEMBER = 2,
};

struct member {
    struct lane *lane;
    void *context;
};

struct multirail_pollset {
    struct member *members;
    struct pollfd *descriptors;
    int count;
    int first; /* takes turns, so that a short array of contexts starves no queue */
};

int multirail_pollset_create(struct multirail_pollset **set)
{
    *set = calloc(1, sizeof **set);
    return *set ? 0 : -ENOMEM;
}

void multirail_pollset_destroy(struct multirail_pollset *set)
{
    if (!set)
        return;
    free(set->members);
    free(set->descriptors);
    free(set);
}

static int find(const struct multirail_pollset *set, const struct multirail *rails, int rail)
{
    if (rail < 0 || rail >= rails->lane_count)
        return -EINVAL;
    for (int i = 0; i < set->count; i++)
        if (set->members[i].lane == &rails->lanes[rail])
            return i;
    return -ENOENT;
}

int multirail_pollset_add(struct multirail_pollset *set, struct multirail *rails, int rail,
                          void *context)
{
    const int found = find(set, rails, rail);
    if (found != -ENOENT)
        return found < 0 ? found : -EEXIST;
    struct member *members = reallocarray(set->members, set->count + 1, sizeof *members);
    if (!members)
        return -ENOMEM;
    set->members = members;
    struct pollfd *descriptors = reallocarray(set->descriptors, set->count + 1,
                                              DESCRIPTORS_PER_MEMBER * sizeof *descriptors);
    if (!descriptors)
        return -ENOMEM;
    set->descriptors = descriptors;
    members[set->count++] = (struct member){&rails->lanes[rail], context};
    return 0;
}

int multirail_pollset_remove(struct multirail_pollset *set, struct multirail *rails, int rail)
{
    const int found = find(set, rails, rail);
    if (found < 0)
        return found;
    set->members[found] = set->members[--set->count];
    return 0;
}

static int poll_once(struct multirail_pollset *set, void **contexts, int capacity)
{
    int found = 0;
    set->first = (set->first + 1) % set->count;
    for (int i = 0; i < set->count; i++) {
        const struct member *member = &set->members[(set->first + i) % set->count];
        struct lane *lane = member->lane;
        engine_enter(lane->engine);
        const bool has_work = lane_poll(lane) || lane->has_news;
        const bool failed = engine_leave(lane->engine, 0) < 0;
        if ((has_work || failed) && found < capacity)
            contexts[found++] = member->context;
    }
    return found;
}

static void rest_on_members(struct multirail_pollset *set, int64_t quiet_for, int64_t at_most)
{
    struct rest rest = {.descriptors = set->descriptors};
    for (int i = 0; i < set->count; i++) {
        struct lane *lane = set->members[i].lane;
        engine_enter(lane->engine);
        rest_watch_lane(&rest, lane);
        rest_watch_fd(&rest, lane->news_fd);
        engine_leave(lane->engine, 0);
    }
    rest_take(&rest, quiet_for, at_most);
}

int multirail_pollset_wait(struct multirail_pollset *set, int timeout_ms, void **contexts,
                           int capacity)
{
    if (set->count == 0 || capacity < 1)
        return -EINVAL;
    const int64_t start = clock_now(), deadline = clock_deadline(start, timeout_ms);
    for (;;) {
        const int found = poll_once(set, contexts, capacity);
        const int64_t now = clock_now();
        if (found > 0 || now >= deadline)
            return found;
        if (now - start > REST_SPIN)
            rest_on_members(set, now - start, deadline - now);
    }
}
