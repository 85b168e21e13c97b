/* Plans a launch from a command line, for the unit tests. */
#ifndef TESTS_UNIT_REQUEST_H
#define TESTS_UNIT_REQUEST_H

#include "tests/unit/unit.h"

#include "tests/unit/hardware.h"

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
