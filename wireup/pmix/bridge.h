/* libpmix 4.2.4 added a group's members to the answer to PMIx_Group_construct and to the request
 * of PMIx_Group_destruct, and 6.0 added a flag. An older server and a newer client misread each
 * other, which would leave Open MPI 5 without MPI Sessions. So the relay translates. No I/O here.
 */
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
