#include "launcher/plan/hostlist.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "wireup/layout.h"

enum {
    LONGEST_NAME = 255
};

struct parser {
    struct hostlist *list;
    struct hosts *hosts;
    struct host_details details;
    struct error *error;
};

static int compare_hosts(const void *one, const void *other)
{
    return strcasecmp(((const struct host *)one)->name, ((const struct host *)other)->name);
}

struct host *hosts_intern(struct hosts *hosts, const char *name)
{
    struct host **known =
        tfind(&(struct host){.name = (char *)name}, &hosts->by_name, compare_hosts);
    if (known)
        return *known;
    struct host *host = xmalloc(sizeof *host);
    *host = (struct host){.name = xstrdup(name), .node = -1};
    xchecked(tsearch(host, &hosts->by_name, compare_hosts));
    APPEND(hosts->all, hosts->count, host);
    return host;
}

static void host_destroy(void *item)
{
    struct host *host = item;
    free(host->name);
    free(host->user);
    free(host);
}

void hosts_clear(struct hosts *hosts)
{
    tdestroy(hosts->by_name, host_destroy);
    free(hosts->all);
    *hosts = (struct hosts){0};
}

void hostlist_clear(struct hostlist *list)
{
    free(list->mentions);
    *list = (struct hostlist){0};
}

int hostlist_parse_slots(const char *text, uint32_t *slots, struct error *error)
{
    if (!parse_count(text, LAYOUT_MAX_RANKS, slots) || *slots == 0)
        return FAIL(error, "\"%.80s\" is not a slot count", text);
    return 0;
}

/* A name goes on an agent's command line, so nothing in it may mean something there. */
static bool is_plain(const char *name, const char *punctuation)
{
    if (!*name || *name == '-' || strlen(name) > LONGEST_NAME)
        return false;
    for (; *name; name++) {
        if (!isalnum((unsigned char)*name) && !strchr(punctuation, *name))
            return false;
    }
    return true;
}

static bool is_ipv6(const char *name)
{
    char *address = xstrndup(name, strcspn(name, "%"));
    const bool valid = inet_pton(AF_INET6, address, &(struct in6_addr){0}) == 1;
    free(address);
    return valid;
}

static int add(struct parser *parser, const char *name)
{
    const struct host_details *details = &parser->details;
    if (!is_plain(name, strchr(name, ':') ? "._-:%" : "._-"))
        return FAIL(parser->error, "\"%.80s\" is not a host name", name);
    struct host *host = hosts_intern(parser->hosts, name);
    if (parser->hosts->count > LAYOUT_MAX_NODES)
        return FAIL(parser->error, "more hosts than the limit of %d", LAYOUT_MAX_NODES);
    if (parser->list->count >= LAYOUT_MAX_RANKS)
        return FAIL(parser->error, "more slots than the limit of %d", LAYOUT_MAX_RANKS);
    if (details->user && host->user && strcmp(details->user, host->user) != 0)
        return FAIL(parser->error, "%s is listed for two users, %s and %s", name, host->user,
                    details->user);
    if (details->user && !host->user)
        host->user = xstrdup(details->user);
    if (details->max_slots)
        host->max_slots = details->max_slots;
    APPEND(parser->list->mentions, parser->list->count, (struct mention){host, details->slots});
    return 0;
}

static int expand(struct parser *parser, const char *name);

/* `range` is 7 or 01-04, from between the brackets. */
static int expand_range(struct parser *parser, const char *name, char *range)
{
    char *dash = strchr(range, '-');
    if (dash)
        *dash = '\0';
    uint32_t first;
    uint32_t last;
    if (!parse_count(range, INT32_MAX, &first) ||
        !parse_count(dash ? dash + 1 : range, INT32_MAX, &last) || last < first)
        return FAIL(parser->error, "\"%.80s\" has a range that is not like [01-04,7]", name);
    if (last - first >= LAYOUT_MAX_NODES)
        return FAIL(parser->error, "more hosts than the limit of %d", LAYOUT_MAX_NODES);
    int result = 0;
    for (uint32_t number = first; result == 0 && number <= last; number++) {
        char *one = xasprintf("%.*s%0*u%s", (int)strcspn(name, "["), name, (int)strlen(range),
                              number, strchr(name, ']') + 1);
        result = expand(parser, one);
        free(one);
    }
    return result;
}

static int expand(struct parser *parser, const char *name)
{
    const char *open = strchr(name, '[');
    const char *close = strchr(name, ']');
    if (!open || !close || close <= open + 1 || open - name > LONGEST_NAME)
        return add(parser, name);
    char *inside = xstrndup(open + 1, (size_t)(close - open - 1));
    int result = 0;
    for (char *rest = inside, *range; result == 0 && (range = strsep(&rest, ","));)
        result = expand_range(parser, name, range);
    free(inside);
    return result;
}

static int parse_item(struct parser *parser, char *item)
{
    char *at = strrchr(item, '@');
    char *name = at ? at + 1 : item;
    if (at) {
        *at = '\0';
        parser->details.user = item;
    }
    if (parser->details.user && !is_plain(parser->details.user, "._-@"))
        return FAIL(parser->error, "\"%.80s\" is not a user name", parser->details.user);

    /* An IPv6 address has several colons, so it takes a slot count only when in brackets. */
    char *colon = strchr(name, ':');
    char *close = strchr(name, ']');
    if (*name == '[' && colon && close > colon && (!close[1] || close[1] == ':')) {
        name++;
        *close = '\0';
        colon = close[1] ? close + 1 : NULL;
    } else if (colon && is_ipv6(name)) {
        colon = NULL;
    }
    if (colon) {
        *colon = '\0';
        if (hostlist_parse_slots(colon + 1, &parser->details.slots, parser->error) < 0)
            return -1;
    }
    if (strchr(name, ':') && !is_ipv6(name))
        return FAIL(parser->error, "\"%.80s\" is not an IPv6 address", name);
    return expand(parser, name);
}

int hostlist_parse(struct hostlist *list, struct hosts *hosts, const char *text,
                   const struct host_details *details, struct error *error)
{
    int result = 0;
    do {
        size_t length = 0;
        for (bool bracketed = false; text[length] && (bracketed || text[length] != ','); length++)
            bracketed = text[length] == '[' || (bracketed && text[length] != ']');
        struct parser parser = {list, hosts, *details, error};
        char *item = xstrndup(text, length);
        result = parse_item(&parser, item);
        free(item);
        text += length;
    } while (result == 0 && *text++ && *text);
    return result;
}
