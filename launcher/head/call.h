/* A rank's call on one of the head's services. */
#ifndef LAUNCHER_HEAD_CALL_H
#define LAUNCHER_HEAD_CALL_H

#include "launcher/tree/tree.h"

struct call {
    uint32_t host;
    uint32_t number;
    uint32_t process; /* or NOBODY, for a tool */
};

static inline void call_answer(struct tree *tree, struct call call, struct result result)
{
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, call.number);
    result_pack(&result, body);
    tree_send(tree, FRAME_ANSWER, EVERY_JOB, call.host, body);
}

#endif
