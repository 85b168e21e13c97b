/* The hosts of a pool, which a launch is planned against unless it names others. */
#ifndef LAUNCHER_PLAN_OFFER_H
#define LAUNCHER_PLAN_OFFER_H

#include "launcher/plan/survey.h"

struct offered_host {
    char *login;
    uint32_t slots;
    bool local;
    struct host_size size;
};

struct offer {
    const char *name;
    struct offered_host *hosts;
    size_t count;
};

void offer_unpack(struct offer *offer, struct reader *in);
void offer_pack_host(const struct offered_host *host, struct evbuffer *out);
void offer_clear(struct offer *offer);

/* Says of what is short that it is short in the pool. */
void offer_explain_misfit(const char *pool, struct error *error);

#endif
