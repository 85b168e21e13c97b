#include "wireup/kvs.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

struct pair {
    char *value;
    uint32_t edition; /* one more than that of the value that it replaced */
    bool is_news;
    char key[];
};

struct kvs {
    void *keys; /* a tsearch tree that points into the pairs */
    struct pair **news;
    size_t news_count;
};

static struct pair *pair_of(char *key)
{
    return (struct pair *)(key - offsetof(struct pair, key));
}

static void pair_destroy(void *key)
{
    free(pair_of(key)->value);
    free(pair_of(key));
}

struct kvs *kvs_create(void)
{
    return xcalloc(1, sizeof(struct kvs));
}

void kvs_destroy(struct kvs *kvs)
{
    if (!kvs)
        return;
    tdestroy(kvs->keys, pair_destroy);
    free(kvs->news);
    free(kvs);
}

static int compare_keys(const void *one, const void *other)
{
    return strcmp(one, other);
}

static struct pair *find(const struct kvs *kvs, const char *key)
{
    char *const *found = tfind(key, &kvs->keys, compare_keys);
    return found ? pair_of(*found) : NULL;
}

static struct pair *find_or_add(struct kvs *kvs, const char *key)
{
    struct pair *pair = find(kvs, key);
    if (pair)
        return pair;
    pair = xcalloc(1, sizeof *pair + strlen(key) + 1);
    xchecked(tsearch(memcpy(pair->key, key, strlen(key) + 1), &kvs->keys, compare_keys));
    return pair;
}

static void revise(struct pair *pair, const char *value, uint32_t edition)
{
    free(pair->value);
    pair->value = xstrdup(value);
    pair->edition = edition;
}

void kvs_put(struct kvs *kvs, const char *key, const char *value)
{
    struct pair *pair = find_or_add(kvs, key);
    revise(pair, value, pair->edition + 1);
    if (!pair->is_news)
        APPEND(kvs->news, kvs->news_count, pair);
    pair->is_news = true;
}

const char *kvs_get(const struct kvs *kvs, const char *key)
{
    const struct pair *pair = find(kvs, key);
    return pair ? pair->value : NULL;
}

void kvs_pack_news(const struct kvs *kvs, struct evbuffer *out)
{
    for (size_t i = 0; i < kvs->news_count; i++) {
        pack_string(out, kvs->news[i]->key);
        pack_u32(out, kvs->news[i]->edition);
        pack_string(out, kvs->news[i]->value);
    }
}

void kvs_forget_news(struct kvs *kvs)
{
    while (kvs->news_count)
        kvs->news[--kvs->news_count]->is_news = false;
    free(kvs->news);
    kvs->news = NULL;
}

void kvs_merge(struct kvs *kvs, struct span news)
{
    for (struct reader in = {.rest = news}; in.rest.size;) {
        struct pair *pair = find_or_add(kvs, unpack_string(&in));
        const uint32_t edition = unpack_u32(&in);
        const char *value = unpack_string(&in);
        if (edition >= pair->edition)
            revise(pair, value, edition);
    }
}
