/* A launch in a pool. It is like any other, except that it waits for its slots first, and that its
 * agent is the pool. */
#ifndef LAUNCHER_POOL_CLIENT_H
#define LAUNCHER_POOL_CLIENT_H

#include "launcher/plan/plan.h"
#include "launcher/pool/session.h"

/* Opens the session if there is a pool, and the request may use it. */
int client_find_pool(struct session *session, const struct request *request, const struct env *env,
                     struct error *error);

/* Waits for the plan's turn and moves it to its slots, or hangs up if it is not for the pool.
 * Returns 0, -1, or the status of a refusal that the user has been told of. */
int client_await_turn(struct session *session, struct plan *plan, struct error *error);

/* Gives the slots back. */
void client_leave(struct session *session);

#endif
