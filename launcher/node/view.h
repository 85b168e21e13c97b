/* A job as a daemon holds it, and as the wire-up sees it. It need have no ranks on this host. */
#ifndef LAUNCHER_NODE_VIEW_H
#define LAUNCHER_NODE_VIEW_H

#include "launcher/plan/job.h"
#include "launcher/tree/frame.h"

struct view {
    struct job job;
    bool held;
    struct exchange_job shown;
    /* What `shown` points to. */
    char *name;
    char *secret_name;
    struct exchange_program *programs;
    uint32_t *local_ranks;
};

/* NULL if the FRAME_JOB makes no sense. */
struct view *view_create(const struct frame *frame, uint32_t host);
void view_destroy(struct view *view);

#endif
