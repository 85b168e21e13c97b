#include "launcher/plan/osc.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/param.h>

#include "launcher/plan/place.h"

struct filling {
    struct hostlist free; /* each host once, with the slots that it has left */
    uint32_t cap;
};

static void take(struct filling *filling, struct mention *host, uint32_t most,
                 struct hostlist *list)
{
    const uint32_t count = MIN(MIN(most, host->slots), filling->cap);
    if (count)
        APPEND(list->mentions, list->count, (struct mention){host->host, count});
    host->slots -= count;
    filling->cap -= count;
}

static void fill_line(struct filling *filling, struct program *program, struct hostlist *list)
{
    struct mention *const hosts = filling->free.mentions;
    const uint32_t before = filling->cap;
    for (size_t glob = 0; glob < program->globs.count; glob++) {
        for (size_t i = 0; i < filling->free.count; i++) {
            if (fnmatch(program->globs.items[glob], hosts[i].host->name, FNM_CASEFOLD) == 0)
                take(filling, &hosts[i], 1, list);
        }
    }
    for (size_t i = 0; !program->globs.count && i < filling->free.count; i++)
        take(filling, &hosts[i], program->count - (before - filling->cap), list);
    program->count = before - filling->cap;
}

int osc_fill(struct request *request, const struct hostlist *pool, struct hostlist *lists,
             struct error *error)
{
    struct filling filling = {place_merged(pool),
                              request->rank_cap ? request->rank_cap : LAYOUT_MAX_RANKS};
    size_t kept = 0;
    for (size_t i = 0; i < request->program_count; i++) {
        struct program *program = &request->programs[i];
        struct hostlist list = {0};
        fill_line(&filling, program, &list);
        hostlist_clear(&lists[i]);
        if (program->count) {
            lists[kept] = list;
            request->programs[kept++] = *program;
        } else {
            program_clear(program);
        }
    }
    request->program_count = kept;
    hostlist_clear(&filling.free);
    return kept ? 0
                : FAIL(error, "%s: no line matches any of the job's hosts",
                       request->settings.osc_file);
}
