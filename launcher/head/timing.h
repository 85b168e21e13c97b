/* --timing: where a launch's time went. Hosts' clocks differ, so a step counts when the head hears
 * of it. Times run from the start of the launcher's process. */
#ifndef LAUNCHER_HEAD_TIMING_H
#define LAUNCHER_HEAD_TIMING_H

#include "launcher/plan/job.h"
#include "launcher/tree/frame.h"

struct timing;

/* Call before the agents are started, and timing_note_agents after. The job must outlast it. */
struct timing *timing_create(const struct job *job);
void timing_destroy(struct timing *timing);

void timing_note_agents(struct timing *timing);

/* Takes any frame, and heeds those that mark a step of the first job. */
void timing_note_frame(struct timing *timing, const struct frame *frame);

/* Call at the end. */
void timing_report(const struct timing *timing, struct words *lines);

#endif
