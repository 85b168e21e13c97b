/* Passes bytes between ranks and libpmix, which cannot be handed a socket that we accepted. */
#ifndef WIREUP_PMIX_RELAY_H
#define WIREUP_PMIX_RELAY_H

#include "util/loop.h"

struct relay;

/* The URI is libpmix's: NAME.RANK;tcp4://ADDRESS:PORT. */
struct relay *relay_create(struct event_base *loop, const char *uri, struct error *error);
void relay_destroy(struct relay *relay);

/* Takes over the rank's connection, unless it fails. */
int relay_add(struct relay *relay, int fd, struct error *error);

#endif
