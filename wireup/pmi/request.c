/* A client's request, and keeping it until it can be answered. */
#include "wireup/pmi/engine.h"

#include <stdlib.h>
#include <string.h>

void pmi_add_field(struct pmi_request *request, const char *key, const char *value)
{
    APPEND(request->fields, request->field_count, (struct pmi_field){key, value});
}

const char *pmi_field(const struct pmi_request *request, const char *key)
{
    for (size_t i = 0; i < request->field_count; i++) {
        if (strcmp(request->fields[i].key, key) == 0)
            return request->fields[i].value;
    }
    return NULL;
}

void pmi_answer(const struct pmi_request *request, const char *problem, const char *value)
{
    request->command->answer(request, problem, value);
}

struct pmi_request *pmi_defer(const struct pmi_request *request)
{
    struct pmi_request *deferred = xmalloc(sizeof *deferred);
    *deferred = (struct pmi_request){.client = request->client,
                                     .command = request->command,
                                     .tag = request->tag ? xstrdup(request->tag) : NULL};
    LIST_INSERT_HEAD(&request->client->server->deferred, deferred, link);
    return deferred;
}

static void drop(struct pmi_request *deferred)
{
    LIST_REMOVE(deferred, link);
    free((char *)deferred->tag);
    free(deferred->attribute);
    free(deferred);
}

void pmi_conclude(struct pmi_request *deferred, const char *problem, const char *value)
{
    pmi_answer(deferred, problem, value);
    drop(deferred);
}

void pmi_drop_deferred(const struct pmi_client *client)
{
    EACH_DEFERRED (client->server) {
        if (each->client != client)
            continue;
        hub_forget(client->server->exchange->hub, each);
        drop(each);
    }
}

void pmi_call(const struct pmi_request *request, enum service service, struct evbuffer *body,
              result_fn *done)
{
    const struct exchange *exchange = request->client->server->exchange;
    hub_call(exchange->hub, service, exchange->job->id + (uint32_t)request->client->rank, body,
             done, pmi_defer(request));
}
