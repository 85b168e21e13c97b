/* The bottom layer of a rail: one libfabric endpoint. No other file sees libfabric. */
#ifndef BACKENDS_MULTIRAIL_PROVIDER_H
#define BACKENDS_MULTIRAIL_PROVIDER_H

#include "backends/multirail/reason.h"
#include "backends/multirail/rollcall-multirail-hook.h"

enum {
    PROVIDER_ADDRESS_MAX = 256,
    PROVIDER_SHM_MAX_PEERS = 256, /* a constant of libfabric's */
};

struct provider;

/* Opens an endpoint on an IP address of this host, or for NULL on shared memory. */
int provider_create(struct provider **created, const char *address, int peer_count,
                    struct reason *reason);

/* Destroying the layer destroys the provider. */
struct multirail_layer *provider_layer(struct provider *provider);

const char *provider_name(const struct provider *provider);
const void *provider_address(const struct provider *provider, size_t *size);
int provider_add_peer(struct provider *provider, int peer, const void *address);

/* Removes a shared-memory endpoint's file, so that not even SIGKILL leaves it behind. Every peer
 * must have mapped it. */
void provider_unlink(const struct provider *provider);

/* Closes the endpoint. After that, operations in flight no longer touch their buffers. */
void provider_halt(struct provider *provider);

#endif
