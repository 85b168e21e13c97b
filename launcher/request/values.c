/* How each type of value is read. */
#include "launcher/request/values.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/request/pattern.h"
#include "launcher/request/placement.h"
#include "launcher/request/request.h"

/* Setting one searches the others. */
enum {
    MOST_VARIABLES = 10000
};

static int place_among(const char *choices, const char *text)
{
    const size_t length = strlen(text);
    for (int place = 0;; place++) {
        const size_t here = strcspn(choices, "|");
        if (here == length && strncasecmp(choices, text, length) == 0)
            return place;
        if (!choices[here])
            return -1;
        choices += here + 1;
    }
}

static int parse_flag(void *field, const char *text, const char *form, struct error *error)
{
    (void)form;
    const int place = place_among("0|1|no|yes|false|true|off|on", text);
    if (place < 0)
        return FAIL(error, "\"%s\" is neither yes nor no", text);
    *(bool *)field = place % 2;
    return 0;
}

static int parse_answer(void *field, const char *text, const char *form, struct error *error)
{
    bool yes;
    if (parse_flag(&yes, text, form, error) < 0)
        return -1;
    *(uint32_t *)field = yes ? ANSWER_YES : ANSWER_NO;
    return 0;
}

static int parse_any_count(void *field, const char *text, const char *form, struct error *error)
{
    (void)form;
    if (!parse_count(text, INT32_MAX, field))
        return FAIL(error, "\"%s\" is not a count", text);
    return 0;
}

static int parse_rank_count(void *field, const char *text, const char *form, struct error *error)
{
    (void)form;
    if (!parse_count(text, LAYOUT_MAX_RANKS, field) || *(uint32_t *)field == 0)
        return FAIL(error, "\"%s\" is not a number from 1 to the limit of %d", text,
                    LAYOUT_MAX_RANKS);
    return 0;
}

static int parse_seconds(void *field, const char *text, const char *form, struct error *error)
{
    (void)form;
    char *end;
    const double seconds = strtod(text, &end);
    if (end == text || *end || text[strspn(text, "0123456789.")] || seconds > INT32_MAX)
        return FAIL(error, "\"%s\" is not a number of seconds", text);
    /* Rounded up, because 0 means never. */
    *(uint64_t *)field = (uint64_t)(seconds * 1000 + 0.999);
    return 0;
}

static int parse_time_limit(void *field, const char *text, const char *form, struct error *error)
{
    return parse_seconds(field, strcmp(text, "-1") == 0 ? "0" : text, form, error);
}

static int parse_choice(void *field, const char *text, const char *form, struct error *error)
{
    const int place = place_among(form, text);
    if (place < 0)
        return FAIL(error, "\"%s\" is not one of %s", text, form);
    *(uint32_t *)field = (uint32_t)place;
    return 0;
}

static int parse_stdin(void *field, const char *text, const char *form, struct error *error)
{
    const int place = place_among("all|none", text);
    if (place >= 0)
        *(uint32_t *)field = place == 0 ? STDIN_ALL : STDIN_NONE;
    else if (!parse_count(text, LAYOUT_MAX_RANKS, field))
        return FAIL(error, "\"%s\" is not one of %s", text, form);
    return 0;
}

static int parse_port_range(void *field, const char *text, const char *form, struct error *error)
{
    const size_t length = strcspn(text, "-:");
    char *start = xstrndup(text, length);
    uint32_t first;
    uint32_t last;
    const bool valid = parse_count(start, UINT16_MAX, &first) && first > 0 &&
                       parse_count(text[length] ? text + length + 1 : text, UINT16_MAX, &last) &&
                       first <= last;
    free(start);
    if (!valid)
        return FAIL(error, "\"%s\" is not of the form %s, with ports from 1 to 65535", text, form);
    *(uint32_t *)field = first << 16 | last;
    return 0;
}

static int parse_text(void *field, const char *text, const char *form, struct error *error)
{
    if (!*text)
        return FAIL(error, "the %s is empty", form);
    free(*(char **)field);
    *(char **)field = xstrdup(text);
    return 0;
}

static int parse_backend(void *field, const char *text, const char *form, struct error *error)
{
    static const char osc_only[] = "gm|mx|p4|ib|elan|lam|emp|shmem|portals";
    const char *bare = text;
    if (strncasecmp(text, "mpich-", strlen("mpich-")) == 0 ||
        strncasecmp(text, "mpich/", strlen("mpich/")) == 0)
        bare += strlen("mpich-");
    if (place_among("pmi|mpich2|mpich2-pmi|mpich2/pmi", text) >= 0)
        return parse_text(field, "pmi", form, error);
    if (backend_find(bare) || place_among("none", text) >= 0)
        return parse_text(field, bare, form, error);
    struct words names = {0};
    for (const struct backend *const *backend = backends; *backend; backend++)
        words_add(&names, (*backend)->name);
    char *known = words_join(&names, "|");
    if (place_among(osc_only, bare) >= 0)
        error_set(error, "\"%s\" is not supported; an MPI that speaks PMI or PMIx needs no --comm",
                  text);
    else
        error_set(error, "\"%s\" is not one of %s|pmi|none", text, known);
    free(known);
    words_clear(&names);
    return -1;
}

