#include "launcher/plan/sources.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "launcher/plan/hostfile.h"
#include "launcher/plan/local.h"
#include "launcher/plan/osc.h"
#include "launcher/plan/place.h"
#include "launcher/plan/rankfile.h"

bool sources_are_named(const struct request *request)
{
    return allocation_is_narrowed(request) || request->settings.rankfile;
}

static struct host *find_offered(struct sources *sources, size_t index)
{
    const char *login = sources->offer->hosts[index].login;
    return hosts_intern(&sources->hosts, strchr(login, '@') ? strchr(login, '@') + 1 : login);
}

static void read_offer(struct sources *sources)
{
    struct hostlist *list = &sources->offered.list;
    for (size_t i = 0; sources->offer && i < sources->offer->count; i++) {
        const struct mention mention = {find_offered(sources, i), sources->offer->hosts[i].slots};
        mention.host->local = sources->offer->hosts[i].local;
        APPEND(list->mentions, list->count, mention);
    }
}

/* Gives each host of the offer a tally that is one more than its place there, and others none. */
static void mark_offered(struct sources *sources)
{
    for (size_t i = 0; i < sources->hosts.count; i++)
        sources->hosts.all[i]->tally = 0;
    for (size_t i = 0; i < sources->offer->count; i++) {
        struct host *host = find_offered(sources, i);
        const char *login = sources->offer->hosts[i].login;
        if (!host->user || host->local ||
            (starts_with(login, host->user) && login[strlen(host->user)] == '@'))
            host->tally = i + 1;
    }
}

static bool is_all_offered(struct sources *sources)
{
    mark_offered(sources);
    for (const struct hostlist *list = sources->lists; list < sources->lists + sources->list_count;
         list++) {
        for (size_t i = 0; i < list->count; i++) {
            if (!list->mentions[i].host->tally)
                return false;
        }
    }
    return true;
}

/* A host file that lists the whole pool, as $PBS_NODEFILE does, leaves the choice to the pool. But
 * without a count, it is the file that says how many ranks each host gets. */
static bool pins_ranks(const struct sources *sources, const struct request *request)
{
    const struct settings *settings = &request->settings;
    for (size_t i = 0; i < request->program_count; i++) {
        const struct program *program = &request->programs[i];
        if (program->hosts.count || (settings->hostfile && !program->count))
            return true;
    }
    struct hostlist listed = place_merged(&sources->pool);
    const bool partial = listed.count < sources->offered.list.count;
    hostlist_clear(&listed);
    return partial || settings->rankfile || settings->osc_file;
}

static int read_lists(struct sources *sources, const struct job *job, struct error *error)
{
    const struct request *request = &job->request;
    const char *hostfile = request->settings.hostfile;
    /* A request that names hosts is placed as it would be with no pool. */
    const bool takes_offer = sources->offer && !sources_are_named(request);
    if (!takes_offer &&
        allocation_find(&sources->allocation, &sources->hosts, request, &job->env, error) < 0)
        return -1;
    read_offer(sources);
    if (hostfile && hostfile_read(&sources->pool, &sources->hosts, hostfile, error) < 0)
        return -1;
    for (size_t i = 0; i < request->program_count; i++) {
        const struct words *given = &request->programs[i].hosts;
        for (size_t j = 0; j < given->count; j++) {
            if (hostlist_parse(&sources->lists[i], &sources->hosts, given->items[j],
                               &(struct host_details){0}, error) < 0)
                return FAIL_WITHIN(error, "--host: ");
        }
    }
    if (!hostfile && !sources->lists[0].count &&
        !allocation_fill(takes_offer ? &sources->offered : &sources->allocation, &sources->pool)) {
        char *name = local_host_name();
        APPEND(sources->pool.mentions, sources->pool.count,
               (struct mention){hosts_intern(&sources->hosts, name), 0});
        free(name);
    }
    return 0;
}

/* A rank file takes the place of every other list. */
static int read_rankfile(struct sources *sources, struct job *job, struct error *error)
{
    const bool named = sources->lists[0].count;
    struct hostlist known = place_merged(named ? &sources->lists[0] : &sources->pool);
    for (size_t i = 0; i < sources->list_count; i++)
        hostlist_clear(&sources->lists[i]);
    const int result = rankfile_read(&sources->lists[0], &job->rank_slots, &sources->hosts, &known,
                                     job->request.settings.rankfile, error);
    const bool within = result < 0 || !named || place_pick(sources->lists, 1, &known, error) == 0;
    hostlist_clear(&known);
    return within ? result : FAIL_WITHIN(error, "--rankfile with --host: ");
}

