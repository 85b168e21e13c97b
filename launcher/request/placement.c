#include "launcher/request/placement.h"

#include <stdlib.h>
#include <string.h>

#include "wireup/layout.h"

/* Twice as many CPUs as Linux can have. */
enum {
    MOST_NUMBER = 16383
};

/* The first name of each is ours. */
static const struct {
    const char *name;
    enum level level;
} levels[] = {
    {"hwthread", LEVEL_THREAD}, {"thread", LEVEL_THREAD}, {"core", LEVEL_CORE},
    {"l1cache", LEVEL_L1},      {"l2cache", LEVEL_L2},    {"l3cache", LEVEL_L3},
    {"cache", LEVEL_L3},        {"numa", LEVEL_NUMA},     {"socket", LEVEL_SOCKET},
    {"package", LEVEL_SOCKET},  {"node", LEVEL_HOST},     {"slot", LEVEL_SLOT},
};

const char *level_name(enum level level)
{
    size_t i = 0;
    while (levels[i].level != level)
        i++;
    return levels[i].name;
}

static bool is(const char *word, const char *name)
{
    return strcasecmp(word, name) == 0;
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool find_level(const char *word, enum level *level)
{
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        const char *rest = after(word, levels[i].name);
        if (rest && (!*rest || is(rest, "s"))) {
            *level = levels[i].level;
            return true;
        }
    }
    return false;
}

static int parse_level(const char *word, enum level *level, struct error *error)
{
    if (find_level(word, level))
        return 0;
    return FAIL(error,
                "\"%s\" is not one of slot, node, hwthread, core, l1cache to l3cache, numa "
                "and socket",
                word);
}

static int parse_positive(const char *word, uint32_t *count, struct error *error)
{
    if (!parse_count(word, LAYOUT_MAX_RANKS, count) || *count == 0)
        return FAIL(error, "\"%s\" is not a count from 1 to the limit of %d", word,
                    LAYOUT_MAX_RANKS);
    return 0;
}

static int parse_map_modifier(struct mapping *mapping, const char *word, struct error *error)
{
    if (after(word, "pe="))
        return parse_positive(after(word, "pe="), &mapping->cpus, error);
    if (is(word, "oversubscribe") || is(word, "nooversubscribe"))
        mapping->oversubscribe = is(word, "oversubscribe") ? ANSWER_YES : ANSWER_NO;
    else if (is(word, "nolocal"))
        mapping->no_local = true;
    else
        return FAIL(error, "\"%s\" is not one of PE=n, OVERSUBSCRIBE, NOOVERSUBSCRIBE and NOLOCAL",
                    word);
    return 0;
}

int mapping_parse(struct mapping *mapping, const char *text, struct error *error)
{
    *mapping = (struct mapping){.level = LEVEL_SLOT};
    struct words words = {0};
    text = text ? text : "";
    words_split(&words, text, ":,");
    int result = 0;
    size_t next = 0;
    if (words.count && is(words.items[0], "ppr")) {
        next = 2;
        result = words.count < 3 || is(words.items[2], "slot")
                     ? FAIL(error, "\"%s\" is not of the form ppr:2:socket", text)
                     : parse_positive(words.items[1], &mapping->per_object, error);
    }
    /* Open MPI's users often give modifiers alone. */
    const bool has_level = words.count && *text != ':' && !strchr(words.items[0], '=');
    if (result == 0 && has_level)
        result = parse_level(words.items[next++], &mapping->level, error);
    while (result == 0 && next < words.count)
        result = parse_map_modifier(mapping, words.items[next++], error);
    words_clear(&words);
    return result;
}

int ranking_parse(enum level *level, const char *text, struct error *error)
{
    *level = text && is(text, "fill") ? LEVEL_THREAD : LEVEL_SLOT;
    return !text || is(text, "fill") ? 0 : parse_level(text, level, error);
}

int numbers_parse(struct rankset *set, const char *text, struct error *error)
{
    char *copy = xstrdup(text);
    bool valid = true;
    for (char *rest = copy, *last; valid && (last = strsep(&rest, ",+"));) {
        const char *first = strsep(&last, "-");
        uint32_t low;
        uint32_t high;
        valid = parse_count(first, MOST_NUMBER, &low) &&
                parse_count(last ? last : first, MOST_NUMBER, &high) && low <= high;
        if (valid)
            rankset_add_range(set, low, high + 1);
    }
    free(copy);
    return valid
               ? 0
               : FAIL(error, "\"%.80s\" is not a list of numbers like 0-3,8, up to the limit of %d",
                      text, MOST_NUMBER);
}