static int check_marks(const char *text, const char *marks, struct error *error)
{
    for (const char *mark = strchr(text, '%'); mark; mark = strchr(mark + 2, '%')) {
        if (!mark[1] || !strchr(marks, mark[1]))
            return FAIL(error, "\"%.2s\" in \"%s\" is not one of %%r, %%h, %%s and %%%%", mark,
                        text);
    }
    return 0;
}

static int parse_pattern(void *field, const char *text, const char *form, struct error *error)
{
    if (check_marks(text, PATTERN_MARKS, error) < 0)
        return -1;
    if (!pattern_has(text, 'r'))
        return FAIL(error, "\"%s\" has no %%r, so ranks would overwrite each other's file", text);
    return parse_text(field, text, form, error);
}

static int parse_destination(void *field, const char *text, const char *form, struct error *error)
{
    return (strchr(text, '%') ? parse_pattern : parse_text)(field, text, form, error);
}

static int parse_label(void *field, const char *text, const char *form, struct error *error)
{
    return check_marks(text, PATTERN_MARKS "t", error) < 0 ? -1
                                                           : parse_text(field, text, form, error);
}

static int parse_mapping(void *field, const char *text, const char *form, struct error *error)
{
    struct mapping mapping;
    return mapping_parse(&mapping, text, error) < 0 ? -1 : parse_text(field, text, form, error);
}

static int parse_ranking(void *field, const char *text, const char *form, struct error *error)
{
    enum level level;
    return ranking_parse(&level, text, error) < 0 ? -1 : parse_text(field, text, form, error);
}

static int parse_binding(void *field, const char *text, const char *form, struct error *error)
{
    struct binding binding;
    const int result = binding_parse(&binding, text, error);
    number_lists_clear(&binding.lists);
    return result < 0 ? -1 : parse_text(field, text, form, error);
}

static int parse_memory(void *field, const char *text, const char *form, struct error *error)
{
    enum memory_policy policy;
    struct number_lists lists = {0};
    const int result = memory_parse(&policy, &lists, text, error);
    number_lists_clear(&lists);
    return result < 0 ? -1 : parse_text(field, text, form, error);
}

static int parse_gpus(void *field, const char *text, const char *form, struct error *error)
{
    enum gpu_policy policy;
    struct number_lists lists = {0};
    const int result = gpu_parse(&policy, &lists, text, error);
    number_lists_clear(&lists);
    return result < 0 ? -1 : parse_text(field, text, form, error);
}

static int parse_list(void *field, const char *text, const char *form, struct error *error)
{
    if (!*text)
        return FAIL(error, "the list is empty; it takes the form %s", form);
    words_add(field, text);
    return 0;
}

static int parse_quoted(void *field, const char *text, const char *form, struct error *error)
{
    (void)form;
    words_clear(field);
    if (!words_split_quoted(field, text))
        return FAIL(error, "a quote is left open in: %s", text);
    return 0;
}

static int parse_assignment(void *field, const char *text, const char *form, struct error *error)
{
    if (*text == '=' || !strchr(text, '='))
        return FAIL(error, "\"%s\" is not of the form %s", text, form);
    env_put(field, text);
    if (((const struct env *)field)->entries.count > MOST_VARIABLES)
        return FAIL(error, "more variables than the limit of %d", MOST_VARIABLES);
    return 0;
}

const struct value_type flag_type = {STORE_BOOL, parse_flag, REPEAT_REPLACES};
const struct value_type answer_type = {STORE_U32, parse_answer, REPEAT_REPLACES};
const struct value_type count_type = {STORE_U32, parse_any_count, REPEAT_REPLACES};
const struct value_type rank_count_type = {STORE_U32, parse_rank_count, REPEAT_REPLACES};
const struct value_type seconds_type = {STORE_U64, parse_seconds, REPEAT_REPLACES};
const struct value_type time_limit_type = {STORE_U64, parse_time_limit, REPEAT_REPLACES};
const struct value_type choice_type = {STORE_U32, parse_choice, REPEAT_REPLACES};
const struct value_type stdin_type = {STORE_U32, parse_stdin, REPEAT_REPLACES};
const struct value_type port_range_type = {STORE_U32, parse_port_range, REPEAT_REPLACES};
const struct value_type text_type = {STORE_TEXT, parse_text, REPEAT_REPLACES};
const struct value_type backend_type = {STORE_TEXT, parse_backend, REPEAT_REPLACES};
const struct value_type pattern_type = {STORE_TEXT, parse_pattern, REPEAT_REPLACES};
const struct value_type destination_type = {STORE_TEXT, parse_destination, REPEAT_REPLACES};
const struct value_type label_type = {STORE_TEXT, parse_label, REPEAT_REPLACES};
const struct value_type mapping_type = {STORE_TEXT, parse_mapping, REPEAT_REPLACES};
const struct value_type ranking_type = {STORE_TEXT, parse_ranking, REPEAT_REPLACES};
const struct value_type binding_type = {STORE_TEXT, parse_binding, REPEAT_REPLACES};
const struct value_type memory_type = {STORE_TEXT, parse_memory, REPEAT_REPLACES};
const struct value_type gpu_type = {STORE_TEXT, parse_gpus, REPEAT_REPLACES};
const struct value_type list_type = {STORE_WORDS, parse_list, REPEAT_ADDS};
const struct value_type quoted_type = {STORE_WORDS, parse_quoted, REPEAT_REPLACES};
const struct value_type assignment_type = {STORE_WORDS, parse_assignment, REPEAT_MERGES};
