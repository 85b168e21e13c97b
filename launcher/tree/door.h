/* A TCP port that admits only the job's daemons. Anyone on the network may knock, so a visitor
 * costs a fixed amount of memory, for a fixed time, and newcomers push out the idle. */
#ifndef LAUNCHER_TREE_DOOR_H
#define LAUNCHER_TREE_DOOR_H

#include "launcher/request/request.h"
#include "launcher/tree/contact.h"
#include "launcher/tree/handshake.h"
#include "util/loop.h"

struct door;

/* Takes over the descriptor, and may destroy the door. */
typedef void door_fn(void *owner, const char *host, int fd);

/* `callee` is our host's number, or TO_HEAD. */
struct door *door_create(struct event_base *loop, const struct settings *settings,
                         const struct secret *secret, uint32_t callee, door_fn *admitted,
                         void *owner, struct error *error);
void door_destroy(struct door *door);

const struct contact *door_contact(const struct door *door);

/* How many of `wanted` descriptors one use may hold, if others are to get some too. */
size_t door_ration(size_t wanted);

#endif
