/* Pinned memory, and transfers to and from it.
 *
 * A region has a key on every rail, yet its handle is one integer: a number and an offset. So the
 * first access from a peer looks the number up at its owner, who remembers to tell that peer when
 * the region goes. Bounds are then checked here, where a mistake can be a request's result; to a
 * provider it is grounds to drop the connection, or goes unnoticed. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "backends/multirail/engine.h"

enum {
    OFFSET_BITS = 40,
    LAST_NUMBER = (1 << (64 - OFFSET_BITS)) - 1,
    /* Short enough that a slow link still shows life, and lets packets through. */
    PIECE_SIZE = 512 << 10,
};

#define OFFSET_MASK ((UINT64_C(1) << OFFSET_BITS) - 1)

struct region {
    LIST_ENTRY(region) entry;
    const struct peer *owner; /* NULL for our own */
    uint32_t number;
    struct offer offer;
    /* Only of our own: */
    char *base;
    struct pinned pinned;
    size_t requests;
    struct peer **informed;
    size_t informed_count;
};

static void unpin(struct multirail *engine, struct pinned *pinned)
{
    for (int rail = 0; rail < engine->lane_count; rail++)
        if (pinned->rails & 1u << rail)
            MULTIRAIL_CALL(engine->lanes[rail].top, unpin, &pinned->pins[rail]);
    pinned->rails = 0;
}

static int pin(struct multirail *engine, struct pinned *pinned, struct multirail_pin memory,
               unsigned rails)
{
    for (int rail = 0; rail < engine->lane_count; rail++) {
        if (!(rails & 1u << rail))
            continue;
        pinned->pins[rail] = memory;
        const int result = MULTIRAIL_CALL(engine->lanes[rail].top, pin, &pinned->pins[rail]);
        if (result < 0) {
            unpin(engine, pinned);
            return result;
        }
        pinned->rails |= 1u << rail;
    }
    return 0;
}

/* Failing here fails the handle: the peer counts on this message. */
int request_pin(struct multirail_request *request, size_t size, unsigned rails,
                enum multirail_access access)
{
    struct multirail *engine = request->engine;
    const struct multirail_pin memory = {.base = request->data, .size = size, .access = access};
    request->pinned = engine_allocate(engine, sizeof *request->pinned);
    const int result = request->pinned ? pin(engine, request->pinned, memory, rails) : -ENOMEM;
    if (result < 0)
        engine_fail(engine, result, "cannot pin a message of %zu bytes: %s", size,
                    strerror(-result));
    return result;
}

void request_unpin(struct multirail_request *request)
{
    if (request->pinned)
        unpin(request->engine, request->pinned);
    if (request->region)
        request->region->requests--;
    free(request->pinned);
    request->pinned = NULL;
    request->region = NULL;
}

struct offer pinned_offer(const struct pinned *pinned)
{
    struct offer offer = {pinned->pins[__builtin_ctz(pinned->rails)].size, pinned->rails, {{0}}};
    for (int rail = 0; rail < RAILS_MAX; rail++)
        offer.remotes[rail] = pinned->pins[rail].remote;
    return offer;
}

void transfer_start(struct multirail_request *request, const struct offer *offer, size_t offset,
                    size_t size, unsigned rails)
{
    const struct pinned *local = request->region ? &request->region->pinned : request->pinned;
    const size_t share = howmany(size, (size_t)__builtin_popcount(rails));
    request->peer->transfers++;
    for (size_t start = 0; start < size; rails &= rails - 1) {
        const int rail = __builtin_ctz(rails);
        const struct multirail_remote *remote = &offer->remotes[rail];
        for (const size_t end = MIN(start + share, size); start < end;) {
            const struct multirail_operation piece = {
                .verb = request->verb == MULTIRAIL_WRITE ? MULTIRAIL_WRITE : MULTIRAIL_READ,
                .data = request->data + start,
                .size = MIN(end - start, PIECE_SIZE),
                .pin = &local->pins[rail],
                .remote = {remote->key, remote->address + offset + start},
            };
            request->pieces_left++;
            link_transfer(&request->peer->links[rail], &piece, request);
            start += piece.size;
        }
    }
}

void transfer_on_piece(struct multirail_request *request)
{
    struct peer *peer = request->peer;
    if (--request->pieces_left > 0)
        return;
    if (request->verb == MULTIRAIL_RECEIVE)
        messages_finish_fetch(request);
    else
        request_finish(request, 0);
    peer->transfers--;
    peer_part_if_due(peer);
}

static struct regions *bucket_of(struct multirail *engine, const struct peer *owner,
                                 uint64_t number)
{
    return &engine->regions[(number + (owner ? owner->rank : 0)) % REGION_BUCKETS];
}

static struct region *find(struct multirail *engine, const struct peer *owner, uint64_t number)
{
    struct region *region;
    LIST_FOREACH (region, bucket_of(engine, owner, number), entry)
        if (region->owner == owner && region->number == number)
            return region;
    return NULL;
}

static void destroy(struct multirail *engine, struct region *region)
{
    LIST_REMOVE(region, entry);
    unpin(engine, &region->pinned);
    free(region->informed);
    free(region);
}

void regions_clear(struct multirail *engine)
{
    for (int i = 0; i < REGION_BUCKETS; i++) {
        for (struct region *region = LIST_FIRST(&engine->regions[i]), *next; region;
             region = next) {
            next = LIST_NEXT(region, entry);
            destroy(engine, region);
        }
    }
}

/* Numbers go round, so that a stale handle stays invalid for as long as can be. 0 if all are taken.
 */
static uint32_t unused_number(struct multirail *engine)
{
    for (uint32_t tries = 0; tries < LAST_NUMBER; tries++) {
        engine->last_region = engine->last_region % LAST_NUMBER + 1;
        if (!find(engine, NULL, engine->last_region))
            return engine->last_region;
    }
    return 0;
}

