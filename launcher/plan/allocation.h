/* The hosts and slots that a batch scheduler has given the job that we are in. */
#ifndef LAUNCHER_PLAN_ALLOCATION_H
#define LAUNCHER_PLAN_ALLOCATION_H

#include "launcher/plan/hostlist.h"
#include "launcher/request/request.h"

/* Zeroed is none. */
struct allocation {
    enum agent_kind agent; /* the scheduler's own */
    char *name;            /* "Slurm job 17" */
    struct hostlist list;
    bool nested; /* we were started by a rank, so it is not ours to fill */
};

/* The agent of the scheduler whose job this environment is from, or AGENT_AUTO. */
enum agent_kind allocation_detect(const struct env *env);

/* Under PBS the list has a mention for each line of the node file, in order. */
int allocation_read(struct allocation *allocation, struct hosts *hosts, enum agent_kind agent,
                    const struct env *env, struct error *error);

/* Whether the request has a --host or a --hostfile. */
bool allocation_is_narrowed(const struct request *request);

/* Reads it, if there is one and it has a say in this request. Call this before naming any other
 * host, so that the scheduler's names are the ones that last. */
int allocation_find(struct allocation *allocation, struct hosts *hosts,
                    const struct request *request, const struct env *env, struct error *error);
void allocation_clear(struct allocation *allocation);

/* Gives an empty list all of the slots. False if there are none to give. */
bool allocation_fill(const struct allocation *allocation, struct hostlist *list);

/* Makes n1 another name of the job's n1.example.org, and the other way round. */
void allocation_match_names(struct allocation *allocation, struct hosts *hosts);

/* Checks that each list is within the allocation, which fills in the slots that it leaves out. */
int allocation_pick(const struct allocation *allocation, struct hostlist *lists, size_t count,
                    struct error *error);

#endif
