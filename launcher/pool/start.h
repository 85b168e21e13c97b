/* Starting a pool, from a request that names hosts and no program. */
#ifndef LAUNCHER_POOL_START_H
#define LAUNCHER_POOL_START_H

#include "launcher/pool/session.h"
#include "launcher/request/request.h"

/* Refuses what the command line has set beside the pool's name, and if `with_hosts`, its hosts. */
int start_check_options(const struct request *request, bool with_hosts, struct error *error);

/* Both take over the request, and return 0, -1, or the status of a failure that has been told. */

/* Runs it in this process, to its end. */
int start_in_foreground(struct request *request, const struct env *env, struct error *error);

/* Opens a session with it, once it is ready. One that is running already will do, if it has the
 * same hosts. A `transient` one ends when its last client leaves. */
int start_in_background(struct session *session, struct request *request, const struct env *env,
                        bool transient, struct error *error);

#endif
