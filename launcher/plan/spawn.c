#include "launcher/plan/spawn.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "launcher/agents/choice.h"
#include "launcher/plan/context.h"
#include "launcher/plan/local.h"
#include "launcher/plan/place.h"
#include "launcher/request/options.h"
#include "wireup/wireup.h"

/* The parent's settings hold, but for those that placed its own ranks. */
static void inherit(struct job *job, const struct job *parent)
{
    static const char *const own[] = {"map-by", "rank-by", "rankfile", "report-bindings"};
    struct settings *settings = &job->request.settings;
    options_inherit(SCOPE_LAUNCH, settings, &parent->request.settings, 0);
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        const struct option *option = option_find(own[i]);
        value_clear(option->type->storage, option_field(option, settings));
    }
    settings->stdin_target = STDIN_NONE;
    job->name = xstrdup(parent->name);
    job->secret_name = xstrdup(parent->secret_name);
    job->universe_size = parent->universe_size;
    env_import(&job->env, parent->env.entries.items);
    job->directory = xstrdup(parent->directory);
    job->launcher_pid = parent->launcher_pid;
    job->umask = parent->umask;
    job->on_terminal = parent->on_terminal;
    job->rows = parent->rows;
    job->columns = parent->columns;
}

static char *copy_of(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

/* A runtime may pass on its whole environment, with what we told its own job. */
static void add_variables(struct env *env, const struct env *asked)
{
    static const char *const ours[] = {"ROLLCALL_*",
                                       "OMPI_COMM_WORLD_*",
                                       "OMPI_MCA_btl_sm_backing_directory",
                                       "OMPI_MCA_btl_vader_backing_directory",
                                       "MPI_LOCAL*",
                                       "PALS_*",
                                       NULL};
    struct env theirs = {0};
    env_merge(&theirs, asked);
    wireup_forget_outer_job(&theirs);
    env_remove(&theirs, ours, NULL);
    env_merge(env, &theirs);
    env_clear(&theirs);
}

static void add_program(struct request *request, const struct spawn_program *asked,
                        const struct program *parent)
{
    struct program *program = request_add_program(request);
    const char *directory = asked->directory ? asked->directory : parent->directory;
    const bool beneath = asked->directory && *directory != '/' && parent->directory;
    *program = (struct program){
        .count = asked->count,
        .directory =
            beneath ? xasprintf("%s/%s", parent->directory, directory) : copy_of(directory),
        .path = copy_of(asked->path ? asked->path : parent->path),
        .inherited = copy_of(parent->inherited),
        .set = copy_of(asked->set),
        .bind_to = xstrdup("none"),
    };
    words_extend(&program->argv, &asked->argv);
    env_merge(&program->env, &parent->env);
    add_variables(&program->env, &asked->env);
}

static void add_mentions(struct hostlist *list, const struct hostlist *more)
{
    for (size_t i = 0; i < more->count; i++)
        APPEND(list->mentions, list->count, more->mentions[i]);
}

/* Each host of the first job's lists once. Programs that name the same host share its slots. */
static struct hostlist launch_slots(const struct sources *sources)
{
    struct hostlist all = {0};
    for (size_t i = 0; i < sources->list_count; i++) {
        struct hostlist list = place_merged(&sources->lists[i]);
        add_mentions(&all, &list);
        hostlist_clear(&list);
    }
    struct hostlist slots = place_merged(&all);
    for (size_t i = 0; i < slots.count; i++)
        slots.mentions[i].slots = 0;
    for (size_t i = 0; i < all.count; i++) {
        struct mention *merged = &slots.mentions[all.mentions[i].host->tally - 1];
        merged->slots = MAX(merged->slots, all.mentions[i].slots);
    }
    hostlist_clear(&all);
    return slots;
}

/* Whether one is the other, or the other without its domain. */
static bool is_same_name(const char *one, const char *other)
{
    const size_t length = MIN(strlen(one), strlen(other));
    return strncasecmp(one, other, length) == 0 && strchr(".", one[length]) &&
           strchr(".", other[length]);
}

/* By name alone, since nothing may block the head. To a rank, localhost is its own host. */
static const struct mention *find_host(const struct spawn_setting *setting,
                                       const struct hostlist *known, const char *name)
{
    char *own = local_host_name();
    const uint32_t callers = job_host_of(setting->parent, setting->rank) + 1;
    const struct mention *found = NULL;
    for (size_t i = 0; !found && i < known->count; i++) {
        const struct host *host = known->mentions[i].host;
        if (local_is_loopback(name)
                ? host->daemon == callers
                : is_same_name(name, host->name) || (host->local && is_same_name(name, own)))
            found = &known->mentions[i];
    }
    free(own);
    return found;
}

/* These may also be hosts of the host file or the batch job that the first job left out. */
static int find_named(const struct spawn_setting *setting, const struct hostlist *slots,
                      const char *text, struct hostlist *list, struct error *error)
{
    struct hostlist known = {0};
    add_mentions(&known, slots);
    add_mentions(&known, &setting->sources->pool);
    add_mentions(&known, &setting->sources->allocation.list);
    struct hosts names = {0};
    int result = hostlist_parse(list, &names, text, &(struct host_details){0}, error);
    for (size_t i = 0; result == 0 && i < list->count; i++) {
        struct mention *named = &list->mentions[i];
        const struct mention *found = find_host(setting, &known, named->host->name);
        if (found)
            *named = (struct mention){found->host, named->slots ? named->slots : found->slots};
        else
            result = FAIL(error, "%s is not one of the launch's hosts", named->host->name);
    }
    hosts_clear(&names);
    hostlist_clear(&known);
    return result;
}

/* Takes free slots first. When there are none, every slot gets a second rank, and so on. But
 * if there is a rank for each slot that was `named`, they go as the list says. */
static int place(struct job *job, const struct hostlist *list, uint32_t count, bool named,
                 struct error *error)
{
    const struct settings *settings = &job->request.settings;
    struct hostlist hosts = place_merged(list);
    uint32_t passes = UINT32_MAX;
    for (size_t i = 0; i < hosts.count; i++)
        passes = MIN(passes, hosts.mentions[i].host->placed / hosts.mentions[i].slots);
    struct hostlist vacant = {0};
    for (size_t i = 0; i < hosts.count; i++) {
        const struct mention *mention = &hosts.mentions[i];
        const uint32_t used = mention->host->placed - passes * mention->slots;
        if (used < mention->slots)
            APPEND(vacant.mentions, vacant.count,
                   (struct mention){mention->host, mention->slots - used});
    }
    const uint32_t fitting = (uint32_t)MIN(count, place_count_slots(&vacant));
    const uint32_t first = named && count >= place_count_slots(list) ? 0 : fitting;
    place_ranks(&job->layout, &vacant, first, (struct style){0});
    place_ranks(&job->layout, list, count - first, (struct style){0});
    hostlist_clear(&vacant);
    hostlist_clear(&hosts);
    const bool strict = settings->oversubscribe == ANSWER_UNSAID
                            ? settings->dialect == DIALECT_OPENMPI
                            : settings->oversubscribe == ANSWER_NO;
    if (strict && (passes || fitting < count) && place_has_slot_counts(list))
        return FAIL(error, "it needs %u slot%s, and %u are free; --oversubscribe allows that",
                    count, count > 1 ? "s" : "", passes ? 0 : fitting);
    return 0;
}

static int place_all(struct job *job, const struct spawn_setting *setting,
                     const struct spawn_order *order, struct error *error)
{
    const struct hosts *hosts = &setting->sources->hosts;
    for (size_t i = 0; i < hosts->count; i++) {
        struct host *host = hosts->all[i];
        /* It may be tried again. One that was numbered for a spawn that failed is not there. */
        if (host->daemon > setting->host_count ||
            (host->daemon && setting->hosts[host->daemon - 1].lost))
            host->daemon = 0;
        host->node = -1;
        host->placed = host->daemon ? setting->hosts[host->daemon - 1].running : 0;
    }
    struct hostlist slots = launch_slots(setting->sources);
    int result = 0;
    for (size_t i = 0; result == 0 && i < order->program_count; i++) {
        const struct spawn_program *program = &order->programs[i];
        struct hostlist named = {0};
        if (program->hosts)
            result = find_named(setting, &slots, program->hosts, &named, error);
        if (result == 0)
            result = place(job, named.count ? &named : &slots, program->count, named.count, error);
        hostlist_clear(&named);
    }
    hostlist_clear(&slots);
    for (size_t i = 0; result == 0 && i < hosts->count; i++) {
        const struct host *host = hosts->all[i];
        if (host->max_slots && host->placed > host->max_slots)
            result = FAIL(error, "%s would have %u ranks, and may have at most %u", host->name,
                          host->placed, host->max_slots);
    }
    return result;
}

static int check(const struct spawn_setting *setting, const struct spawn_order *order,
                 struct error *error)
{
    uint64_t processes = setting->process_count;
    for (size_t i = 0; i < order->program_count; i++) {
        if (!order->programs[i].argv.count || !order->programs[i].count)
            return FAIL(error, "each program needs a name and at least one rank");
        processes += order->programs[i].count;
    }
    if (processes > LAYOUT_MAX_RANKS)
        return FAIL(error, "%" PRIu64 " ranks in all are more than the limit of %d", processes,
                    LAYOUT_MAX_RANKS);
    return order->program_count && order->preputs.count % 2 == 0
               ? 0
               : FAIL(error, "the request is not complete");
}

int plan_spawn(struct plan *plan, const struct spawn_setting *setting,
               const struct spawn_order *order, struct error *error)
{
    const struct job *parent = setting->parent;
    struct job *job = &plan->job;
    *plan = (struct plan){.job = {.id = setting->process_count, .spawn = setting->spawn_count + 1}};
    inherit(job, parent);
    if (check(setting, order, error) < 0 || place_all(job, setting, order, error) < 0)
        return -1;
    for (size_t i = 0; i < order->program_count; i++)
        add_program(&job->request, &order->programs[i], job_program_of(parent, setting->rank));
    words_extend(&job->preputs, &order->preputs);
    plan_number_hosts(plan, &setting->sources->hosts, setting->host_count);
    job->node_ranks = xcalloc(job->layout.nodes.count, sizeof *job->node_ranks);
    for (size_t node = 0; node < job->layout.nodes.count; node++) {
        if (job->hosts[node] < setting->host_count)
            job->node_ranks[node] = setting->hosts[job->hosts[node]].started;
    }
    if (job->request.settings.name_transform && context_transform_names(job, error) < 0)
        return -1;
    job->first_address = xstrdup(job->layout.nodes.items[0]);
    if (plan->logins.count && agent_choose(plan, &setting->sources->allocation, error) < 0)
        return -1;
    return plan->logins.count > plan->first_is_local ? context_locate_programs(job, error) : 0;
}
