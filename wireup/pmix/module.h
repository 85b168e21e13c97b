/* What pmix.so, the only code that links libpmix, offers the daemon. libpmix can be started once
 * in a process and has no context argument, so neither has this. */
#ifndef WIREUP_PMIX_MODULE_H
#define WIREUP_PMIX_MODULE_H

#include "wireup/exchange.h"

/* The name in the server's URI. Clients only repeat it. */
#define PMIX_SERVER_NAME "rollcall"

struct pmix_module {
    /* Starts libpmix and registers the job and this host's ranks. */
    int (*start)(struct exchange *exchange, struct error *error);
    void (*stop)(void);
    /* Adds libpmix's own idea of a rank's variables. */
    int (*prepare_rank)(uint32_t rank, struct env *env, struct error *error);
    void (*settle)(uint32_t rank);
    void (*mourn)(uint32_t rank);
    void (*receive)(struct span message);
};

#endif
