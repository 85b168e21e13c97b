/* Slurm. One variable lists the job's hosts, and another their numbers of tasks. */
#include "launcher/sched/scheduler.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>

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
static bool set_slot_counts(struct hostlist *list, const char *text, uint32_t divisor)
{
    AUTO(words_clear) struct words runs = {0};
    words_split(&runs, text ? text : "", ",");
    size_t next = 0;
    bool valid = true;
    for (size_t i = 0; valid && i < runs.count; i++) {
        uint32_t count;
        uint32_t repeats;
        valid = parse_run(runs.items[i], &count, &repeats) && repeats <= list->count - next;
        while (valid && repeats--)
            list->mentions[next++].slots = MAX(count / divisor, 1);
    }
    return valid && next == list->count;
}

static int read_hosts(struct hostlist *list, struct hosts *hosts, const char *nodes,
                      const struct env *env, struct error *error)
{
    if (hostlist_parse(list, hosts, nodes, &(struct host_details){0}, error) < 0)
        return -1;
    const char *tasks = env_get(env, "SLURM_TASKS_PER_NODE");
    if (set_slot_counts(list, tasks, 1))
        return 0;
    /* Inside a step the task counts are the step's, which may have fewer nodes than the job. */
    const char *per_task = env_get(env, "SLURM_CPUS_PER_TASK");
    uint32_t cpus;
    if (!per_task || !parse_count(per_task, INT32_MAX, &cpus) || !cpus)
        cpus = 1;
    if ((!tasks || env_get(env, "SLURM_STEP_ID")) &&
        set_slot_counts(list, env_get(env, "SLURM_JOB_CPUS_PER_NODE"), cpus))
        return 0;
    return FAIL(error, "it has %zu node%s, but SLURM_TASKS_PER_NODE is \"%.80s\"", list->count,
                list->count > 1 ? "s" : "", tasks ? tasks : "");
}

const struct scheduler slurm_scheduler = {
    .name = "Slurm",
    .agent = AGENT_SLURM,
    .job_variable = "SLURM_JOB_ID",
    .hosts_variable = "SLURM_JOB_NODELIST",
    .read_hosts = read_hosts,
    /* The file comes first, so that a thousand nodes do not all ask the controller. slurmd counts
     * its first 670 ms of waiting as a second. */
    .kill_delay = {SIGTERM, 1, 30,
                   .command =
                       "grep -is '^ *KillWait *=' \"${SLURM_CONF:-/etc/slurm/slurm.conf}\" || "
                       "exec scontrol show config",
                   .key = "KillWait", .early_ms = 330},
    .per_host_variables =
        (const char *const[]){"SLURMD_NODENAME", "SLURM_NODEID", "SLURM_CPUS_ON_NODE",
                              "SLURM_GPUS_ON_NODE", "SLURM_STEPID", "SLURM_STEP_*",
                              "SLURM_TOPOLOGY_*", NULL},
    .per_task_variables = (const char *const[]){"SLURM_LOCALID", "SLURM_PROCID", "SLURM_GTIDS",
                                                "SLURM_TASK_PID", NULL},
};
