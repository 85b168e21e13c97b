/* libpmix 4.2.4 added a group's members to the answer to PMIx_Group_construct, and 6.0 a flag, and
 * their clients misread an older server's. That would leave Open MPI 5 without MPI Sessions. So on
 * its way through the relay, the answer gets what it lacks from the request. It does no I/O. */
#ifndef WIREUP_PMIX_BRIDGE_H
#define WIREUP_PMIX_BRIDGE_H

#include <event2/buffer.h>

struct bridge;

/* For one connection. */
struct bridge *bridge_create(void);
void bridge_destroy(struct bridge *bridge);

/* Each moves what it can from `in` to `out`. */
void bridge_requests(struct bridge *bridge, struct evbuffer *in, struct evbuffer *out);
void bridge_answers(struct bridge *bridge, struct evbuffer *in, struct evbuffer *out);

#endif
