#include "launcher/plan/hostfile.h"

#include <stdlib.h>
#include <string.h>

#include "util/textfile.h"

enum {
    MOST_MIB = 64
};

struct reading {
    struct hostlist *list;
    struct hosts *hosts;
};

static bool is_key(const char *word, const char *key)
{
    return strncasecmp(word, key, strlen(key)) == 0;
}

static int parse_detail(const char *word, struct host_details *details, struct error *error)
{
    const char *equals = strchr(word, '=');
    if (!equals)
        return hostlist_parse_slots(word, &details->slots, error);
    if (is_key(word, "slots=") || is_key(word, "cpu=") || is_key(word, "count="))
        return hostlist_parse_slots(equals + 1, &details->slots, error);
    if (is_key(word, "max-slots=") || is_key(word, "max_slots="))
        return hostlist_parse_slots(equals + 1, &details->max_slots, error);
    if (!is_key(word, "user="))
        return FAIL(error, "\"%.80s\" is not one of slots=, max-slots= and user=", word);
    details->user = equals + 1;
    return 0;
}

static int parse_words(const struct reading *reading, const struct words *words,
                       struct error *error)
{
    /* Grid Engine's columns are host, slots, queue@host and a range of processors. */
    const bool grid_engine =
        words->count == 4 && strchr(words->items[2], '@') && !strchr(words->items[2], '=');
    struct host_details details = {0};
    for (size_t i = 1; i < (grid_engine ? 2 : words->count); i++) {
        const uint32_t earlier = details.slots;
        if (parse_detail(words->items[i], &details, error) < 0)
            return -1;
        if (earlier && details.slots != earlier)
            return FAIL(error, "two slot counts, %u and %u", earlier, details.slots);
    }
    const size_t first = reading->list->count;
    if (hostlist_parse(reading->list, reading->hosts, words->items[0], &details, error) < 0)
        return -1;
    struct mention *mentions = reading->list->mentions;
    for (size_t i = first; i < reading->list->count; i++) {
        if (details.slots && details.slots != mentions[i].slots)
            return FAIL(error, "two slot counts, %u and %u", mentions[i].slots, details.slots);
        if (!mentions[i].slots)
            mentions[i].slots = details.max_slots;
    }
    return 0;
}

static int parse_line(void *reading, char *line, struct error *error)
{
    struct words words = {0};
    line[strcspn(line, "#")] = '\0';
    words_split(&words, line, " \t");
    const int result = words.count ? parse_words(reading, &words, error) : 0;
    words_clear(&words);
    return result;
}

int hostfile_read(struct hostlist *list, struct hosts *hosts, const char *path, struct error *error)
{
    if (textfile_read(path, MOST_MIB, parse_line, &(struct reading){list, hosts}, error) < 0)
        return -1;
    return list->count ? 0 : FAIL(error, "%s: the file names no host", path);
}
