/* Hosts as the user listed them: in order, perhaps repeated, perhaps with slot counts. */
#ifndef LAUNCHER_PLAN_HOSTLIST_H
#define LAUNCHER_PLAN_HOSTLIST_H

#include "launcher/request/placement.h"
#include "util/error.h"
#include "util/words.h"

struct host {
    char *name;
    char *user;               /* to log in as, or NULL */
    uint32_t max_slots;       /* 0 for no limit */
    bool local;               /* the launch host, which needs no login */
    struct host *same;        /* an earlier host that this is another name of */
    int node;                 /* its number in the job, or -1 while it has no rank */
    uint32_t daemon;          /* one more than its number in the tree, or 0 while it has none */
    uint32_t objects[LEVELS]; /* its cores, sockets and so on; 0 unless it has been asked */
    uint32_t placed;          /* ranks so far, where programs have lists of their own */
    struct host *follower;    /* the host that was last named right after it */
    uint64_t tally;           /* scratch, for counting by host in one pass over a list */
};

/* Every host that has been named, once each in any letter case. Zeroed is empty. */
struct hosts {
    struct host **all;
    size_t count;
    void *by_name;
    struct host *latest;
};

struct mention {
    struct host *host;
    uint32_t slots; /* 0 if not given */
};

struct hostlist {
    struct mention *mentions;
    size_t count;
};

/* What one mention says beside the name. */
struct host_details {
    const char *user;
    uint32_t slots;
    uint32_t max_slots;
};

struct host *hosts_intern(struct hosts *hosts, const char *name);
void hosts_clear(struct hosts *hosts);
void hostlist_clear(struct hostlist *list);

/* Adds "a,user@b:4,n[01-04,7]:2,[::1]:2". `details` fills in what an item leaves out. */
int hostlist_parse(struct hostlist *list, struct hosts *hosts, const char *text,
                   const struct host_details *details, struct error *error);

int hostlist_parse_slots(const char *text, uint32_t *slots, struct error *error);

#endif
