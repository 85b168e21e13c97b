/* Keeps TCP from holding up a login. OpenSSH turns off Nagle's algorithm only once it has a
 * session, and until then waits three times for an acknowledgement that TCP delays by 40 ms. ssh
 * has no option against that, so we set two options on its socket. We never read or write there. */
#pragma once

#include <sys/types.h>

#include "util/loop.h"

struct ssh_socket;

/* For a child of ours. It does nothing if the kernel does not let us, as before Linux 5.6. Destroy
 * it when the login is over or the child has ended. */
struct ssh_socket *ssh_socket_tune(struct event_base *loop, pid_t ssh);
void ssh_socket_destroy(struct ssh_socket **socket);
