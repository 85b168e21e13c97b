/* A job's keys in a file that all of a host's ranks map, for clients of libpmix 5 and 6. Like the
 * shared store, it does not change once it is written, and holds nothing that ranks put. */
#pragma once

#include "wireup/host.h"
#include "wireup/pmix/wire.h"

/* Writes the file unless it is there, and packs what leads a client to it. `keys` is what follows
 * the namespace in libpmix's answer to a client's first request. */
int shared_segment_announce(const struct exchange_job *job, struct span keys,
                            enum wire_integers integers, struct evbuffer *out, struct error *error);

/* Frees what is kept for further clients. */
void shared_segment_forget(void);
