/* LSF. Its hosts are given as "hostA 4 hostB 2". */
#include "launcher/sched/scheduler.h"

#include <signal.h>

static int read_hosts(struct hostlist *list, struct hosts *hosts, const char *text,
                      const struct env *env, struct error *error)
{
    (void)env;
    AUTO(words_clear) struct words words = {0};
    words_split(&words, text, " \t");
    int result = 0;
    if (!words.count || words.count % 2)
        result = FAIL(error, "\"%.80s\" is not like \"hostA 4 hostB 2\"", text);
    for (size_t i = 0; result == 0 && i < words.count; i += 2) {
        struct host_details details = {0};
        result = hostlist_parse_slots(words.items[i + 1], &details.slots, error);
        if (result == 0)
            result = hostlist_parse(list, hosts, words.items[i], &details, error);
    }
    return result;
}

const struct scheduler lsf_scheduler = {
    .name = "LSF",
    .agent = AGENT_LSF,
    .job_variable = "LSB_JOBID",
    .element_variable = "LSB_JOBINDEX",
    .hosts_variable = "LSB_MCPU_HOSTS",
    .read_hosts = read_hosts,
    /* SIGINT, SIGTERM and SIGKILL are a period apart. */
    .kill_delay = {SIGINT, 2, 10, .command = "exec bparams -a", .key = "JOB_TERMINATE_INTERVAL"},
};