int multirail_register(struct multirail *rails, void *base, size_t size, uint64_t *handle)
{
    if (!base || size == 0 || size > OFFSET_MASK)
        return -EINVAL;
    struct region *region = calloc(1, sizeof *region);
    if (!region)
        return -ENOMEM;
    const struct multirail_pin memory = {.base = base, .size = size, .access = MULTIRAIL_WRITABLE};
    engine_enter(rails);
    region->number = unused_number(rails);
    const int result = region->number
                           ? pin(rails, &region->pinned, memory, (1u << rails->lane_count) - 1)
                           : -ENOSPC;
    if (result < 0) {
        free(region);
        return engine_leave(rails, result);
    }
    region->base = base;
    region->offer = pinned_offer(&region->pinned);
    LIST_INSERT_HEAD(bucket_of(rails, NULL, region->number), region, entry);
    *handle = (uint64_t)region->number << OFFSET_BITS;
    return engine_leave(rails, 0);
}

int multirail_deregister(struct multirail *rails, uint64_t handle)
{
    engine_enter(rails);
    struct region *region = find(rails, NULL, handle >> OFFSET_BITS);
    if (!region || region->requests > 0)
        return engine_leave(rails, region ? -EBUSY : -ENOENT);
    for (size_t i = 0; i < region->informed_count; i++)
        peer_tell(region->informed[i], PACKET_FORGET, region->number);
    destroy(rails, region);
    return engine_leave(rails, 0);
}

static int check_bounds(const struct region *region, uint64_t handle, size_t size)
{
    if (!region)
        return -ENOENT;
    const uint64_t offset = handle & OFFSET_MASK;
    return offset <= region->offer.size && size <= region->offer.size - offset ? 0 : -ERANGE;
}

static void access_region(struct multirail_request *request, const struct region *remote)
{
    struct peer *peer = request->peer;
    const int result =
        peer_is_leaving(peer) ? -EPIPE : check_bounds(remote, request->remote, request->size);
    request_move(request, NULL);
    if (result < 0 || request->size == 0)
        request_finish(request, result);
    else
        transfer_start(request, &remote->offer, request->remote & OFFSET_MASK, request->size,
                       peer_choose_rails(peer, request->size));
}

static void look_up(struct multirail_request *request)
{
    struct peer *peer = request->peer;
    const uint64_t number = request->remote >> OFFSET_BITS;
    const struct multirail_request *other;
    TAILQ_FOREACH (other, &peer->unresolved, of_queue)
        if (other->remote >> OFFSET_BITS == number)
            break;
    if (!other)
        peer_tell(peer, PACKET_LOOK_UP, number);
    request_move(request, &peer->unresolved);
}

static int start_access(struct multirail *engine, enum multirail_verb verb, int rank,
                        uint64_t remote, uint64_t local, size_t size,
                        struct multirail_request **created)
{
    engine_enter(engine);
    struct region *own = find(engine, NULL, local >> OFFSET_BITS);
    int result = check_bounds(own, local, size);
    if (result == 0)
        result = request_create(engine, verb, rank, created);
    if (result < 0)
        return engine_leave(engine, result);

    struct multirail_request *request = *created;
    request->region = own;
    own->requests++;
    request->data = own->base + (local & OFFSET_MASK);
    request->status.size = request->size = size;
    request->remote = remote;
    const struct region *known = find(engine, request->peer, remote >> OFFSET_BITS);
    if (known || peer_is_leaving(request->peer))
        access_region(request, known);
    else
        look_up(request);
    return engine_leave(engine, 0);
}

int multirail_write(struct multirail *rails, int peer, uint64_t remote, uint64_t local, size_t size,
                    struct multirail_request **request)
{
    return start_access(rails, MULTIRAIL_WRITE, peer, remote, local, size, request);
}

int multirail_read(struct multirail *rails, int peer, uint64_t remote, uint64_t local, size_t size,
                   struct multirail_request **request)
{
    return start_access(rails, MULTIRAIL_READ, peer, remote, local, size, request);
}

void regions_on_look_up(struct peer *peer, const struct packet *packet)
{
    struct multirail *engine = peer->engine;
    struct region *region = find(engine, NULL, packet->header.value);
    if (!region) {
        peer_tell(peer, PACKET_REGION, packet->header.value);
        return;
    }
    struct peer **informed =
        reallocarray(region->informed, region->informed_count + 1, sizeof *informed);
    if (!informed) {
        engine_fail(engine, -ENOMEM, "out of memory");
        return;
    }
    region->informed = informed;
    informed[region->informed_count++] = peer;
    peer_send(&peer->links[engine->fixed_rail], PACKET_REGION, region->number, &region->offer,
              sizeof region->offer, NULL);
}

void regions_on_region(struct peer *peer, const struct packet *packet)
{
    const uint64_t number = packet->header.value;
    struct region *region = packet->size ? engine_allocate(peer->engine, sizeof *region) : NULL;
    if (region) {
        region->owner = peer;
        region->number = number;
        memcpy(&region->offer, packet->payload, sizeof region->offer);
        LIST_INSERT_HEAD(bucket_of(peer->engine, peer, number), region, entry);
    }
    struct multirail_request *request = TAILQ_FIRST(&peer->unresolved), *next;
    for (; request; request = next) {
        next = TAILQ_NEXT(request, of_queue);
        if (request->remote >> OFFSET_BITS == number)
            access_region(request, region);
    }
}

void regions_on_forget(struct peer *peer, const struct packet *packet)
{
    struct region *region = find(peer->engine, peer, packet->header.value);
    if (region)
        destroy(peer->engine, region);
}
