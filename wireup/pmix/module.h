/* What pmix.so, the only code that links libpmix, offers the daemon. libpmix can be started once
 * in a process and has no context argument, so neither has this. */
#ifndef WIREUP_PMIX_MODULE_H
#define WIREUP_PMIX_MODULE_H

#include "wireup/exchange.h"

/* The name in the server's URI. Clients only repeat it. */
#define PMIX_SERVER_NAME "rollcall"

struct pmix_module {
    /* Starts libpmix for all of the hub's jobs, now and to come, until the hub closes. */
    int (*start)(struct exchange *first, struct error *error);
    /* Adds libpmix's own idea of a rank's variables. */
    int (*prepare_rank)(const struct exchange_job *job, uint32_t rank, struct env *env,
                        struct error *error);
    /* Takes over a rank's connection to us, unless it fails, and relays it to libpmix. */
    int (*relay)(int fd, struct error *error);
    void (*settle)(void);
    void (*mourn)(const struct exchange *survivors, uint32_t process);
    void (*receive)(struct span message);
};

#endif