static int pick(struct sources *sources, const struct settings *settings, struct error *error)
{
    const char *option = settings->rankfile ? "--rankfile" : "--host";
    /* The pool has looked its own hosts up already. */
    if (sources->hosts.count > sources->offered.list.count) {
        local_identify(&sources->hosts);
        allocation_match_names(&sources->offered, &sources->hosts);
    }
    allocation_match_names(&sources->allocation, &sources->hosts);
    place_merge_names(&sources->pool);
    if (settings->hostfile && allocation_pick(&sources->allocation, &sources->pool, 1, error) < 0)
        return FAIL_WITHIN(error, "%s: ", settings->hostfile);
    for (size_t i = 0; i < sources->list_count; i++)
        place_merge_names(&sources->lists[i]);
    if (settings->hostfile &&
        place_pick(sources->lists, sources->list_count, &sources->pool, error) < 0)
        return FAIL_WITHIN(error, "%s with %s: ", option, settings->hostfile);
    if (!settings->hostfile &&
        allocation_pick(&sources->allocation, sources->lists, sources->list_count, error) < 0)
        return FAIL_WITHIN(error, "%s: ", option);
    return 0;
}

static int narrow(struct hostlist *list, const struct settings *settings, struct error *error)
{
    const size_t before = list->count;
    uint32_t hosts = 0;
    list->count = 0;
    for (size_t i = 0; i < before; i++)
        list->mentions[i].host->tally = 0;
    for (size_t i = 0; i < before; i++) {
        struct host *host = list->mentions[i].host;
        if (settings->no_local && host->local)
            continue;
        host->tally = host->tally ? host->tally : ++hosts;
        if (!settings->host_count || host->tally <= settings->host_count)
            list->mentions[list->count++] = list->mentions[i];
    }
    if (before && !list->count)
        return FAIL(error, "--nolocal leaves no host");
    if (before && hosts < settings->host_count)
        return FAIL(error, "%u hosts are wanted, and %u %s known", settings->host_count, hosts,
                    hosts == 1 ? "is" : "are");
    return 0;
}

int sources_read(struct sources *sources, struct job *job, struct error *error)
{
    struct settings *settings = &job->request.settings;
    sources->list_count = job->request.program_count;
    sources->lists = xcalloc(sources->list_count, sizeof *sources->lists);
    if (read_lists(sources, job, error) < 0 ||
        (settings->rankfile && read_rankfile(sources, job, error) < 0) ||
        pick(sources, settings, error) < 0)
        return -1;
    sources->pinned = sources->offer && pins_ranks(sources, &job->request);
    /* From here on the first program has a list, and each of the rest its own or none. */
    sources->first_from_pool = !sources->lists[0].count;
    if (sources->first_from_pool) {
        sources->lists[0] = sources->pool;
        sources->pool = (struct hostlist){0};
    }
    for (size_t i = 0; !settings->rankfile && i < sources->list_count; i++) {
        if (narrow(&sources->lists[i], settings, error) < 0)
            return -1;
    }
    if (sources->offer && is_all_offered(sources))
        settings->agent = AGENT_POOL;
    else
        sources->offer = NULL;
    return 0;
}

static void clear_lists(struct sources *sources)
{
    for (size_t i = 0; i < sources->list_count; i++)
        hostlist_clear(&sources->lists[i]);
    hostlist_clear(&sources->pool);
    allocation_clear(&sources->allocation);
    allocation_clear(&sources->offered);
}

void sources_confine(struct sources *sources, const struct layout *layout)
{
    clear_lists(sources);
    for (size_t i = 0; i < sources->hosts.count; i++)
        sources->hosts.all[i]->node = -1;
    struct hostlist *list = &sources->lists[0];
    for (size_t node = 0; node < layout->nodes.count; node++) {
        struct host *host = hosts_intern(&sources->hosts, layout->nodes.items[node]);
        host->node = (int)node;
        APPEND(list->mentions, list->count, (struct mention){host, 0});
    }
    const struct rankset world = {&(struct rank_range){0, layout->size}, 1};
    for (size_t i = 0; i < layout->block_count; i++)
        list->mentions[layout->blocks[i].node].slots +=
            layout_overlap(layout, &layout->blocks[i], &world);
}

