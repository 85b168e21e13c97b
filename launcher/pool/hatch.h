/* The near ends of one job's tunnels at one vertex of a pool. The job's head or daemon passes links
 * in through a socket, and their bytes travel in frames to and from the hosts' outposts.
 *
 * A job's link has credits of its own, so a tunnel needs none, and never holds up the pool. */
#ifndef LAUNCHER_POOL_HATCH_H
#define LAUNCHER_POOL_HATCH_H

#include "launcher/tree/tree.h"

enum {
    /* The buffers that tunnels have used are given back when no job has ended for this long. */
    HATCH_TRIM_MS = 500
};

struct hatch;

/* Ours is the first, and is non-blocking. */
int hatch_make_sockets(int sockets[2]);

/* Takes over our socket. `hosts` are the pool's by number, and must outlast the hatch. */
struct hatch *hatch_create(struct event_base *loop, struct tree *tree, const struct words *hosts,
                           uint32_t job, int socket);

/* Tunnels that are still open fail, with `why` if that is not NULL. */
void hatch_destroy(struct hatch *hatch, const char *why);

/* Takes a FRAME_TUNNEL_UP or FRAME_TUNNEL_END. */
void hatch_deliver(struct hatch *hatch, const struct frame *frame);

/* Fails the tunnels to these hosts. */
void hatch_lose(struct hatch *hatch, struct host_range hosts, const char *why);

#endif
