#include "launcher/plan/offer.h"

#include <stdlib.h>

void offer_pack_host(const struct offered_host *host, struct evbuffer *out)
{
    pack_string(out, host->login);
    pack_u32(out, host->slots);
    pack_u32(out, host->local);
    for (size_t level = 0; level < LEVELS; level++)
        pack_u32(out, host->size.objects[level]);
}

void offer_unpack(struct offer *offer, struct reader *in)
{
    while (in->rest.size) {
        struct offered_host host = {.login = xstrdup(unpack_string(in))};
        host.slots = unpack_u32(in);
        host.local = unpack_u32(in);
        for (size_t level = 0; level < LEVELS; level++)
            host.size.objects[level] = unpack_u32(in);
        APPEND(offer->hosts, offer->count, host);
    }
}

void offer_clear(struct offer *offer)
{
    for (size_t i = 0; i < offer->count; i++)
        free(offer->hosts[i].login);
    free(offer->hosts);
    *offer = (struct offer){0};
}

void offer_explain_misfit(const char *pool, struct error *error)
{
    const struct error cause = *error;
    error_set(error, "the job can never fit in pool %s: %.800s; --no-pool runs it outside", pool,
              cause.text);
}
