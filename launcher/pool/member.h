/* One host of a pool, as the pool's head knows it. */
#ifndef LAUNCHER_POOL_MEMBER_H
#define LAUNCHER_POOL_MEMBER_H

#include "launcher/plan/survey.h"
#include "util/env.h"

enum member_state {
    MEMBER_STARTING,
    MEMBER_UP,
    MEMBER_LOST,
};

struct member {
    char *login;
    const char *name; /* the end of the login */
    bool local;       /* the head and the clients are on it */
    bool forked;      /* its daemon is the head's own child, and no scheduler's task */
    enum member_state state;
    char *loss;
    uint32_t number;    /* in the tree; it changes when the daemon is restarted */
    uint32_t slots;     /* if none were given, 0 until it has reported its cores */
    uint32_t max_slots; /* 0 for no limit */
    uint32_t used;
    struct topology topology;
    struct host_size size;
    struct env surroundings; /* the variables in which it differs from a client */
};

struct members {
    struct member *all;
    size_t count;
};

void members_clear(struct members *members);

/* What a daemon says of its host, and what the head makes of that. */
int member_pack_report(struct evbuffer *out, struct error *error);
void member_take_report(struct member *member, struct reader *in);

#endif
