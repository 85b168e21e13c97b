/* A TCP port on 127.0.0.1 that admits only processes of our own user. */
#ifndef WIREUP_LISTENER_H
#define WIREUP_LISTENER_H

#include "wireup/exchange.h"

struct listener;

/* The descriptor is non-blocking and the callee's. */
typedef void listener_accept_fn(void *owner, int fd);

/* Trouble after this returns fails the exchange. */
struct listener *listener_create(struct exchange *exchange, listener_accept_fn *accepted,
                                 void *owner, struct error *error);
void listener_destroy(struct listener *listener);
uint16_t listener_port(const struct listener *listener);

#endif