void sources_clear(struct sources *sources)
{
    clear_lists(sources);
    free(sources->lists);
    hosts_clear(&sources->hosts);
}

/* What the hardware of a list's hosts decides. */
enum measure {
    MEASURE_NOTHING,
    MEASURE_OBJECTS, /* ppr:2:socket gives two slots for each socket */
    MEASURE_SLOTS,   /* Open MPI gives a host that has no count a slot for each core */
    MEASURE_LIMIT,   /* --nooversubscribe gives it no more ranks than cores */
};

static enum measure measure_for(const struct sources *sources, size_t index,
                                const struct settings *settings, struct mapping *mapping)
{
    struct error checked_before;
    mapping_parse(mapping, settings->map_by, &checked_before);
    if (settings->rankfile || settings->ranks_per_host)
        return MEASURE_NOTHING;
    if (mapping->per_object)
        return MEASURE_OBJECTS;
    if (settings->dialect == DIALECT_OPENMPI)
        return index == 0 && sources->first_from_pool && !sources->allocation.list.count
                   ? MEASURE_SLOTS
                   : MEASURE_NOTHING;
    return settings->oversubscribe == ANSWER_NO && !place_has_slot_counts(&sources->lists[index])
               ? MEASURE_LIMIT
               : MEASURE_NOTHING;
}

struct hostlist sources_to_measure(struct sources *sources, const struct settings *settings)
{
    struct hostlist wanted = {0};
    for (size_t i = 0; i < sources->list_count; i++) {
        const struct hostlist *list = &sources->lists[i];
        struct mapping mapping;
        const enum measure measure = measure_for(sources, i, settings, &mapping);
        place_count_mentions(list);
        for (size_t j = 0; measure != MEASURE_NOTHING && j < list->count; j++) {
            const struct mention *mention = &list->mentions[j];
            if (measure == MEASURE_OBJECTS || (!mention->slots && mention->host->tally == 1))
                APPEND(wanted.mentions, wanted.count, *mention);
        }
    }
    place_set_slots(&wanted, 1);
    if (!sources->offer || !wanted.count)
        return wanted;
    mark_offered(sources);
    for (size_t i = 0; i < wanted.count; i++) {
        struct host *host = wanted.mentions[i].host;
        memcpy(host->objects, sources->offer->hosts[host->tally - 1].size.objects,
               sizeof host->objects);
    }
    hostlist_clear(&wanted);
    return wanted;
}

static void apply_measure(struct hostlist *list, enum measure measure,
                          const struct mapping *mapping)
{
    if (measure == MEASURE_OBJECTS)
        place_set_slots(list, 1);
    for (struct mention *mention = list->mentions; mention < list->mentions + list->count;
         mention++) {
        struct host *host = mention->host;
        const uint32_t cores = host->objects[LEVEL_CORE];
        if (measure == MEASURE_OBJECTS)
            mention->slots = (uint32_t)MIN(
                (uint64_t)mapping->per_object * host->objects[mapping->level], LAYOUT_MAX_RANKS);
        else if (measure == MEASURE_SLOTS && cores)
            mention->slots = cores;
        else if (measure == MEASURE_LIMIT && (!host->max_slots || cores < host->max_slots))
            host->max_slots = cores;
    }
}

int sources_settle(struct sources *sources, struct request *request, struct error *error)
{
    const struct settings *settings = &request->settings;
    for (size_t i = 0; i < sources->list_count; i++) {
        struct mapping mapping;
        if (sources->lists[i].count)
            apply_measure(&sources->lists[i], measure_for(sources, i, settings, &mapping),
                          &mapping);
        if (settings->ranks_per_host && !settings->rankfile)
            place_set_slots(&sources->lists[i], settings->ranks_per_host);
    }
    if (!settings->osc_file)
        return 0;
    struct hostlist pool = sources->lists[0];
    sources->lists[0] = (struct hostlist){0};
    const int result = osc_fill(request, &pool, sources->lists, error);
    hostlist_clear(&pool);
    return result;
}
