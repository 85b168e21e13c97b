/* PMIx_Log to stdout and stderr. Open MPI 5 prints its fatal errors no other way. */
#ifndef WIREUP_PMIX_LOG_H
#define WIREUP_PMIX_LOG_H

#include <pmix_server.h>

/* An upcall, on libpmix's thread. */
void log_print(const pmix_proc_t *client, const pmix_info_t data[], size_t data_count,
               const pmix_info_t directives[], size_t directive_count, pmix_op_cbfunc_t done,
               void *context);

#endif
