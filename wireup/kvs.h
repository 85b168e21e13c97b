/* A job's key-value store, as one host sees it. What is put here reaches the other hosts when
 * the news is passed through a collective. */
#ifndef WIREUP_KVS_H
#define WIREUP_KVS_H

#include "util/codec.h"

struct kvs;

struct kvs *kvs_create(void);
void kvs_destroy(struct kvs *kvs);

void kvs_put(struct kvs *kvs, const char *key, const char *value);
const char *kvs_get(const struct kvs *kvs, const char *key);

/* Moves out what has been put since the last call. */
void kvs_take_news(struct kvs *kvs, struct evbuffer *out);

/* Stores the news of any number of hosts. */
void kvs_merge(struct kvs *kvs, struct span news);

#endif
