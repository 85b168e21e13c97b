#include "launcher/plan/allocation.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "launcher/plan/hostfile.h"
#include "launcher/plan/place.h"
#include "wireup/layout.h"

struct reading {
    struct hostlist *list;
    struct hosts *hosts;
    const struct env *env;
    struct error *error;
};

struct scheduler {
    enum agent_kind agent;
    const char *name;
    const char *job_variable;
    const char *hosts_variable;
    int (*read)(const struct reading *reading, const char *value);
};

static int read_file(const struct reading *reading, const char *path)
{
    return hostfile_read(reading->list, reading->hosts, path, reading->error);
}

/* "hostA 4 hostB 2" */
static int read_lsf(const struct reading *reading, const char *text)
{
    struct words words = {0};
    words_split(&words, text, " \t");
    int result = 0;
    if (!words.count || words.count % 2)
        result = FAIL(reading->error, "\"%.80s\" is not like \"hostA 4 hostB 2\"", text);
    for (size_t i = 0; result == 0 && i < words.count; i += 2) {
        struct host_details details = {0};
        result = hostlist_parse_slots(words.items[i + 1], &details.slots, reading->error);
        if (result == 0)
            result = hostlist_parse(reading->list, reading->hosts, words.items[i], &details,
                                    reading->error);
    }
    words_clear(&words);
    return result;
}

/* "4" or "4(x2)" */
static bool parse_run(char *text, uint32_t *count, uint32_t *repeats)
{
    char *open = strstr(text, "(x");
    char *last = strchr(text, '\0') - 1;
    *repeats = 1;
    if (open && *last == ')')
        *open = *last = '\0';
    return parse_count(text, LAYOUT_MAX_RANKS, count) && *count > 0 &&
           (!open || parse_count(open + 2, LAYOUT_MAX_NODES, repeats));
}

/* False unless the text, which is like "5,1(x2)", has exactly one count for each host. */
static bool deal_counts(struct hostlist *list, const char *text, uint32_t divisor)
{
    struct words runs = {0};
    words_split(&runs, text ? text : "", ",");
    size_t dealt = 0;
    bool valid = true;
    for (size_t i = 0; valid && i < runs.count; i++) {
        uint32_t count;
        uint32_t repeats;
        valid = parse_run(runs.items[i], &count, &repeats) && repeats <= list->count - dealt;
        while (valid && repeats--)
            list->mentions[dealt++].slots = MAX(count / divisor, 1);
    }
    words_clear(&runs);
    return valid && dealt == list->count;
}

static int read_slurm(const struct reading *reading, const char *nodes)
{
    const struct env *env = reading->env;
    struct hostlist *list = reading->list;
    if (hostlist_parse(list, reading->hosts, nodes, &(struct host_details){0}, reading->error) < 0)
        return -1;
    const char *tasks = env_get(env, "SLURM_TASKS_PER_NODE");
    if (deal_counts(list, tasks, 1))
        return 0;
    /* Inside a step the task counts are the step's, which may have fewer nodes than the job. */
    const char *per_task = env_get(env, "SLURM_CPUS_PER_TASK");
    uint32_t cpus;
    if (!per_task || !parse_count(per_task, INT32_MAX, &cpus) || !cpus)
        cpus = 1;
    if ((!tasks || env_get(env, "SLURM_STEP_ID")) &&
        deal_counts(list, env_get(env, "SLURM_JOB_CPUS_PER_NODE"), cpus))
        return 0;
    return FAIL(reading->error, "it has %zu node%s, but SLURM_TASKS_PER_NODE is \"%.80s\"",
                list->count, list->count > 1 ? "s" : "", tasks ? tasks : "");
}

/* Slurm is first, because its wrappers for Torque's commands set PBS's variables too. */
static const struct scheduler schedulers[] = {
    {AGENT_SLURM, "Slurm", "SLURM_JOB_ID", "SLURM_JOB_NODELIST", read_slurm},
    {AGENT_TM, "PBS", "PBS_JOBID", "PBS_NODEFILE", read_file},
    {AGENT_LSF, "LSF", "LSB_JOBID", "LSB_MCPU_HOSTS", read_lsf},
    {AGENT_SGE, "Grid Engine", "JOB_ID", "PE_HOSTFILE", read_file},
};

static const struct scheduler *scheduler_of(enum agent_kind agent)
{
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        if (schedulers[i].agent == agent)
            return &schedulers[i];
    }
    return NULL;
}

