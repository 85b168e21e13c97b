#include "wireup/kvs.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

struct kvs {
    void *entries; /* a tsearch tree of "key\0value" */
    struct evbuffer *news;
};

struct kvs *kvs_create(void)
{
    struct kvs *kvs = xmalloc(sizeof *kvs);
    *kvs = (struct kvs){.news = evbuffer_new()};
    return kvs;
}

void kvs_destroy(struct kvs *kvs)
{
    if (!kvs)
        return;
    tdestroy(kvs->entries, free);
    evbuffer_free(kvs->news);
    free(kvs);
}

static int compare_keys(const void *one, const void *other)
{
    return strcmp(one, other);
}

static void store(struct kvs *kvs, const char *key, const char *value)
{
    char *entry = xmalloc(strlen(key) + strlen(value) + 2);
    stpcpy(stpcpy(entry, key) + 1, value);
    char **place = xchecked(tsearch(entry, &kvs->entries, compare_keys));
    if (*place != entry) {
        free(*place);
        *place = entry;
    }
}

void kvs_put(struct kvs *kvs, const char *key, const char *value)
{
    store(kvs, key, value);
    pack_string(kvs->news, key);
    pack_string(kvs->news, value);
}

const char *kvs_get(const struct kvs *kvs, const char *key)
{
    char *const *entry = tfind(key, &kvs->entries, compare_keys);
    return entry ? *entry + strlen(key) + 1 : NULL;
}

void kvs_take_news(struct kvs *kvs, struct evbuffer *out)
{
    evbuffer_add_buffer(out, kvs->news);
}

void kvs_merge(struct kvs *kvs, struct span news)
{
    for (struct reader in = {.rest = news}; in.rest.size;) {
        const char *key = unpack_string(&in);
        store(kvs, key, unpack_string(&in));
    }
}
