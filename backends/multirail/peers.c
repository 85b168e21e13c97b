/* The conversation with one peer: its order across rails, its health, and its end.
 *
 * A cut cable reports nothing, so silence is the only sign. Every rank answers a probe at any time,
 * if need be from its thread, which tells a dead link from a peer that is busy computing. Silence
 * is counted in ticks, not read from the clock, so that a job can be suspended and resumed. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "backends/multirail/engine.h"

enum {
    TICKS_TO_PROBE = 2,
    TICKS_TO_FAIL = 16,
    /* Longer, so that a dead rail is blamed before the gap that it leaves. */
    TICKS_TO_GIVE_UP_A_GAP = 2 * TICKS_TO_FAIL,
};

struct arrival *arrival_create(struct multirail *engine, const struct packet *packet)
{
    struct arrival *arrival = engine_allocate(engine, sizeof *arrival + packet->size);
    if (arrival) {
        arrival->packet = *packet;
        arrival->packet.payload = memcpy(arrival->payload, packet->payload, packet->size);
    }
    return arrival;
}

void arrivals_clear(struct arrivals *arrivals)
{
    for (struct arrival *arrival = TAILQ_FIRST(arrivals), *next; arrival; arrival = next) {
        next = TAILQ_NEXT(arrival, entry);
        free(arrival);
    }
    TAILQ_INIT(arrivals);
}

struct peer *peer_get(struct multirail *engine, int rank)
{
    if (engine->peers[rank])
        return engine->peers[rank];
    struct peer *peer =
        engine_allocate(engine, sizeof *peer + engine->lane_count * sizeof *peer->links);
    if (!peer)
        return NULL;
    peer->engine = engine;
    peer->rank = rank;
    peer->next_rail = engine->fixed_rail;
    TAILQ_INIT(&peer->early);
    TAILQ_INIT(&peer->backlog);
    TAILQ_INIT(&peer->announced);
    TAILQ_INIT(&peer->unresolved);
    for (int rail = 0; rail < engine->lane_count; rail++) {
        struct link *link = &peer->links[rail];
        link->lane = &engine->lanes[rail];
        link->peer = peer;
        TAILQ_INIT(&link->packets.deferred);
        TAILQ_INIT(&link->pieces.deferred);
    }
    LIST_INSERT_HEAD(&engine->known_peers, peer, of_engine);
    return engine->peers[rank] = peer;
}

void peers_clear(struct multirail *engine)
{
    for (struct peer *peer = LIST_FIRST(&engine->known_peers), *next; peer; peer = next) {
        next = LIST_NEXT(peer, of_engine);
        for (int rail = 0; rail < engine->lane_count; rail++)
            link_clear(&peer->links[rail]);
        arrivals_clear(&peer->early);
        free(peer);
    }
}

unsigned peer_choose_rails(struct peer *peer, size_t size)
{
    const struct multirail *engine = peer->engine;
    const enum rail_use use = rail_policy_for(&engine->policy, size);
    /* It takes an offer to stripe a message, which is no use to one that is smaller than that. */
    if (use == RAIL_STRIPING && size > sizeof(struct offer))
        return (1u << engine->lane_count) - 1;
    if (use != RAIL_ROUND_ROBIN)
        return 1u << engine->fixed_rail;
    const int rail = peer->next_rail;
    peer->next_rail = (rail + 1) % engine->lane_count;
    return 1u << rail;
}

void peer_send(struct link *link, enum packet_type type, uint64_t value, const void *payload,
               size_t size, struct multirail_request *request)
{
    struct peer *peer = link->peer;
    const struct packet packet = {{type, peer->engine->rank, peer->next_out, value}, payload, size};
    if (is_sequenced(type)) {
        if (peer->said_goodbye)
            return;
        peer->met = true;
        peer->next_out++;
        peer->unsent++;
    }
    link_send(link, &packet, request);
}

void peer_tell(struct peer *peer, enum packet_type type, uint64_t value)
{
    peer_send(&peer->links[peer->engine->fixed_rail], type, value, NULL, 0, NULL);
}

bool peer_is_leaving(const struct peer *peer)
{
    return peer->heard_goodbye || peer->engine->closing;
}

/* A rank that is closing waits for this, which keeps its memory there for our transfers. */
void peer_part_if_due(struct peer *peer)
{
    if (!peer->met || !peer_is_leaving(peer) || peer->transfers > 0)
        return;
    peer_tell(peer, PACKET_GOODBYE, 0);
    peer->said_goodbye = true;
}

static bool has_parted(const struct peer *peer)
{
    return peer->said_goodbye && peer->heard_goodbye && peer->unsent == 0;
}

bool peers_have_parted(const void *engine)
{
    const struct peer *peer;
    LIST_FOREACH (peer, &((const struct multirail *)engine)->known_peers, of_engine)
        if (peer->met && !has_parted(peer))
            return false;
    return true;
}

