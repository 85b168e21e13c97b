/* The name service, which the head keeps for the whole launch. */
#include "wireup/pmi/engine.h"

#include <stdlib.h>
#include <string.h>

static const char *problem_of(enum outcome outcome)
{
    return outcome == OUTCOME_DONE        ? NULL
           : outcome == OUTCOME_DUPLICATE ? "name_is_taken"
           : outcome == OUTCOME_NOT_FOUND ? "name_not_found"
                                          : "refused";
}

/* Returns the name, or answers that there is none. */
static const char *checked_name(const struct pmi_request *request)
{
    const char *name = pmi_field(request, "service");
    name = name ? name : pmi_field(request, "name");
    if (!name)
        pmi_answer(request, "missing_name", NULL);
    return name;
}

static void on_done(void *request, const struct result *result)
{
    pmi_conclude(request, problem_of(result->outcome), NULL);
}

void pmi_publish(struct pmi_request *request)
{
    const char *name = checked_name(request);
    const char *port = pmi_field(request, "port");
    if (!name)
        return;
    if (!port || strlen(port) > PMI_MAX_VALUE) {
        pmi_answer(request, port ? "port_too_long" : "missing_port", NULL);
        return;
    }
    struct evbuffer *body = evbuffer_new();
    name_pack(&(struct name){.key = name, .value = {port, strlen(port)}}, body);
    pmi_call(request, SERVICE_PUBLISH, body, on_done);
}

static void on_found(void *request, const struct result *result)
{
    struct name name;
    if (result->outcome != OUTCOME_DONE) {
        on_done(request, result);
        return;
    }
    /* It may be a PMIx client's. */
    name_unpack(&name, &(struct reader){.rest = result->data});
    if (name.typed || name.value.size > PMI_MAX_VALUE) {
        pmi_conclude(request, name.typed ? "port_is_not_text" : "port_too_long", NULL);
        return;
    }
    char *port = xstrndup(name.value.data, name.value.size);
    pmi_conclude(request, NULL, port);
    free(port);
}

void pmi_look_up(struct pmi_request *request)
{
    const char *name = checked_name(request);
    if (!name)
        return;
    struct evbuffer *body = evbuffer_new();
    lookup_pack(&(struct lookup){.keys = {(char *[]){(char *)name, NULL}, 1}}, body);
    pmi_call(request, SERVICE_LOOKUP, body, on_found);
}

void pmi_unpublish(struct pmi_request *request)
{
    const char *name = checked_name(request);
    if (!name)
        return;
    struct evbuffer *body = evbuffer_new();
    pack_words(body, &(struct words){(char *[]){(char *)name, NULL}, 1});
    pmi_call(request, SERVICE_UNPUBLISH, body, on_done);
}
