/* One host's part of a job. It ties the ranks, their streams and their wire-up to the tree. */
#ifndef LAUNCHER_NODE_PART_H
#define LAUNCHER_NODE_PART_H

#include "launcher/node/ranks.h"
#include "launcher/node/streams.h"
#include "launcher/node/view.h"
#include "wireup/wireup.h"

struct part {
    struct tree *tree;
    struct view *view;
    const struct job *job;
    const struct backend *backend;
    char *directory;
    char *topology_file; /* NULL until it is wanted */
    struct env env;
    struct exchange *exchange;
    struct wireup *wireup; /* NULL if the host could not be set up, or the job is over */
    struct seating *seating;
    struct streams *streams;
    struct feed *feed;
    struct ranks *ranks;
    watch_fn *progressed;
    void *owner;
};

/* `progressed` is called when output streams end. The view must outlast the part. */
struct part *part_create(struct hub *hub, struct tree *tree, struct view *view,
                         watch_fn *progressed, void *owner);

/* Kills any rank that is still running. */
void part_destroy(struct part *part);

/* Starts the ranks, once the hub has the job. Any trouble is reported to the head. */
void part_start(struct part *part);

/* The job is over. Only its streams are still of use. */
void part_retire(struct part *part);

/* Takes a frame that is for its job alone. */
void part_deliver(struct part *part, const struct frame *frame);

#endif
