/* Plans a launch from a command line, for the unit tests. */
#ifndef TESTS_UNIT_REQUEST_H
#define TESTS_UNIT_REQUEST_H

#include "tests/unit/unit.h"

#include "launcher/plan/plan.h"

/* Every host has 2 sockets and 4 cores. */
static inline int pretend_survey(const struct plan *plan, struct survey *survey)
{
    survey->hosts = xcalloc(plan->job.layout.nodes.count, sizeof *survey->hosts);
    for (size_t node = 0; node < plan->job.layout.nodes.count; node++)
        survey->hosts[node] = (struct host_size){{[LEVEL_CORE] = 4, [LEVEL_SOCKET] = 2}};
    return 0;
}

/* Words of the form NAME=VALUE at the start of the line are the environment. Hosts should be
 * addresses, or localhost, so that no name server is asked. */
static inline int plan_from(struct plan *plan, const char *line, struct error *error)
{
    struct words words = {0};
    struct env env = {0};
    struct request request;
    words_split_quoted(&words, line);
    char **argv = words.items;
    for (; **argv != '-' && strchr(*argv, '='); argv++)
        env_put(&env, *argv);
    *plan = (struct plan){0};
    int result = request_parse(&request, argv, &env, error);
    if (result == 0)
        result = plan_make(plan, &request, &env, pretend_survey, error);
    request_clear(&request);
    env_clear(&env);
    words_clear(&words);
    return result;
}

#endif
