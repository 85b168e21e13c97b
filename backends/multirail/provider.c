#include "backends/multirail/provider.h"

#include <errno.h>
#include <inttypes.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#define API_VERSION FI_VERSION(1, 9)

enum {
    REAP_BATCH = 16,
};

struct provider {
    struct multirail_layer layer;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *directory;
    struct fid_cq *queue;
    struct fid_ep *endpoint;
    int wait_fd;
    uint64_t last_key;
    char address[PROVIDER_ADDRESS_MAX];
    size_t address_size;
    fi_addr_t peers[];
};

/* libfabric's codes are errno values, up to a range of its own. */
static int as_errno(ssize_t result)
{
    return result <= -FI_ERRNO_OFFSET ? -EIO : (int)result;
}

static int post(struct multirail_layer *layer, struct multirail_operation *operation)
{
    const struct provider *provider = (struct provider *)layer;
    struct fid_ep *endpoint = provider->endpoint;
    void *descriptor = fi_mr_desc(operation->pin->registration);
    if (operation->verb == MULTIRAIL_RECEIVE)
        return as_errno(fi_recv(endpoint, operation->data, operation->size, descriptor,
                                FI_ADDR_UNSPEC, operation));
    const fi_addr_t peer = provider->peers[operation->peer];
    if (operation->verb == MULTIRAIL_SEND)
        return as_errno(
            fi_send(endpoint, operation->data, operation->size, descriptor, peer, operation));

    const struct fi_msg_rma access = {
        .msg_iov = &(struct iovec){operation->data, operation->size},
        .desc = &descriptor,
        .iov_count = 1,
        .addr = peer,
        .rma_iov =
            &(struct fi_rma_iov){operation->remote.address, operation->size, operation->remote.key},
        .rma_iov_count = 1,
        .context = operation,
    };
    if (operation->verb == MULTIRAIL_READ)
        return as_errno(fi_readmsg(endpoint, &access, FI_COMPLETION));
    /* Otherwise a message on another rail could say "written" and get there first. */
    return as_errno(fi_writemsg(endpoint, &access, FI_COMPLETION | FI_DELIVERY_COMPLETE));
}

static int reap_failure(struct provider *provider, struct multirail_operation **ended)
{
    struct fi_cq_err_entry failure = {0};
    const ssize_t count = fi_cq_readerr(provider->queue, &failure, 0);
    if (count < 0)
        return count == -FI_EAGAIN ? 0 : as_errno(count);
    /* The provider's own traffic, as when a peer hangs up. What we lose by it, we notice. */
    if (!failure.op_context)
        return 0;
    *ended = failure.op_context;
    (*ended)->result = failure.err ? as_errno(-abs(failure.err)) : -EIO;
    return 1;
}

static int reap(struct multirail_layer *layer, struct multirail_operation **ended, int capacity)
{
    struct provider *provider = (struct provider *)layer;
    struct fi_cq_msg_entry entries[REAP_BATCH];
    const ssize_t count =
        fi_cq_read(provider->queue, entries, capacity < REAP_BATCH ? capacity : REAP_BATCH);
    if (count == -FI_EAGAIN)
        return 0;
    if (count == -FI_EAVAIL)
        return reap_failure(provider, ended);
    for (ssize_t i = 0; i < count; i++) {
        ended[i] = entries[i].op_context;
        ended[i]->result = 0;
        if (ended[i]->verb == MULTIRAIL_RECEIVE)
            ended[i]->size = entries[i].len;
    }
    return as_errno(count);
}

static int arm(struct multirail_layer *layer)
{
    const struct provider *provider = (struct provider *)layer;
    if (provider->wait_fd < 0)
        return -ENOTSUP;
    const int result = fi_trywait(provider->fabric, &(struct fid *){&provider->queue->fid}, 1);
    if (result == 0)
        return provider->wait_fd;
    return result == -FI_EAGAIN ? -EAGAIN : -ENOTSUP;
}

static int pin(struct multirail_layer *layer, struct multirail_pin *pin)
{
    static const uint64_t rights[] = {
        [MULTIRAIL_PRIVATE] = FI_SEND | FI_RECV | FI_READ,
        [MULTIRAIL_READABLE] = FI_REMOTE_READ,
        [MULTIRAIL_WRITABLE] = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE,
    };
    struct provider *provider = (struct provider *)layer;
    struct fid_mr *registration;
    const int result = fi_mr_reg(provider->domain, pin->base, pin->size, rights[pin->access], 0,
                                 ++provider->last_key, 0, &registration, NULL);
    if (result < 0)
        return as_errno(result);
    const bool by_address = provider->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
    pin->registration = registration;
    pin->remote.key = fi_mr_key(registration);
    pin->remote.address = by_address ? (uintptr_t)pin->base : 0;
    return 0;
}

static void unpin(struct multirail_layer *layer, struct multirail_pin *pin)
{
    (void)layer;
    fi_close(&((struct fid_mr *)pin->registration)->fid);
}

void provider_halt(struct provider *provider)
{
    if (provider->endpoint)
        fi_close(&provider->endpoint->fid);
    provider->endpoint = NULL;
}

static void destroy(struct multirail_layer *layer)
{
    struct provider *provider = (struct provider *)layer;
    provider_halt(provider);
    if (provider->queue)
        fi_close(&provider->queue->fid);
    if (provider->directory)
        fi_close(&provider->directory->fid);
    if (provider->domain)
        fi_close(&provider->domain->fid);
    if (provider->fabric)
        fi_close(&provider->fabric->fid);
    fi_freeinfo(provider->info);
    free(provider);
}

