/* Tagged messages. A small one travels in its packet. Of any other the packet is an announcement:
 * the receiver reads the sender's buffer once it has a place for it, then says so.
 *
 * A sender may have a window's worth of packets at a peer that no receive has taken, and that
 * bounds the peer's memory. Only part of the window is for data. Beyond that part small messages
 * are announced too, so that a receive can reach past thousands that it does not want. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "backends/multirail/engine.h"

enum {
    WINDOW = 4 << 20,
    EAGER_WINDOW = 1 << 20,
    CREDIT_BATCH = EAGER_WINDOW / 4,
    PACKET_OVERHEAD = 128, /* covers a struct arrival and the allocator's share */
};

static size_t cost_of(size_t payload_size)
{
    return PACKET_OVERHEAD + payload_size;
}

static bool fits_a_packet(const struct peer *peer, size_t size)
{
    return size <= sizeof(struct offer) ||
           (size <= PACKET_MAX_PAYLOAD && peer->window_used + cost_of(size) <= EAGER_WINDOW);
}

static void announce(struct multirail_request *send, struct link *link, unsigned rails)
{
    struct peer *peer = send->peer;
    if (request_pin(send, send->size, rails, MULTIRAIL_READABLE) < 0)
        return;
    const struct offer offer = pinned_offer(send->pinned);
    send->sequence = peer->next_out;
    request_move(send, &peer->announced);
    peer->window_used += cost_of(sizeof offer);
    peer_send(link, PACKET_ANNOUNCE, send->status.tag, &offer, sizeof offer, NULL);
}

static void start_send(struct multirail_request *send)
{
    struct peer *peer = send->peer;
    const unsigned rails = peer_choose_rails(peer, send->size);
    const bool striped = __builtin_popcount(rails) > 1;
    struct link *link = &peer->links[striped ? peer->engine->fixed_rail : __builtin_ctz(rails)];
    request_move(send, NULL);
    if (striped || !fits_a_packet(peer, send->size)) {
        announce(send, link, rails);
        return;
    }
    peer->window_used += cost_of(send->size);
    peer_send(link, PACKET_EAGER, send->status.tag, send->data, send->size, send);
}

static void drain_backlog(struct peer *peer)
{
    while (!TAILQ_EMPTY(&peer->backlog) && !peer_is_leaving(peer) &&
           peer->window_used + cost_of(sizeof(struct offer)) <= WINDOW)
        start_send(TAILQ_FIRST(&peer->backlog));
}

int multirail_send(struct multirail *rails, int peer, uint64_t tag, const void *data, size_t size,
                   struct multirail_request **request)
{
    if (!data && size > 0)
        return -EINVAL;
    engine_enter(rails);
    const int result = request_create(rails, MULTIRAIL_SEND, peer, request);
    if (result < 0)
        return engine_leave(rails, result);
    struct multirail_request *send = *request;
    send->status.tag = tag;
    send->status.size = send->size = size;
    send->data = (char *)data;
    if (send->peer->heard_goodbye) {
        request_finish(send, -EPIPE);
    } else {
        request_move(send, &send->peer->backlog);
        drain_backlog(send->peer);
    }
    return engine_leave(rails, 0);
}

void messages_on_credit(struct peer *peer, const struct packet *packet)
{
    peer->window_used -= packet->header.value;
    drain_backlog(peer);
}

void messages_on_fetched(struct peer *peer, const struct packet *packet)
{
    struct multirail_request *send;
    TAILQ_FOREACH (send, &peer->announced, of_queue) {
        if (send->sequence == packet->header.value) {
            request_finish(send, 0);
            return;
        }
    }
}

static void finish_receive(struct multirail_request *receive)
{
    request_finish(receive, receive->status.size > receive->size ? -EMSGSIZE : 0);
}

void messages_finish_fetch(struct multirail_request *request)
{
    peer_tell(request->peer, PACKET_FETCHED, request->sequence);
    finish_receive(request);
}

