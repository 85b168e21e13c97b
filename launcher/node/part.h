/* One host's part of a job. It ties the ranks, their streams and their wire-up to the tree. */
#ifndef LAUNCHER_NODE_PART_H
#define LAUNCHER_NODE_PART_H

#include <sys/resource.h>

#include "launcher/tree/tree.h"

struct part;

/* Starts the ranks that a FRAME_JOB puts on this host. NULL only if the frame makes no sense: any
 * other trouble is reported to the head. `progressed` is called when output streams end. */
struct part *part_create(struct event_base *loop, struct tree *tree, const struct frame *frame,
                         const char *directory, watch_fn *progressed, void *owner);

/* Kills any rank that is still running. */
void part_destroy(struct part *part);

void part_deliver(struct part *part, const struct frame *frame);
void part_signal(struct part *part, int number, bool stopping);
bool part_reaped(struct part *part, pid_t pid, int wait_status, const struct rusage *usage);
void part_resume_output(struct part *part);

/* Ends the job, naming this host. */
PRINTF_LIKE(2, 3) void part_fail(struct part *part, const char *format, ...);

/* All ranks have exited. What they left behind and still holds their output gets a moment to
 * finish, or if `patient`, until SIGKILL is sent. */
void part_finish(struct part *part, bool patient);
bool part_is_lingering(const struct part *part);

/* Passes on what is in the pipes now, and closes them. */
void part_drain(struct part *part);
bool part_is_drained(const struct part *part);

#endif
