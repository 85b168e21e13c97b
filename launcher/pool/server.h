/* A pool's head: the process that holds the standing tree, and answers clients. */
#ifndef LAUNCHER_POOL_SERVER_H
#define LAUNCHER_POOL_SERVER_H

#include "launcher/pool/address.h"
#include "launcher/pool/member.h"
#include "launcher/request/request.h"

struct charter {
    const char *program; /* starts its messages */
    struct address address;
    int listener;
    const struct settings *settings;
    const struct words *notes; /* for the user, first of all */
    struct members members;
    pid_t script;   /* it ends when this process does, unless that is 0 */
    int starter;    /* a socket to the process that waits for it to be ready, or -1 */
    bool transient; /* it ends when its last client leaves */
};

/* Runs the pool to its end, and returns an exit status. Once it is ready, it sends the starter a
 * byte and lets go of stderr. A transient pool lasts at least as long as that socket. */
int server_run(struct charter *charter);

#endif