static const char *missing_variable(const struct scheduler *scheduler, const struct env *env)
{
    if (!env_get(env, scheduler->job_variable))
        return scheduler->job_variable;
    return env_get(env, scheduler->hosts_variable) ? NULL : scheduler->hosts_variable;
}

enum agent_kind allocation_detect(const struct env *env)
{
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        if (!missing_variable(&schedulers[i], env))
            return schedulers[i].agent;
    }
    return AGENT_AUTO;
}

int allocation_read(struct allocation *allocation, struct hosts *hosts, enum agent_kind agent,
                    const struct env *env, struct error *error)
{
    const struct scheduler *scheduler = scheduler_of(agent);
    const char *missing = missing_variable(scheduler, env);
    if (missing)
        return FAIL(error, "--agent: this is no %s job: %s is not set", scheduler->name, missing);
    allocation->agent = agent;
    allocation->name =
        xasprintf("%s job %.80s", scheduler->name, env_get(env, scheduler->job_variable));
    const struct reading reading = {&allocation->list, hosts, env, error};
    if (scheduler->read(&reading, env_get(env, scheduler->hosts_variable)) < 0)
        return FAIL_WITHIN(error, "%s: ", scheduler->hosts_variable);
    return 0;
}

bool allocation_is_narrowed(const struct request *request)
{
    for (size_t i = 0; i < request->program_count; i++) {
        if (request->programs[i].hosts.count)
            return true;
    }
    return request->settings.hostfile;
}

int allocation_find(struct allocation *allocation, struct hosts *hosts,
                    const struct request *request, const struct env *env, struct error *error)
{
    const struct settings *settings = &request->settings;
    const bool named = allocation_is_narrowed(request);
    const bool by_login =
        settings->agent == AGENT_SSH || (settings->agent == AGENT_AUTO && settings->agent_exec);
    allocation->nested = env_get(env, "ROLLCALL_RANK");
    if (settings->agent == AGENT_LOCAL || (named ? by_login : allocation->nested))
        return 0;
    if (scheduler_of(settings->agent))
        return allocation_read(allocation, hosts, settings->agent, env, error);
    const enum agent_kind agent = allocation_detect(env);
    /* Torque keeps the node file on the first node alone. */
    if (agent == AGENT_AUTO ||
        (agent == AGENT_TM && allocation->nested && access(env_get(env, "PBS_NODEFILE"), R_OK) < 0))
        return 0;
    return allocation_read(allocation, hosts, agent, env, error);
}

void allocation_clear(struct allocation *allocation)
{
    hostlist_clear(&allocation->list);
    free(allocation->name);
    *allocation = (struct allocation){0};
}

bool allocation_fill(const struct allocation *allocation, struct hostlist *list)
{
    for (size_t i = 0; !allocation->nested && i < allocation->list.count; i++)
        APPEND(list->mentions, list->count, allocation->list.mentions[i]);
    return list->count > 0;
}

/* Leaves a tally on the job's hosts, and on no others. */
static void mark_hosts(const struct allocation *allocation, const struct hosts *hosts)
{
    for (size_t i = 0; i < hosts->count; i++)
        hosts->all[i]->tally = 0;
    for (size_t i = 0; i < allocation->list.count; i++)
        allocation->list.mentions[i].host->tally = 1;
}

void allocation_match_names(struct allocation *allocation, struct hosts *hosts)
{
    if (!allocation->list.count)
        return;
    place_merge_names(&allocation->list);
    mark_hosts(allocation, hosts);
    for (size_t i = 0, count = hosts->count; i < count; i++) {
        struct host *host = hosts->all[i];
        char *label = xstrndup(host->name, strcspn(host->name, "."));
        struct host *brief = hosts_intern(hosts, label);
        free(label);
        struct host *ours = host->tally ? host : brief;
        struct host *other = host->tally ? brief : host;
        if (ours->tally && !other->tally && !other->same)
            other->same = ours;
    }
}

int allocation_pick(const struct allocation *allocation, struct hostlist *lists, size_t count,
                    struct error *error)
{
    if (!allocation->list.count || place_pick(lists, count, &allocation->list, error) == 0)
        return 0;
    const struct error cause = *error;
    return FAIL(error, "%.800s of %s; --agent ssh reaches others", cause.text, allocation->name);
}
