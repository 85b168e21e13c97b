/* A scheduler may send a signal to every process of a job. The ranks then have it already, and the
 * copy that the launcher passes on is an echo. The daemon, which gets both, pairs them off. */
#ifndef LAUNCHER_NODE_ECHO_H
#define LAUNCHER_NODE_ECHO_H

#include "util/loop.h"

struct echo;
typedef void echo_fn(void *owner, int number);

/* `late` is given each held signal that turned out to be no echo. */
struct echo *echo_create(struct event_base *loop, echo_fn *late, void *owner);
void echo_destroy(struct echo *echo);

/* The daemon was sent this, along with its ranks. */
void echo_hear(struct echo *echo, int number);

/* Whether a signal from the head is an echo, or is held to see. Only one that the head was
 * `sent` itself is held. */
bool echo_absorb(struct echo *echo, int number, bool sent);

#endif
