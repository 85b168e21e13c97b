#include "launcher/plan/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "launcher/agents/choice.h"
#include "launcher/plan/context.h"
#include "launcher/plan/local.h"
#include "launcher/plan/place.h"
#include "launcher/request/options.h"
#include "util/process.h"

static int choose_style(struct style *style, const struct settings *settings,
                        const struct hostlist *list, struct error *error)
{
    struct mapping mapping;
    enum level ranking;
    if (mapping_parse(&mapping, settings->map_by, error) < 0 ||
        ranking_parse(&ranking, settings->rank_by, error) < 0)
        return -1;
    if (settings->rankfile || settings->osc_file)
        return 0;
    const bool dealt = mapping.level == LEVEL_HOST && !mapping.per_object;
    if (dealt)
        style->sharing = SHARE_DEALT;
    else if (settings->dialect == DIALECT_OPENMPI)
        style->sharing = SHARE_FILLED;
    else if (settings->dialect == DIALECT_ANY && !place_has_slot_counts(list))
        style->sharing = SHARE_EVEN;
    style->alternate = settings->rank_by ? ranking == LEVEL_HOST : dealt;
    return 0;
}

static int check_room(const struct job *job, const struct hostlist *list, uint64_t ranks,
                      struct error *error)
{
    const struct settings *settings = &job->request.settings;
    const uint64_t slots = place_count_slots(list);
    const bool openmpi = settings->dialect == DIALECT_OPENMPI;
    const bool per_object =
        settings->map_by && strncasecmp(settings->map_by, "ppr:", strlen("ppr:")) == 0;
    const bool strict = settings->oversubscribe == ANSWER_UNSAID
                            ? openmpi || per_object
                            : settings->oversubscribe == ANSWER_NO;
    if (job->layout.size + ranks > LAYOUT_MAX_RANKS)
        return FAIL(error, "%" PRIu64 " ranks are more than the limit of %d",
                    job->layout.size + ranks, LAYOUT_MAX_RANKS);
    if (ranks > slots && settings->rankfile)
        return FAIL(error, "%s: rank %" PRIu64 " is missing", settings->rankfile, slots);
    if (ranks > slots && strict && (openmpi || place_has_slot_counts(list)))
        return FAIL(error,
                    "%" PRIu64 " ranks need more than the %" PRIu64
                    " slot%s; --oversubscribe allows that",
                    ranks, slots, slots > 1 ? "s" : "");
    return 0;
}

/* Places programs that share a list. The first without a count takes the slots that are left. */
static int place_programs(struct job *job, const struct hostlist *list, struct program *programs,
                          size_t count, struct error *error)
{
    const struct settings *settings = &job->request.settings;
    const uint64_t slots = place_count_slots(list);
    uint64_t ranks = 0;
    for (size_t i = 0; i < count; i++)
        ranks += MAX(programs[i].count, 1);
    for (size_t i = 0; i < count; i++) {
        if (programs[i].count)
            continue;
        const uint64_t spare = slots > ranks ? slots - ranks : 0;
        programs[i].count = (uint32_t)MIN(1 + spare, LAYOUT_MAX_RANKS);
        ranks += spare;
    }
    struct style style = {.only = count == job->request.program_count};
    if (check_room(job, list, ranks, error) < 0 || choose_style(&style, settings, list, error) < 0)
        return -1;
    /* Programs that each name the same hosts share their slots. */
    struct hostlist unused = {0};
    if (job->layout.size && !settings->osc_file && place_has_slot_counts(list))
        unused = place_unused(list);
    const uint32_t fitting = (uint32_t)MIN(ranks, place_count_slots(&unused));
    if (fitting)
        place_ranks(&job->layout, &unused, fitting, style);
    if (ranks > fitting)
        place_ranks(&job->layout, list, (uint32_t)ranks - fitting, style);
    hostlist_clear(&unused);
    job->universe_size = settings->universe_size
                             ? settings->universe_size
                             : (uint32_t)MIN(job->universe_size + MAX(slots, ranks), INT32_MAX);
    return 0;
}

/* A --host holds for its own program and for those after it that have none. */
static int place_all(struct job *job, const struct sources *sources, struct error *error)
{
    const size_t count = job->request.program_count;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && !sources->lists[end].count;)
            end++;
        if (place_programs(job, &sources->lists[first], &job->request.programs[first], end - first,
                           error) < 0)
            return -1;
    }
    return place_check_limits(&job->layout, &sources->hosts, error);
}

void plan_number_hosts(struct plan *plan, const struct hosts *hosts, uint32_t first)
{
    plan->job.hosts = xcalloc(plan->job.layout.nodes.count, sizeof *plan->job.hosts);
    for (int local = 1; local >= 0; local--) {
        for (size_t i = 0; i < hosts->count; i++) {
            struct host *host = hosts->all[i];
            if (host->node < 0 || host->local != local)
                continue;
            if (!host->daemon) {
                plan->first_is_local |= host->local;
                words_take(&plan->logins, host->user ? xasprintf("%s@%s", host->user, host->name)
                                                     : xstrdup(host->name));
                host->daemon = first + (uint32_t)plan->logins.count;
            }
            plan->job.hosts[host->node] = host->daemon - 1;
        }
    }
}

