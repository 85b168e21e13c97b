#include "launcher/plan/plan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/agents/choice.h"
#include "launcher/plan/allocation.h"
#include "launcher/plan/hostfile.h"
#include "launcher/plan/local.h"
#include "launcher/plan/place.h"
#include "launcher/request/options.h"
#include "util/process.h"

/* The hosts that a request names. */
struct sources {
    struct hosts hosts;
    struct allocation allocation;
    struct hostlist pool;   /* the host file's, or the batch job's, or else the launch host */
    struct hostlist *lists; /* each program's --host */
    size_t list_count;
};

static int read_sources(struct sources *sources, const struct request *request,
                        const struct env *env, struct error *error)
{
    const char *hostfile = request->settings.hostfile;
    if (allocation_find(&sources->allocation, &sources->hosts, request, env, error) < 0)
        return -1;
    if (hostfile && hostfile_read(&sources->pool, &sources->hosts, hostfile, error) < 0)
        return -1;
    sources->list_count = request->program_count;
    sources->lists = xcalloc(sources->list_count, sizeof *sources->lists);
    for (size_t i = 0; i < request->program_count; i++) {
        const struct words *given = &request->programs[i].hosts;
        for (size_t j = 0; j < given->count; j++) {
            if (hostlist_parse(&sources->lists[i], &sources->hosts, given->items[j],
                               &(struct host_details){0}, error) < 0)
                return FAIL_WITHIN(error, "--host: ");
        }
    }
    if (!hostfile && !sources->lists[0].count &&
        !allocation_fill(&sources->allocation, &sources->pool)) {
        char *name = local_host_name();
        APPEND(sources->pool.mentions, sources->pool.count,
               (struct mention){hosts_intern(&sources->hosts, name), 0});
        free(name);
    }
    return 0;
}

static int refine_sources(struct sources *sources, const struct settings *settings,
                          struct error *error)
{
    local_identify(&sources->hosts);
    allocation_match_names(&sources->allocation, &sources->hosts);
    place_merge_names(&sources->pool);
    if (settings->hostfile && allocation_pick(&sources->allocation, &sources->pool, error) < 0)
        return FAIL_WITHIN(error, "%s: ", settings->hostfile);
    for (size_t i = 0; i < sources->list_count; i++) {
        place_merge_names(&sources->lists[i]);
        if (settings->hostfile && place_pick(&sources->lists[i], &sources->pool, error) < 0)
            return FAIL_WITHIN(error, "--host with %s: ", settings->hostfile);
        if (!settings->hostfile &&
            allocation_pick(&sources->allocation, &sources->lists[i], error) < 0)
            return FAIL_WITHIN(error, "--host: ");
    }
    for (size_t i = 0; settings->ranks_per_host && i <= sources->list_count; i++)
        place_set_slots(i ? &sources->lists[i - 1] : &sources->pool, settings->ranks_per_host);
    return 0;
}

static void clear_sources(struct sources *sources)
{
    for (size_t i = 0; i < sources->list_count; i++)
        hostlist_clear(&sources->lists[i]);
    free(sources->lists);
    hostlist_clear(&sources->pool);
    allocation_clear(&sources->allocation);
    hosts_clear(&sources->hosts);
}

/* Places programs that share a list. The first without a count takes the slots that are left. */
static int place_programs(struct job *job, const struct hostlist *list, struct program *programs,
                          size_t count, struct error *error)
{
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
    if (job->layout.size + ranks > LAYOUT_MAX_RANKS)
        return FAIL(error, "%" PRIu64 " ranks are more than the limit of %d",
                    job->layout.size + ranks, LAYOUT_MAX_RANKS);
    place_ranks(&job->layout, list, (uint32_t)ranks, count == job->request.program_count);
    job->universe_size = (uint32_t)MIN(job->universe_size + MAX(slots, ranks), INT32_MAX);
    return 0;
}

/* A --host holds for its own program and for those after it that have none. */
static int place_all(struct job *job, const struct sources *sources, struct error *error)
{
    for (size_t first = 0, end; first < sources->list_count; first = end) {
        const struct hostlist *own = &sources->lists[first];
        for (end = first + 1; end < sources->list_count && !sources->lists[end].count;)
            end++;
        if (place_programs(job, own->count ? own : &sources->pool, &job->request.programs[first],
                           end - first, error) < 0)
            return -1;
    }
    return place_check_limits(&job->layout, &sources->hosts, error);
}