static int parse_mask(struct rankset *set, const char *text, struct error *error)
{
    const char *digits = after(text, "0x") ? after(text, "0x") : text;
    const size_t length = strlen(digits);
    const bool valid = length == strspn(digits, "0123456789abcdefABCDEF");
    for (uint32_t bit = 0; valid && bit < 4 * length; bit++) {
        if (strtol((char[]){digits[length - 1 - bit / 4], '\0'}, NULL, 16) >> bit % 4 & 1)
            rankset_add(set, bit);
    }
    return set->range_count ? 0
                            : FAIL(error, "\"%s\" is not a hexadecimal mask with a bit set", text);
}

typedef int set_parser(struct rankset *set, const char *text, struct error *error);

static int parse_lists(struct number_lists *lists, const char *text, const char *separators,
                       set_parser *parse, struct error *error)
{
    char *copy = xstrdup(text);
    int result = 0;
    for (char *rest = copy, *item; result == 0 && (item = strsep(&rest, separators));) {
        APPEND(lists->sets, lists->count, (struct rankset){0});
        result = parse(&lists->sets[lists->count - 1], item, error);
    }
    free(copy);
    return result;
}

void number_lists_clear(struct number_lists *lists)
{
    for (size_t i = 0; i < lists->count; i++)
        rankset_clear(&lists->sets[i]);
    free(lists->sets);
    *lists = (struct number_lists){0};
}

static int parse_bind_object(struct binding *binding, const char *text, struct error *error)
{
    struct words words = {0};
    words_split(&words, text, ":");
    int result = 0;
    if (!words.count || !find_level(words.items[0], &binding->level) ||
        binding->level >= LEVEL_HOST)
        result = FAIL(error,
                      "\"%s\" is not one of none, hwthread, core, l1cache to l3cache, numa, "
                      "socket, depth, list: and mask:",
                      text);
    for (size_t i = 1; result == 0 && i < words.count; i++) {
        if (is(words.items[i], "overload-allowed"))
            binding->may_share = true;
        else if (!is(words.items[i], "if-supported"))
            result = parse_positive(words.items[i], &binding->count, error);
    }
    words_clear(&words);
    return result;
}

int binding_parse(struct binding *binding, const char *text, struct error *error)
{
    *binding = (struct binding){.kind = BIND_NONE, .level = LEVEL_THREAD};
    if (!text || is(text, "none"))
        return 0;
    binding->kind = BIND_LIST;
    if (after(text, "list:"))
        return parse_lists(&binding->lists, after(text, "list:"), ":", numbers_parse, error);
    if (after(text, "mask:"))
        return parse_lists(&binding->lists, after(text, "mask:"), ":,", parse_mask, error);
    /* Hydra's list: commas between ranks, and + between one rank's CPUs. */
    if (after(text, "user:"))
        return parse_lists(&binding->lists, after(text, "user:"), ",", numbers_parse, error);
    binding->kind = is(text, "depth") ? BIND_DEPTH : BIND_OBJECT;
    return binding->kind == BIND_DEPTH ? 0 : parse_bind_object(binding, text, error);
}

int memory_parse(enum memory_policy *policy, struct number_lists *lists, const char *text,
                 struct error *error)
{
    *policy = !text || is(text, "none") ? MEMORY_DEFAULT
              : is(text, "local")       ? MEMORY_LOCAL
              : is(text, "interleave")  ? MEMORY_INTERLEAVED
                                        : MEMORY_LISTED;
    if (*policy != MEMORY_LISTED)
        return 0;
    if (!after(text, "list:"))
        return FAIL(error, "\"%s\" is not one of none, local, interleave and list:", text);
    return parse_lists(lists, after(text, "list:"), ":", numbers_parse, error);
}

int gpu_parse(enum gpu_policy *policy, struct number_lists *lists, const char *text,
              struct error *error)
{
    *policy = !text                 ? GPUS_UNSAID
              : is(text, "none")    ? GPUS_UNBOUND
              : is(text, "closest") ? GPUS_CLOSEST
                                    : GPUS_LISTED;
    if (*policy != GPUS_LISTED)
        return 0;
    if (!after(text, "list:"))
        return FAIL(error, "\"%s\" is not one of none, closest and list:", text);
    return parse_lists(lists, after(text, "list:"), ":", numbers_parse, error);
}
