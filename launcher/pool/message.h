/* What a pool and a client say to each other. The pool opens with its version, in VERSION_SIZE
 * bytes that carry the client's end of a hatch. Then come messages: a length, a kind and a body. */
#ifndef LAUNCHER_POOL_MESSAGE_H
#define LAUNCHER_POOL_MESSAGE_H

#include "launcher/plan/offer.h"

enum message_kind {
    /* From the client. It ends by shutting its side, and the pool then closes once all is done. */
    MESSAGE_JOB,    /* whether it is pinned to its hosts, soft limits, struct job */
    MESSAGE_STATUS, /* whether as JSON */
    MESSAGE_KILL,   /* jobs' numbers */
    MESSAGE_STOP,   /* nothing */
    MESSAGE_KEEP,   /* nothing: a pool that `rollcall batch` has started is to stay */

    /* From the pool. */
    MESSAGE_OFFER,   /* struct offer; always the first */
    MESSAGE_WAIT,    /* the job's number */
    MESSAGE_GRANT,   /* the job's number, its layout */
    MESSAGE_ANSWER,  /* text for stdout */
    MESSAGE_REFUSAL, /* exit status, text */

    MESSAGE_KINDS,
};

enum {
    VERSION_SIZE = 64
};

/* Frees the body, which may be NULL. */
void message_pack(enum message_kind kind, struct evbuffer *body, struct evbuffer *out);

/* Moves the first message's body into `body`, in place of what was there. False if the message is
 * not whole yet. Its kind is MESSAGE_KINDS if it is unknown. */
bool message_take(struct evbuffer *in, enum message_kind *kind, struct evbuffer *body);

/* Our soft limits, and taking them on as far as our hard limits allow. */
void limits_pack(struct evbuffer *out);
void limits_assume(struct reader *in);

#endif
