/* Barriers, over the job or any of its ranks. They carry the store's news. */
#include "wireup/pmi/engine.h"

#include <stdlib.h>
#include <string.h>

struct pmi_barrier {
    struct pmi_server *server;
    struct rankset members;
    char *tag;
    struct rankset entered;
    uint32_t missing; /* of this host's members */
    LIST_ENTRY(pmi_barrier) link;
};

static struct pmi_barrier *barrier_for(struct pmi_server *server, const struct rankset *members,
                                       const char *tag)
{
    struct pmi_barrier *barrier;
    LIST_FOREACH (barrier, &server->barriers, link) {
        if (strcmp(barrier->tag, tag) == 0 && rankset_equal(&barrier->members, members))
            return barrier;
    }
    barrier = xmalloc(sizeof *barrier);
    *barrier = (struct pmi_barrier){.server = server, .tag = xstrdup(tag)};
    rankset_add_set(&barrier->members, members);
    const struct exchange_job *job = server->exchange->job;
    for (uint32_t i = 0; i < job->local_size; i++)
        barrier->missing += rankset_has(members, job->id + job->local_ranks[i]);
    LIST_INSERT_HEAD(&server->barriers, barrier, link);
    return barrier;
}

static void barrier_destroy(struct pmi_barrier *barrier)
{
    LIST_REMOVE(barrier, link);
    rankset_clear(&barrier->members);
    rankset_clear(&barrier->entered);
    free(barrier->tag);
    free(barrier);
}

/* It fails only with the job, and MPICH 4.0 would take any answer for success. */
static void on_done(void *context, const struct result *result)
{
    struct pmi_barrier *barrier = context;
    if (result->outcome != OUTCOME_DONE)
        return;
    kvs_merge(barrier->server->kvs, result->data);
    EACH_DEFERRED (barrier->server) {
        if (each->barrier == barrier)
            pmi_conclude(each, NULL, NULL);
    }
    barrier_destroy(barrier);
}

void pmi_enter_barrier(const struct pmi_request *request, const struct rankset *members,
                       const char *tag)
{
    struct pmi_server *server = request->client->server;
    const uint32_t rank = (uint32_t)request->client->rank;
    struct pmi_barrier *barrier = barrier_for(server, members, tag ? tag : "");
    if (rankset_has(&barrier->entered, rank)) {
        pmi_breach(request->client, "entered the same PMI barrier twice", "");
        return;
    }
    rankset_add(&barrier->entered, rank);
    pmi_defer(request)->barrier = barrier;
    struct evbuffer *news = evbuffer_new();
    if (--barrier->missing == 0) {
        kvs_pack_news(server->kvs, news);
        if (rankset_equal(members, &server->exchange->world))
            kvs_forget_news(server->kvs);
    }
    exchange_rank_wait(server->exchange, rank, COLLECTIVE_PMI);
    const struct share share = {.kind = COLLECTIVE_PMI,
                                .members = members,
                                .ranks = 1,
                                .data = span_of(news),
                                .tag = barrier->tag};
    hub_enter(server->exchange->hub, &share, on_done, barrier);
    evbuffer_free(news);
}

static void on_roll_called(void *context, const struct result *result)
{
    (void)context, (void)result;
}

/* A rank counts as waiting from its init until a collective ends. Given group barriers, MPICH puts
 * only one rank of each host into any; so we enter one for each rank, and hold nobody up for it. */
void pmi_report_for_roll_call(const struct pmi_client *client)
{
    const struct exchange *exchange = client->server->exchange;
    char *tag = xasprintf("init %u", exchange_progress(exchange, (uint32_t)client->rank)->inits);
    const struct share share = {.kind = COLLECTIVE_PMI,
                                .members = &exchange->world,
                                .ranks = 1,
                                .tag = tag,
                                .tolerant = true};
    hub_enter(exchange->hub, &share, on_roll_called, NULL);
    free(tag);
}

void pmi_clear_barriers(struct pmi_server *server)
{
    for (struct pmi_barrier *barrier = LIST_FIRST(&server->barriers), *next; barrier;
         barrier = next) {
        next = LIST_NEXT(barrier, link);
        barrier_destroy(barrier);
    }
}
