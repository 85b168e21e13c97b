#include "launcher/plan/osc.h"

#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "launcher/plan/place.h"

struct filling {
    struct hostlist free; /* each host once, with the slots that it has left */
    uint32_t cap;
    size_t full;   /* how many hosts at the start have none */
    void *by_name; /* a tree of the mentions */
};

static int compare_mentions(const void *one, const void *other)
{
    return strcasecmp(((const struct mention *)one)->host->name,
                      ((const struct mention *)other)->host->name);
}

static void keep(void *mention)
{
    (void)mention;
}

static void take(struct filling *filling, struct mention *host, uint32_t most,
                 struct hostlist *list)
{
    const uint32_t count = MIN(MIN(most, host->slots), filling->cap);
    if (count)
        APPEND(list->mentions, list->count, (struct mention){host->host, count});
    host->slots -= count;
    filling->cap -= count;
}

static void take_matches(struct filling *filling, char *glob, struct hostlist *list)
{
    /* A file may have a line for each host, so a plain name is not tried on them all. */
    if (!strpbrk(glob, "*?[\\")) {
        const struct mention wanted = {&(struct host){.name = glob}, 0};
        struct mention **found = tfind(&wanted, &filling->by_name, compare_mentions);
        if (found)
            take(filling, *found, 1, list);
        return;
    }
    for (size_t i = filling->full; i < filling->free.count; i++) {
        if (fnmatch(glob, filling->free.mentions[i].host->name, FNM_CASEFOLD) == 0)
            take(filling, &filling->free.mentions[i], 1, list);
    }
}

static void fill_line(struct filling *filling, struct program *program, struct hostlist *list)
{
    const uint32_t before = filling->cap;
    for (size_t i = 0; i < program->globs.count; i++)
        take_matches(filling, program->globs.items[i], list);
    while (!program->globs.count && filling->full < filling->free.count) {
        struct mention *host = &filling->free.mentions[filling->full];
        take(filling, host, program->count - (before - filling->cap), list);
        if (host->slots)
            break;
        filling->full++;
    }
    program->count = before - filling->cap;
}

int osc_fill(struct request *request, const struct hostlist *pool, struct hostlist *lists,
             struct error *error)
{
    struct filling filling = {
        .free = place_merged(pool),
        .cap = request->rank_cap ? request->rank_cap : LAYOUT_MAX_RANKS,
    };
    for (size_t i = 0; i < filling.free.count; i++)
        xchecked(tsearch(&filling.free.mentions[i], &filling.by_name, compare_mentions));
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
    tdestroy(filling.by_name, keep);
    hostlist_clear(&filling.free);
    return kept ? 0
                : FAIL(error, "%s: no line matches any of the job's hosts",
                       request->settings.osc_file);
}
