/* A client's connection to a pool. Everything here blocks. */
#ifndef LAUNCHER_POOL_SESSION_H
#define LAUNCHER_POOL_SESSION_H

#include "launcher/pool/address.h"
#include "launcher/pool/message.h"

/* Zeroed is closed. */
struct session {
    struct address address;
    int fd;
    int hatch;
    struct offer offer;
    struct evbuffer *input;
    struct evbuffer *body;
};

/* Waits for a pool that is still starting. Returns 0, ADDRESS_VACANT or -1. */
int session_open(struct session *session, const struct address *address, struct error *error);

static inline bool session_is_open(const struct session *session)
{
    return session->input;
}

/* Frees the body, which may be NULL. */
void session_send(struct session *session, enum message_kind kind, struct evbuffer *body);

/* The body lasts until the next call. If the pool goes away instead, that is a refusal. */
enum message_kind session_receive(struct session *session, struct reader *body);

/* Prints a refusal as that program's, and returns its status. */
int session_complain(const char *program, struct reader *refusal);

/* Waits so long, or with -1 for ever, for the pool to have done all that was asked. Prints what it
 * still refuses, and returns the status of that or 0. */
int session_close(struct session *session, const char *program, int patience_ms);

#endif