static int check_stdin(const struct job *job, struct error *error)
{
    const uint32_t target = job->request.settings.stdin_target;
    if (target >= job->layout.size && target != STDIN_ALL && target != STDIN_NONE)
        return FAIL(error, "--stdin: there is no rank %u; the last is %u", target,
                    job->layout.size - 1);
    return 0;
}

/* With the ranks placed, works out how their hosts are reached. */
static int reach(struct plan *plan, const struct sources *sources, struct error *error)
{
    struct job *job = &plan->job;
    plan_number_hosts(plan, &sources->hosts, 0);
    /* The launch host may have been named in a way that means another host everywhere else. */
    const bool renamed = plan->first_is_local && job->hosts[0] == 0 &&
                         local_is_loopback(job->layout.nodes.items[0]) && plan->logins.count > 1;
    if (agent_choose(plan, &sources->allocation, error) < 0 ||
        (job->request.settings.name_transform && context_transform_names(job, error) < 0))
        return -1;
    job->first_address = renamed ? local_host_name() : xstrdup(job->layout.nodes.items[0]);
    return plan->logins.count > plan->first_is_local ? context_locate_programs(job, error) : 0;
}

static int complete(struct plan *plan, const struct sources *sources, struct error *error)
{
    if (context_note(&plan->job, error) < 0)
        return -1;
    /* A pool may yet move the ranks. */
    if (sources->offer)
        plan->job.hosts = xcalloc(plan->job.layout.nodes.count, sizeof *plan->job.hosts);
    return sources->offer ? 0 : reach(plan, sources, error);
}

int plan_follow_layout(struct plan *plan, struct error *error)
{
    struct job *job = &plan->job;
    if (!job->request.settings.universe_size)
        job->universe_size = job->layout.size;
    sources_confine(plan->sources, &job->layout);
    free(job->hosts);
    return reach(plan, plan->sources, error);
}

/* Asks the hosts about their hardware, by a launch of its own that starts no rank. */
static int measure(const struct job *job, const struct sources *sources,
                   const struct hostlist *hosts, plan_survey_fn *survey, struct error *error)
{
    struct plan plan = {0};
    struct request *request = &plan.job.request;
    struct settings *settings = &request->settings;
    options_inherit(SCOPE_LAUNCH, settings, &job->request.settings, OPTION_FOR_TREE);
    settings->dry_run = true;
    settings->stdin_target = STDIN_NONE;
    *request_add_program(request) = (struct program){.count = (uint32_t)hosts->count};
    words_add(&request->programs[0].argv, "true");
    env_import(&plan.job.env, job->env.entries.items);
    place_ranks(&plan.job.layout, hosts, (uint32_t)hosts->count, (struct style){0});

    struct survey answers = {0};
    int result = complete(&plan, sources, error);
    words_clear(&plan.notes);
    if (result == 0)
        result = survey(&plan, &answers);
    for (size_t i = 0; i < hosts->count; i++) {
        struct host *host = hosts->mentions[i].host;
        for (size_t level = 0; result == 0 && level < LEVELS; level++)
            host->objects[level] = answers.hosts[host->node].objects[level];
        host->node = -1;
        host->placed = host->daemon = 0;
    }
    survey_clear(&answers);
    plan_clear(&plan);
    return result;
}

static int blame_hosts(const struct sources *sources, const struct job *job, struct error *error)
{
    if (sources->offer && !sources_are_named(&job->request))
        offer_explain_misfit(sources->offer->name, error);
    return -1;
}

/* With no word of hosts or slots, a job that spawns has room for a process on each CPU. */
static void widen_universe(struct job *job, const struct sources *sources)
{
    const struct settings *settings = &job->request.settings;
    if (!settings->universe_size && !settings->ranks_per_host && !sources->allocation.list.count &&
        !sources_are_named(&job->request))
        job->universe_size = MAX(job->universe_size, process_count_cpus());
}

static int make(struct plan *plan, struct sources *sources, plan_survey_fn *survey,
                struct error *error)
{
    struct job *job = &plan->job;
    if (sources_read(sources, job, error) < 0)
        return blame_hosts(sources, job, error);
    struct hostlist unknown = sources_to_measure(sources, &job->request.settings);
    const int result = unknown.count ? measure(job, sources, &unknown, survey, error) : 0;
    hostlist_clear(&unknown);
    if (result != 0)
        return result;
    if (sources_settle(sources, &job->request, error) < 0 || place_all(job, sources, error) < 0)
        return blame_hosts(sources, job, error);
    widen_universe(job, sources);
    return check_stdin(job, error) < 0 ? -1 : complete(plan, sources, error);
}

int plan_make(struct plan *plan, struct request *request, struct env *env, plan_survey_fn *survey,
              struct error *error)
{
    return plan_make_with_offer(plan, request, env, NULL, survey, error);
}

int plan_make_with_offer(struct plan *plan, struct request *request, struct env *env,
                         const struct offer *offer, plan_survey_fn *survey, struct error *error)
{
    *plan = (struct plan){.job = {.request = *request, .env = *env}};
    *request = (struct request){0};
    *env = (struct env){0};
    plan->sources = xcalloc(1, sizeof *plan->sources);
    plan->sources->offer = offer;
    return make(plan, plan->sources, survey, error);
}

void plan_clear(struct plan *plan)
{
    job_clear(&plan->job);
    if (plan->sources)
        sources_clear(plan->sources);
    free(plan->sources);
    words_clear(&plan->logins);
    words_clear(&plan->notes);
}
