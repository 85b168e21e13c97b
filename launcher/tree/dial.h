/* Calls a door. Nobody knows which of its addresses work from here, so calls to them start one
 * shortly after another, and the first that proves the secret wins. This blocks. */
#ifndef LAUNCHER_TREE_DIAL_H
#define LAUNCHER_TREE_DIAL_H

#include "launcher/tree/contact.h"
#include "launcher/tree/handshake.h"

struct caller {
    struct secret secret;
    const char *host;
    uint32_t timeout_ms; /* 0 for none */
};

/* Returns a non-blocking socket. The error says what became of each address. */
int dial(const struct caller *caller, const struct contact *contact, uint32_t callee,
         struct error *error);

#endif
