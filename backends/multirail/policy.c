#include "backends/multirail/policy.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static bool equals(const char *start, const char *end, const char *word)
{
    return strlen(word) == (size_t)(end - start) && memcmp(start, word, end - start) == 0;
}

static bool parse_size(const char *start, const char *end, size_t *size)
{
    if (equals(start, end, "-1")) {
        *size = SIZE_MAX;
        return true;
    }
    char *stop;
    errno = 0;
    *size = strtoul(start, &stop, 10);
    return isdigit((unsigned char)*start) && stop == end && errno == 0;
}

static bool parse_use(const char *start, const char *end, enum rail_use *use)
{
    static const char *const names[] = {
        [RAIL_FIXED] = "fixed",
        [RAIL_ROUND_ROBIN] = "round-robin",
        [RAIL_STRIPING] = "striping",
    };
    for (*use = RAIL_FIXED; *use <= RAIL_STRIPING; ++*use)
        if (equals(start, end, names[*use]))
            return true;
    return false;
}

static int add_step(struct rail_policy *policy, const char *start, const char *end,
                    struct reason *reason)
{
    const char *colon = memchr(start, ':', end - start);
    size_t size;
    enum rail_use use;
    if (!colon)
        return BECAUSE(reason, -EINVAL, "\"%.*s\" is not SIZE:POLICY, as in " RAIL_POLICY_DEFAULT,
                       (int)(end - start), start);
    if (!parse_size(start, colon, &size))
        return BECAUSE(reason, -EINVAL, "\"%.*s\" is not a number of bytes, or -1 for any size",
                       (int)(colon - start), start);
    if (!parse_use(colon + 1, end, &use))
        return BECAUSE(reason, -EINVAL, "\"%.*s\" is not fixed, round-robin or striping",
                       (int)(end - colon - 1), colon + 1);
    if (policy->count == RAIL_POLICY_MAX_STEPS)
        return BECAUSE(reason, -EINVAL, "a policy has at most %d steps", RAIL_POLICY_MAX_STEPS);
    if (policy->count > 0 && size <= policy->steps[policy->count - 1].up_to)
        return BECAUSE(reason, -EINVAL, "sizes must ascend, and \"%.*s\" does not",
                       (int)(end - start), start);
    policy->steps[policy->count].up_to = size;
    policy->steps[policy->count++].use = use;
    return 0;
}

int rail_policy_parse(struct rail_policy *policy, const char *text, struct reason *reason)
{
    policy->count = 0;
    for (;;) {
        const char *end = strchrnul(text, ',');
        const int result = add_step(policy, text, end, reason);
        if (result < 0 || !*end)
            return result;
        text = end + 1;
    }
}

enum rail_use rail_policy_for(const struct rail_policy *policy, size_t size)
{
    int step = 0;
    while (step < policy->count - 1 && size > policy->steps[step].up_to)
        step++;
    return policy->steps[step].use;
}