static void fetch(struct multirail_request *receive, const struct packet *announcement)
{
    struct offer offer;
    memcpy(&offer, announcement->payload, sizeof offer);
    receive->sequence = announcement->header.sequence;
    receive->status.size = offer.size;
    const size_t size = MIN(offer.size, receive->size);
    if (peer_is_leaving(receive->peer))
        request_finish(receive, -EPIPE);
    else if (size == 0)
        messages_finish_fetch(receive);
    else if (request_pin(receive, size, offer.rails, MULTIRAIL_PRIVATE) == 0)
        transfer_start(receive, &offer, 0, size, offer.rails);
}

static void deliver(struct multirail_request *receive, struct peer *peer,
                    const struct packet *packet)
{
    request_move(receive, NULL);
    if (!receive->peer) {
        receive->peer = peer;
        peer->requests++;
    }
    receive->status = (struct multirail_status){peer->rank, packet->header.value, packet->size};
    if (packet->header.type == PACKET_ANNOUNCE) {
        fetch(receive, packet);
    } else {
        if (receive->size > 0)
            memcpy(receive->data, packet->payload, MIN(packet->size, receive->size));
        finish_receive(receive);
    }
    peer->credit_owed += cost_of(packet->size);
    if (peer->credit_owed >= CREDIT_BATCH) {
        peer_tell(peer, PACKET_CREDIT, peer->credit_owed);
        peer->credit_owed = 0;
    }
}

static bool matches(const struct multirail_request *receive, const struct header *header)
{
    return (!receive->peer || receive->peer->rank == (int)header->source) &&
           ((receive->status.tag ^ header->value) & ~receive->ignore) == 0;
}

void messages_on_message(struct peer *peer, const struct packet *packet)
{
    struct multirail *engine = peer->engine;
    struct multirail_request *receive;
    TAILQ_FOREACH (receive, &engine->receives, of_queue) {
        if (matches(receive, &packet->header)) {
            deliver(receive, peer, packet);
            return;
        }
    }
    struct arrival *arrival = arrival_create(engine, packet);
    if (arrival)
        TAILQ_INSERT_TAIL(&engine->unexpected, arrival, entry);
}

static void start_receive(struct multirail *engine, struct multirail_request *receive)
{
    struct arrival *arrival;
    TAILQ_FOREACH (arrival, &engine->unexpected, entry) {
        if (matches(receive, &arrival->packet.header)) {
            TAILQ_REMOVE(&engine->unexpected, arrival, entry);
            deliver(receive, engine->peers[arrival->packet.header.source], &arrival->packet);
            free(arrival);
            return;
        }
    }
    if (receive->peer && receive->peer->heard_goodbye)
        request_finish(receive, -EPIPE);
    else
        request_move(receive, &engine->receives);
}

int multirail_receive(struct multirail *rails, int peer, uint64_t tag, uint64_t ignore, void *data,
                      size_t size, struct multirail_request **request)
{
    if (!data && size > 0)
        return -EINVAL;
    engine_enter(rails);
    const int result = request_create(rails, MULTIRAIL_RECEIVE, peer, request);
    if (result < 0)
        return engine_leave(rails, result);
    struct multirail_request *receive = *request;
    receive->status.tag = tag;
    receive->ignore = ignore;
    receive->data = data;
    receive->size = size;
    start_receive(rails, receive);
    return engine_leave(rails, 0);
}

int multirail_cancel(struct multirail_request *request)
{
    struct multirail *engine = request->engine;
    engine_enter(engine);
    const bool unmatched = request->queue == &engine->receives;
    if (unmatched)
        request_finish(request, -ECANCELED);
    return engine_leave(engine, unmatched ? 0 : -EBUSY);
}

void messages_on_goodbye(struct peer *peer)
{
    requests_finish(&peer->backlog, -EPIPE);
    requests_finish(&peer->announced, -EPIPE);
    struct multirail_request *receive = TAILQ_FIRST(&peer->engine->receives), *next;
    for (; receive; receive = next) {
        next = TAILQ_NEXT(receive, of_queue);
        if (receive->peer == peer)
            request_finish(receive, -EPIPE);
    }
}