static void on_goodbye(struct peer *peer, const struct packet *packet)
{
    (void)packet;
    peer->heard_goodbye = true;
    messages_on_goodbye(peer);
    requests_finish(&peer->unresolved, -EPIPE);
}

static void take_turn(struct peer *peer, const struct packet *packet)
{
    static void (*const handlers[])(struct peer *, const struct packet *) = {
        [PACKET_EAGER] = messages_on_message,   [PACKET_ANNOUNCE] = messages_on_message,
        [PACKET_FETCHED] = messages_on_fetched, [PACKET_CREDIT] = messages_on_credit,
        [PACKET_LOOK_UP] = regions_on_look_up,  [PACKET_REGION] = regions_on_region,
        [PACKET_FORGET] = regions_on_forget,    [PACKET_GOODBYE] = on_goodbye,
    };
    peer->next_in++;
    peer->gap_ticks = 0;
    handlers[packet->header.type](peer, packet);
}

static void keep_early(struct peer *peer, const struct packet *packet)
{
    struct arrival *arrival = arrival_create(peer->engine, packet);
    if (!arrival)
        return;
    struct arrival *before = TAILQ_LAST(&peer->early, arrivals);
    while (before && before->packet.header.sequence > packet->header.sequence)
        before = TAILQ_PREV(before, arrivals, entry);
    if (before)
        TAILQ_INSERT_AFTER(&peer->early, before, arrival, entry);
    else
        TAILQ_INSERT_HEAD(&peer->early, arrival, entry);
}

static void put_in_order(struct peer *peer, const struct packet *packet)
{
    if (packet->header.sequence != peer->next_in) {
        keep_early(peer, packet);
        return;
    }
    take_turn(peer, packet);
    struct arrival *next = TAILQ_FIRST(&peer->early), *arrival;
    while ((arrival = next) && arrival->packet.header.sequence == peer->next_in) {
        next = TAILQ_NEXT(arrival, entry);
        TAILQ_REMOVE(&peer->early, arrival, entry);
        take_turn(peer, &arrival->packet);
        free(arrival);
    }
}

static bool is_well_formed(const struct multirail *engine, const struct packet *packet)
{
    const struct header *header = &packet->header;
    if (header->source >= (uint32_t)engine->size || header->type > PACKET_GOODBYE)
        return false;
    if (header->type == PACKET_ANNOUNCE || (header->type == PACKET_REGION && packet->size > 0))
        return packet->size == sizeof(struct offer);
    return true;
}

void peers_on_packet(struct lane *lane, const struct packet *packet)
{
    struct multirail *engine = lane->engine;
    const struct header *header = &packet->header;
    if (!is_well_formed(engine, packet)) {
        engine_fail(engine, -EPROTO, "a packet on %s is not from this job", lane->interface);
        return;
    }
    struct peer *peer = peer_get(engine, (int)header->source);
    if (!peer)
        return;
    struct link *link = &peer->links[lane - engine->lanes];
    link->silent_ticks = 0;
    peer->met = true;
    peer->promised = MAX(peer->promised, header->sequence);
    if (header->type == PACKET_PROBE)
        peer_send(link, PACKET_ALIVE, 0, NULL, 0, NULL);
    else if (is_sequenced(header->type))
        put_in_order(peer, packet);
    peer_part_if_due(peer);
}

static void check_link(struct link *link)
{
    if (++link->silent_ticks > TICKS_TO_FAIL) {
        char what[64];
        snprintf(what, sizeof what, "no answer for %g s", link->lane->engine->timeout_ms / 1000.0);
        link_fail(link, -ETIMEDOUT, what);
    } else if (link->silent_ticks >= TICKS_TO_PROBE) {
        peer_send(link, PACKET_PROBE, 0, NULL, 0, NULL);
    }
}

static void check_peer(struct peer *peer)
{
    struct multirail *engine = peer->engine;
    const bool matters = (peer->met || peer->requests > 0) && !has_parted(peer);
    for (int rail = 0; rail < engine->lane_count; rail++) {
        if (matters)
            check_link(&peer->links[rail]);
        else
            peer->links[rail].silent_ticks = 0;
    }
    /* A provider reconnects after a reset without a word about what was in flight. */
    if (peer->promised > peer->next_in && ++peer->gap_ticks > TICKS_TO_GIVE_UP_A_GAP)
        engine_fail(engine, -EIO, "a packet from rank %d on %s was lost", peer->rank,
                    rollcall_node_name(engine->job, rollcall_node_of(engine->job, peer->rank)));
}

void peers_tick(struct multirail *engine)
{
    if (engine->timeout_ms < 0) {
        engine->next_tick = NEVER;
        return;
    }
    engine->next_tick = clock_now() + engine->timeout_ms * MILLISECOND / TICKS_TO_FAIL;
    struct peer *peer;
    LIST_FOREACH (peer, &engine->known_peers, of_engine)
        check_peer(peer);
}
