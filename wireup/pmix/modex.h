/* How what ranks have put gets to other hosts: all of it in a fence, or one rank's on demand. */
#ifndef WIREUP_PMIX_MODEX_H
#define WIREUP_PMIX_MODEX_H

#include <pmix_server.h>

#include "wireup/exchange.h"

void modex_start(struct exchange *exchange);
void modex_stop(void);

/* Upcalls, on libpmix's thread. */
pmix_status_t modex_fence(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
                          size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                          void *context);
pmix_status_t modex_fetch(const pmix_proc_t *proc, const pmix_info_t info[], size_t info_count,
                          pmix_modex_cbfunc_t done, void *context);

/* A request or reply from another host. */
void modex_receive(struct span message);
void modex_rank_exited(void);

#endif
