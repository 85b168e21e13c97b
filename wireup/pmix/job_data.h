/* A client's first request is for its job's data. libpmix knows a large job only in outline, so the
 * relay supplies the ranks' keys: in the shared store or segment if the client has chosen one, and
 * otherwise at the end of libpmix's answer. */
#pragma once

#include "wireup/host.h"
#include "wireup/pmix/wire.h"

/* Each takes the body of libpmix's answer. */
void job_data_share(const struct exchange_job *job, struct span answer);
void job_data_add_ranks(const struct exchange_job *job, struct span answer, struct evbuffer *more);

/* Returns how much of the answer is to go before `more`. */
size_t job_data_announce_segment(const struct exchange_job *job, struct span answer,
                                 struct evbuffer *more);

/* For the answer to a get that names no rank. A client of the store looks for the key under each of
 * the job's ranks, and unless it knows their number, turns to the store, where it hangs. */
void job_data_add_size(const struct exchange_job *job, struct span answer, struct evbuffer *more);

/* Frees what is kept for further clients. */
void job_data_forget(void);
