/* Passes bytes between ranks and libpmix, which cannot be handed a socket that we accepted. */
#ifndef WIREUP_PMIX_RELAY_H
#define WIREUP_PMIX_RELAY_H

#include "util/loop.h"

struct relay;

/* The port is libpmix's, on 127.0.0.1. */
struct relay *relay_create(struct event_base *loop, uint16_t port);
void relay_destroy(struct relay *relay);

/* Takes over the rank's connection, unless it fails. */
int relay_add(struct relay *relay, int fd, struct error *error);

#endif
