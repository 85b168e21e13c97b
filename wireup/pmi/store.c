/* Keys and values: the job's store, what we say of the job, and PMI-2's node attributes. */
#include "wireup/pmi/engine.h"

#include <stdlib.h>
#include <string.h>

#include "wireup/pmi/leftovers.h"
#include "wireup/pmi/mapping.h"

/* MPICH 4.0's 1,024-byte line, less the rest of the reply. */
enum {
    LONGEST_LIST = 960
};

/* Returns the key, or answers with what is wrong. */
static const char *checked_key(const struct pmi_request *request, const char *job)
{
    const char *key = pmi_field(request, "key");
    if (job && strcmp(job, request->client->server->exchange->job->name) != 0)
        pmi_answer(request, "unknown_kvsname", NULL);
    else if (!key || !*key || strlen(key) > PMI_MAX_KEY)
        pmi_answer(request, key && *key ? "key_too_long" : "missing_key", NULL);
    else
        return key;
    return NULL;
}

static bool put(const struct pmi_request *request, const char *job, struct kvs *kvs)
{
    const char *key = checked_key(request, job);
    const char *value = pmi_field(request, "value");
    if (!key)
        return false;
    if (!value || strlen(value) > PMI_MAX_VALUE) {
        pmi_answer(request, value ? "value_too_long" : "missing_value", NULL);
        return false;
    }
    leftovers_notice(request->client->server->exchange, value);
    kvs_put(kvs, key, value);
    pmi_answer(request, NULL, NULL);
    return true;
}

void pmi_put(const struct pmi_request *request, const char *job)
{
    put(request, job, request->client->server->kvs);
}

/* A client would cut a long list in the middle of a number, and so name a rank that lives. */
static char *list_the_dead(const struct pmi_server *server)
{
    char *list = rankset_format(&server->dead);
    if (strlen(list) > LONGEST_LIST)
        *(char *)memrchr(list, ',', LONGEST_LIST) = '\0';
    return list;
}

static char *topology_file(const struct exchange *exchange)
{
    const char *path =
        exchange->ops->topology_file ? exchange->ops->topology_file(exchange->owner) : NULL;
    return path ? xstrdup(path) : NULL;
}

static void answer_with_attribute(const struct pmi_request *request, const char *key)
{
    const struct pmi_server *server = request->client->server;
    char *value = NULL;
    if (strcmp(key, "PMI_process_mapping") == 0)
        value = pmi_mapping(server->exchange->job->layout);
    else if (strcmp(key, "PMI_dead_processes") == 0 && server->dead.range_count)
        value = list_the_dead(server);
    else if (strcmp(key, "universeSize") == 0)
        value = xasprintf("%u", server->exchange->job->universe_size);
    else if (strcmp(key, "PMI_hwloc_xmlfile") == 0)
        value = topology_file(server->exchange);
    pmi_answer(request, NULL, value);
    free(value);
}

void pmi_get(const struct pmi_request *request, const char *job)
{
    const char *key = checked_key(request, job);
    const char *value = key ? kvs_get(request->client->server->kvs, key) : NULL;
    if (value)
        pmi_answer(request, NULL, value);
    else if (key)
        answer_with_attribute(request, key);
}

void pmi_get_job_attribute(struct pmi_request *request)
{
    const char *key = checked_key(request, NULL);
    if (key)
        answer_with_attribute(request, key);
}

void pmi_put_node_attribute(struct pmi_request *request)
{
    struct pmi_server *server = request->client->server;
    if (!put(request, NULL, server->node_attributes))
        return;
    EACH_DEFERRED (server) {
        if (each->attribute && strcmp(each->attribute, pmi_field(request, "key")) == 0)
            pmi_conclude(each, NULL, pmi_field(request, "value"));
    }
}

void pmi_get_node_attribute(const struct pmi_request *request, bool wait)
{
    struct pmi_server *server = request->client->server;
    const char *key = checked_key(request, NULL);
    if (!key)
        return;
    const char *value = kvs_get(server->node_attributes, key);
    if (value || !wait) {
        pmi_answer(request, NULL, value);
        return;
    }
    pmi_defer(request)->attribute = xstrdup(key);
    pmi_end_vain_waits(server);
}

/* Once ranks have left this host and all the rest wait for attributes, nobody will put one. */
void pmi_end_vain_waits(struct pmi_server *server)
{
    if (!server->exited.range_count)
        return;
    struct rankset idle = {0};
    rankset_add_set(&idle, &server->exited);
    EACH_DEFERRED (server) {
        if (each->attribute)
            rankset_add(&idle, (uint32_t)each->client->rank);
    }
    const bool vain = rankset_count(&idle) == server->exchange->job->local_size;
    rankset_clear(&idle);
    EACH_DEFERRED (server) {
        if (vain && each->attribute)
            pmi_conclude(each, NULL, NULL);
    }
}
