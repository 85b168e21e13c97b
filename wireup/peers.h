/* Whose process is at the other end of a TCP connection within this host. */
#ifndef WIREUP_PEERS_H
#define WIREUP_PEERS_H

#include <netinet/in.h>
#include <stdbool.h>

/* 1 if our own user's, 0 if not, and -1 if the kernel will not say. */
int peer_is_ours(const struct sockaddr_in *peer, const struct sockaddr_in *self);

/* Whether every connection to this port that may still deliver something is our user's. */
bool peers_are_all_ours(uint16_t port);

#endif
