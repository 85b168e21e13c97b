#include "launcher/plan/rankfile.h"

#include <stdlib.h>
#include <string.h>

#include "util/textfile.h"
#include "wireup/layout.h"

enum {
    MOST_MIB = 64
};

struct line {
    uint32_t rank;
    struct host *host;
    char *slot;
};

struct reading {
    struct hosts *hosts;
    const struct hostlist *known;
    struct line *lines;
    size_t count;
    bool *seen; /* by rank */
};

/* Adds the CPUs of some cores of one socket, or with none, of the host. No `cores` means all. */
static int add_cores(const struct topology *topology, const uint32_t *socket,
                     const struct rankset *cores, struct rankset *cpus, struct error *error)
{
    uint32_t sockets = 0;
    uint32_t found = 0;
    for (size_t cpu = 0; cpu < topology->cpu_count; cpu++) {
        sockets += topology_starts_object(topology, cpu, LEVEL_SOCKET);
        if (socket && *socket != sockets - 1)
            continue;
        found += topology_starts_object(topology, cpu, LEVEL_CORE);
        if (!cores->range_count || rankset_has(cores, found - 1))
            rankset_add(cpus, topology->cpus[cpu].number);
    }
    if (socket && *socket >= sockets)
        return FAIL(error, "there is no socket %u: the job may use %u here", *socket, sockets);
    const uint32_t last = cores->range_count ? cores->ranges[cores->range_count - 1].end - 1 : 0;
    if (last >= found)
        return FAIL(error, "there is no core %u: the job may use %u %s", last, found,
                    socket ? "of that socket" : "here");
    return 0;
}

int rankfile_find_cpus(const char *slot, const struct topology *topology, struct rankset *cpus,
                       struct error *error)
{
    char *copy = xstrdup(slot);
    int result = 0;
    for (char *rest = copy, *part; result == 0 && (part = strsep(&rest, ";"));) {
        const char *socket_text = strchr(part, ':') ? strsep(&part, ":") : NULL;
        uint32_t socket = 0;
        struct rankset cores = {0};
        if (socket_text && !parse_count(socket_text, INT32_MAX, &socket))
            result = FAIL(error, "\"%.80s\" is not a socket's number", socket_text);
        if (result == 0 && strcmp(part, "*") != 0)
            result = numbers_parse(&cores, part, error);
        if (result == 0 && topology)
            result = add_cores(topology, socket_text ? &socket : NULL, &cores, cpus, error);
        rankset_clear(&cores);
    }
    free(copy);
    return result;
}

static struct host *find_host(const struct reading *reading, const char *name, struct error *error)
{
    struct hostlist named = {0};
    struct host *host = NULL;
    uint32_t index;
    if (strncasecmp(name, "+n", 2) == 0 && parse_count(name + 2, INT32_MAX, &index)) {
        if (index < reading->known->count)
            return reading->known->mentions[index].host;
        error_set(error, "%s: only %zu hosts are known", name, reading->known->count);
    } else if (hostlist_parse(&named, reading->hosts, name, &(struct host_details){0}, error) ==
               0) {
        host = named.count == 1 ? named.mentions[0].host : NULL;
        error_set(error, "\"%.80s\" is more than one host", name);
    }
    hostlist_clear(&named);
    return host;
}

static int parse_words(struct reading *reading, const struct words *words, struct error *error)
{
    struct line line;
    if (words->count != 5 || strcasecmp(words->items[0], "rank") != 0 ||
        strcasecmp(words->items[3], "slot") != 0)
        return FAIL(error, "not of the form `rank 0=HOST slot=1:0-2`");
    if (!parse_count(words->items[1], LAYOUT_MAX_RANKS - 1, &line.rank))
        return FAIL(error, "\"%.80s\" is not a rank below the limit of %d", words->items[1],
                    LAYOUT_MAX_RANKS);
    if (reading->seen[line.rank])
        return FAIL(error, "rank %u is placed twice", line.rank);
    if (!(line.host = find_host(reading, words->items[2], error)) ||
        rankfile_find_cpus(words->items[4], NULL, NULL, error) < 0)
        return -1;
    reading->seen[line.rank] = true;
    line.slot = xstrdup(words->items[4]);
    APPEND(reading->lines, reading->count, line);
    return 0;
}

static int parse_line(void *reading, char *line, struct error *error)
{
    struct words words = {0};
    line[strcspn(line, "#")] = '\0';
    words_split(&words, line, " \t=");
    const int result = words.count ? parse_words(reading, &words, error) : 0;
    words_clear(&words);
    return result;
}

static int compare_lines(const void *one, const void *other)
{
    return (int)((const struct line *)one)->rank - (int)((const struct line *)other)->rank;
}

int rankfile_read(struct hostlist *list, struct words *slots, struct hosts *hosts,
                  const struct hostlist *known, const char *path, struct error *error)
{
    struct reading reading = {hosts, known, .seen = xcalloc(LAYOUT_MAX_RANKS, sizeof(bool))};
    int result = textfile_read(path, MOST_MIB, parse_line, &reading, error);
    if (reading.count)
        qsort(reading.lines, reading.count, sizeof *reading.lines, compare_lines);
    else if (result == 0)
        result = FAIL(error, "%s: the file places no rank", path);
    for (size_t rank = 0; rank < reading.count; rank++) {
        if (result == 0 && reading.lines[rank].rank != rank)
            result = FAIL(error, "%s: rank %zu is missing", path, rank);
        APPEND(list->mentions, list->count, (struct mention){reading.lines[rank].host, 1});
        words_take(slots, reading.lines[rank].slot);
    }
    free(reading.lines);
    free(reading.seen);
    return result;
}
