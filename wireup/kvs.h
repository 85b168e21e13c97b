/* A job's key-value store, as one host sees it. What is put here reaches other hosts when the
 * news is passed through a collective. */
#ifndef WIREUP_KVS_H
#define WIREUP_KVS_H

#include "util/codec.h"

struct kvs;

struct kvs *kvs_create(void);
void kvs_destroy(struct kvs *kvs);

void kvs_put(struct kvs *kvs, const char *key, const char *value);
const char *kvs_get(const struct kvs *kvs, const char *key);

/* What has been put here is news until it is forgotten, which is for when all hosts get it. */
void kvs_pack_news(const struct kvs *kvs, struct evbuffer *out);
void kvs_forget_news(struct kvs *kvs);

/* Stores the news of any number of hosts. A value never gives way to one that it has replaced. */
void kvs_merge(struct kvs *kvs, struct span news);

#endif
