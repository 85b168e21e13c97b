/* The jobs of a launch on one host: the first, and those that are spawned. Every daemon knows of
 * each, and has a part of those that have ranks here. They share a hub. */
#ifndef LAUNCHER_NODE_TENANTS_H
#define LAUNCHER_NODE_TENANTS_H

#include <sys/resource.h>

#include "launcher/tree/tree.h"

struct tenants;

/* `progressed` is called when output streams end. */
struct tenants *tenants_create(struct event_base *loop, struct tree *tree, const char *directory,
                               watch_fn *progressed, void *owner);

/* Kills any rank that is still running. */
void tenants_destroy(struct tenants *tenants);

/* False if it is a job that makes no sense. Any other trouble is reported to the head. */
bool tenants_deliver(struct tenants *tenants, const struct frame *frame);
void tenants_signal(struct tenants *tenants, uint32_t job, const struct signal_order *order);
bool tenants_reaped(struct tenants *tenants, pid_t pid, int wait_status,
                    const struct rusage *usage);
void tenants_resume_output(struct tenants *tenants);

/* All ranks have exited. What they left behind and still holds their output gets a moment to
 * finish, or if `patient`, until SIGKILL is sent. */
void tenants_finish(struct tenants *tenants, bool patient);
bool tenants_are_lingering(const struct tenants *tenants);

/* Passes on what is in the pipes now, and closes them. */
void tenants_drain(struct tenants *tenants);
bool tenants_are_drained(const struct tenants *tenants);

#endif