static const struct multirail_layer_ops provider_ops = {
    .post = post,
    .reap = reap,
    .arm = arm,
    .pin = pin,
    .unpin = unpin,
    .destroy = destroy,
};

/* A name of NULL leaves the choice to libfabric, and so to FI_PROVIDER. */
static struct fi_info *ask_for(const char *name, const char *address)
{
    struct fi_info *hints = fi_allocinfo(), *offers = NULL;
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_RMA;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = name ? strdup(name) : NULL;
    const int result = fi_getinfo(API_VERSION, address, NULL, FI_SOURCE, hints, &offers);
    fi_freeinfo(hints);
    if (result < 0)
        return NULL;

    /* FI_OFI_MRAIL_ADDR, which we honour ourselves, also wakes libfabric's ofi_mrail. */
    const struct fi_info *offer = offers;
    while (offer && strstr(offer->fabric_attr->prov_name, "ofi_mrail"))
        offer = offer->next;
    struct fi_info *chosen = offer ? fi_dupinfo(offer) : NULL;
    fi_freeinfo(offers);
    return chosen;
}

static struct fi_info *ask_for_shm(void)
{
    /* The default name is the process id, which containers that share /dev/shm can have in common.
     */
    uint64_t unique;
    char address[64];
    if (getrandom(&unique, sizeof unique, 0) < 0)
        return NULL;
    snprintf(address, sizeof address, "fi_ns://multirail-%016" PRIx64, unique);
    return ask_for("shm", address);
}

static struct fi_info *choose(const char *address)
{
    if (!address)
        return ask_for_shm();
    if (getenv("FI_PROVIDER"))
        return ask_for(NULL, address);
    /* What 1.17 calls net later became tcp. Its own tcp needs ofi_rxm, and 70 MB a rail. */
    struct fi_info *info = ask_for("net", address);
    return info ? info : ask_for("tcp", address);
}

static int open_queue(struct provider *provider)
{
    struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    /* net has a descriptor, but never clears it. */
    if (strcmp(provider_name(provider), "net") != 0 &&
        fi_cq_open(provider->domain, &attributes, &provider->queue, NULL) == 0) {
        if (fi_control(&provider->queue->fid, FI_GETWAIT, &provider->wait_fd) < 0)
            provider->wait_fd = -1;
        return 0;
    }
    attributes.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(provider->domain, &attributes, &provider->queue, NULL);
}

static int open_endpoint(struct provider *provider, int peer_count)
{
    struct fi_av_attr directory = {.type = FI_AV_TABLE, .count = peer_count};
    int result = fi_fabric(provider->info->fabric_attr, &provider->fabric, NULL);
    if (result == 0)
        result = fi_domain(provider->fabric, provider->info, &provider->domain, NULL);
    if (result == 0)
        result = fi_av_open(provider->domain, &directory, &provider->directory, NULL);
    if (result == 0)
        result = open_queue(provider);
    if (result == 0)
        result = fi_endpoint(provider->domain, provider->info, &provider->endpoint, NULL);
    if (result == 0)
        result = fi_ep_bind(provider->endpoint, &provider->directory->fid, 0);
    if (result == 0)
        result = fi_ep_bind(provider->endpoint, &provider->queue->fid, FI_TRANSMIT | FI_RECV);
    if (result == 0)
        result = fi_enable(provider->endpoint);
    if (result == 0)
        result = fi_getname(&provider->endpoint->fid, provider->address, &provider->address_size);
    return result;
}

int provider_create(struct provider **created, const char *address, int peer_count,
                    struct reason *reason)
{
    struct provider *provider = calloc(1, sizeof *provider + peer_count * sizeof *provider->peers);
    if (!provider)
        return BECAUSE(reason, -ENOMEM, "out of memory");
    provider->layer.ops = &provider_ops;
    provider->wait_fd = -1;
    provider->address_size = sizeof provider->address;
    provider->info = choose(address);

    const char *where = address ? address : "shared memory", *wanted = getenv("FI_PROVIDER");
    int result;
    if (!provider->info)
        result = BECAUSE(reason, -ENODEV, "libfabric has no provider for %s%s%s", where,
                         wanted ? " with FI_PROVIDER=" : "", wanted ? wanted : "");
    else if ((result = open_endpoint(provider, peer_count)) < 0)
        result = BECAUSE(reason, as_errno(result), "libfabric cannot open %s on %s: %s",
                         provider_name(provider), where, fi_strerror(-result));
    if (result < 0)
        destroy(&provider->layer);
    else
        *created = provider;
    return result;
}

struct multirail_layer *provider_layer(struct provider *provider)
{
    return &provider->layer;
}

const char *provider_name(const struct provider *provider)
{
    return provider->info->fabric_attr->prov_name;
}

const void *provider_address(const struct provider *provider, size_t *size)
{
    *size = provider->address_size;
    return provider->address;
}

int provider_add_peer(struct provider *provider, int peer, const void *address)
{
    const int added =
        fi_av_insert(provider->directory, address, 1, &provider->peers[peer], 0, NULL);
    return added == 1 ? 0 : -EADDRNOTAVAIL;
}

void provider_unlink(const struct provider *provider)
{
    const char *scheme_end = strstr(provider->address, "://");
    shm_unlink(scheme_end ? scheme_end + strlen("://") : provider->address);
}
