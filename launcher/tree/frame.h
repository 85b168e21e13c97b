/* What travels over links. A frame is four big-endian words, which are its body's length, type,
 * job and destination, and then the body. The comments give each body's fields. */
#ifndef LAUNCHER_TREE_FRAME_H
#define LAUNCHER_TREE_FRAME_H

#include "wireup/exchange.h"

/* Both ends must agree on this exactly. Raise the number when any body changes. */
#define LINK_VERSION PACKAGE_VERSION "/1"

enum frame_type {
    /* Between the two ends of a link. */
    FRAME_SETUP,  /* first host, logins of the subtree, settings */
    FRAME_PING,   /* nothing */
    FRAME_CREDIT, /* bytes of output that may be sent */
    FRAME_DONE,   /* nothing: this subtree has ended and all its output is sent */
    FRAME_SHARE,  /* a collective's key, the last release seen, how many members, their shares */

    /* To the head's end of the tree, which keeps it to itself. */
    FRAME_LISTENING, /* host, where its door is, the hosts that are to call there */

    /* From the head. */
    FRAME_JOB,      /* whether its ranks are held for a debugger, struct job */
    FRAME_SIGNAL,   /* struct signal_order */
    FRAME_INPUT,    /* raw bytes for stdin; none for its end */
    FRAME_RELEASE,  /* a collective's key, struct result */
    FRAME_ANSWER,   /* a call's number, struct result */
    FRAME_DEPARTED, /* exited ranks; the idlest and its inits; those to tell survivors of */
    FRAME_RETIRE,   /* the status of a spawned job, all of whose ranks have exited */
    FRAME_CENSUS,   /* nothing: asks for FRAME_WAITING */
    FRAME_FINISH,   /* whether to spare leftovers, whether they have until SIGKILL to end */

    /* To the head. */
    FRAME_STARTED,    /* node; for each of its ranks the rank, pid, and file if that is new */
    FRAME_MILESTONE,  /* node, enum milestone: for --timing */
    FRAME_OUTPUT,     /* rank, enum stream_kind, raw bytes */
    FRAME_EXIT,       /* struct rank_exit */
    FRAME_ABORT,      /* rank, code, whether quiet, reason */
    FRAME_CALL,       /* host, the call's number, enum service, process, the service's body */
    FRAME_DEADLINE,   /* a collective's key, the last release seen, its timeout */
    FRAME_STRANDED,   /* the rank that others wait for in vain */
    FRAME_STALLED,    /* nothing */
    FRAME_WAITING,    /* node, a bit for each kind of collective waited in, the waiting ranks */
    FRAME_WANT_INPUT, /* whether any rank of the host still reads */
    FRAME_SURVEY,     /* a dry run's findings on one host */
    FRAME_LEFTOVERS,  /* host, how many processes were killed there */
    FRAME_LOST,       /* first host, hosts, why (empty if we gave up on them ourselves) */
    FRAME_FAULT,      /* text: an error of ours, which ends the job */
    FRAME_NOTE,       /* text, for --verbose or --report-bindings */

    /* From one daemon to another. */
    FRAME_MESSAGE, /* raw bytes of the hub's */

    /* In a pool's tree, where a job's number is the pool's own for it. */
    FRAME_POOL_HOSTS,   /* to all: the hosts' names by number */
    FRAME_POOL_REPORT,  /* to the head: host, its hardware and variables */
    FRAME_POOL_LOSS,    /* to all: first host, hosts, why */
    FRAME_POOL_ADMIT,   /* soft limits, whether the variables are all, variables for the keeper */
    FRAME_POOL_EVICT,   /* nothing */
    FRAME_POOL_VACATED, /* to the head: host, where nothing of the job is left */
    FRAME_TUNNEL_OPEN,  /* the vertex that asks for the job's keeper */
    FRAME_TUNNEL_DOWN,  /* raw bytes of its link; none for their end */
    FRAME_TUNNEL_UP,    /* host, raw bytes */
    FRAME_TUNNEL_END,   /* host, the keeper's last words */

    FRAME_TYPES,
};

/* Destinations other than a host's number. */
enum {
    TO_HEAD = INT32_MAX,
    TO_ALL = INT32_MAX - 1,
    TO_NEIGHBOUR = INT32_MAX - 2, /* the other end of the link */
};

/* In place of a job's id. */
#define EVERY_JOB UINT32_MAX

enum {
    FRAME_HEADER_SIZE = 16,
    /* The largest table of addresses, with room for each rank's framing. */
    FRAME_MAX_BODY = 1280 * 1024 * 1024,
};

struct frame {
    enum frame_type type;
    uint32_t job;
    uint32_t to;
    struct span body;
};

static inline bool frame_is_pools(const struct frame *frame)
{
    return frame->type >= FRAME_POOL_HOSTS;
}

void frame_pack_header(const struct frame *frame, struct evbuffer *out);
void frame_pack(const struct frame *frame, struct evbuffer *out);
size_t frame_size(const struct frame *frame);

enum frame_scan {
    FRAME_GARBLED = -1,
    FRAME_INCOMPLETE,
    FRAME_READY
};

/* Looks at the first frame of a buffer. Its body stays there until the caller drains it. */
enum frame_scan frame_peek(struct evbuffer *buffer, struct frame *frame);

enum stream_kind {
    STREAM_OUT,
    STREAM_ERR,
    STREAM_KINDS
};

enum rank_end {
    END_EXITED,
    END_KILLED,
    END_UNRUNNABLE, /* the code is 126 or 127, and the note says why */
    END_UNSTARTED,
    END_KINDS,
};

struct rank_exit {
    uint32_t rank;
    enum rank_end end;
    int code;     /* or signal */
    bool stopped; /* by us, so that how it ended says nothing */
    bool initialized;
    bool waiting;
    uint32_t inits;
    uint64_t cpu_microseconds;
    uint64_t peak_kib;
    const char *note;
};

void rank_exit_pack(const struct rank_exit *exit, struct evbuffer *out);
void rank_exit_unpack(struct rank_exit *exit, uint32_t job_size, struct reader *in);

struct signal_order {
    int number;
    bool stopping;        /* it is meant to end the ranks, so how they end does not count */
    bool passed_on;       /* the launcher was sent it */
    struct rankset ranks; /* empty for all */
};

void signal_order_pack(const struct signal_order *order, struct evbuffer *out);
void signal_order_unpack(struct signal_order *order, struct reader *in);

/* It comes last in a body. */
void result_pack(const struct result *result, struct evbuffer *out);
void result_unpack(struct result *result, struct reader *in);

#endif