static void number_hosts(struct plan *plan, const struct hosts *hosts)
{
    plan->job.hosts = xcalloc(plan->job.layout.nodes.count, sizeof *plan->job.hosts);
    for (int local = 1; local >= 0; local--) {
        for (size_t i = 0; i < hosts->count; i++) {
            const struct host *host = hosts->all[i];
            if (host->node < 0 || host->local != local)
                continue;
            plan->first_is_local |= host->local;
            plan->job.hosts[host->node] = (uint32_t)plan->logins.count;
            words_take(&plan->logins, host->user ? xasprintf("%s@%s", host->user, host->name)
                                                 : xstrdup(host->name));
        }
    }
}

static int name_job(struct job *job, struct error *error)
{
    uint64_t random[4];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return FAIL_ERRNO(error, "cannot get random bytes to name the job");
    job->id = 1;
    job->name = xasprintf("%016" PRIx64 "-%016" PRIx64, random[0], random[1]);
    job->secret_name = xasprintf("rollcall-%016" PRIx64 "%016" PRIx64, random[2], random[3]);
    return 0;
}

static int note_surroundings(struct job *job, struct error *error)
{
    /* Through $PWD if that is right, since other hosts may mount the same path elsewhere. */
    if (!(job->directory = get_current_dir_name()))
        return FAIL_ERRNO(error, "the working directory");
    job->umask = umask(0);
    umask(job->umask);
    struct winsize size;
    job->on_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0;
    job->rows = job->on_terminal ? size.ws_row : 0;
    job->columns = job->on_terminal ? size.ws_col : 0;
    for (size_t i = 0; i < option_count; i++) {
        if (!(options[i].flags & OPTION_NOT_INHERITED))
            continue;
        char *variable = option_variable(&options[i]);
        if (env_get(&job->env, variable))
            env_unset(&job->env, variable);
        free(variable);
    }
    return 0;
}

/* Other hosts have another PATH and start in another directory, so they get absolute paths. */
static int locate_programs(struct job *job, struct error *error)
{
    struct settings *settings = &job->request.settings;
    if (!settings->daemon_path && !(settings->daemon_path = process_own_path()))
        return FAIL_ERRNO(error, "cannot find our own path (--daemon-path) in /proc/self/exe");
    char **agent = &settings->agent_exec;
    const char *search = env_get(&job->env, "PATH");
    char *found =
        *agent && search && !strchr(*agent, '/') ? process_find(*agent, search, AT_FDCWD) : NULL;
    if (found) {
        free(*agent);
        *agent = found;
    }
    if (*agent && **agent != '/' && strchr(*agent, '/')) {
        char *absolute = xasprintf("%s/%s", job->directory, *agent);
        free(*agent);
        *agent = absolute;
    }
    return 0;
}

static int check_stdin(const struct job *job, struct error *error)
{
    const uint32_t target = job->request.settings.stdin_target;
    if (target >= job->layout.size && target != STDIN_ALL && target != STDIN_NONE)
        return FAIL(error, "--stdin: there is no rank %u; the last is %u", target,
                    job->layout.size - 1);
    return 0;
}

int plan_make(struct plan *plan, struct request *request, struct env *env, struct error *error)
{
    struct job *job = &plan->job;
    *plan = (struct plan){.job = {.request = *request, .env = *env}};
    *request = (struct request){0};
    *env = (struct env){0};
    struct sources sources = {0};
    bool made = read_sources(&sources, &job->request, &job->env, error) == 0 &&
                refine_sources(&sources, &job->request.settings, error) == 0 &&
                place_all(job, &sources, error) == 0 && check_stdin(job, error) == 0 &&
                name_job(job, error) == 0 && note_surroundings(job, error) == 0;
    if (made)
        number_hosts(plan, &sources.hosts);
    made = made && agent_choose(plan, &sources.allocation, error) == 0;
    clear_sources(&sources);
    if (!made)
        return -1;
    return plan->logins.count > plan->first_is_local ? locate_programs(job, error) : 0;
}

void plan_clear(struct plan *plan)
{
    job_clear(&plan->job);
    words_clear(&plan->logins);
    words_clear(&plan->notes);
}
