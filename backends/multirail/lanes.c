/* Posts operations to one rail, defers those that find it busy, and hands on those that end. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "backends/multirail/engine.h"
#include "backends/multirail/hooks.h"

enum {
    BUFFER_SIZE = PACKET_MAX_PAYLOAD + 64, /* room for a header, in whole cache lines */
    /* On one link at a time: enough to keep it full, too few for one peer to take the lane. */
    PACKETS_POSTED = 16,
    PIECES_POSTED = 8,
};

#define NUDGE_INTERVAL (100 * MICROSECOND)

/* A packet, or a piece of a transfer. A packet is copied to a pinned buffer only to be posted. */
struct operation {
    struct multirail_operation base;
    TAILQ_ENTRY(operation) entry;
    struct link *link;
    struct multirail_request *request;
    struct packet packet;
    char payload[];
};

void link_fail(const struct link *link, int result, const char *what)
{
    struct multirail *engine = link->lane->engine;
    const int rank = link->peer->rank;
    engine_fail(engine, result, "rail %d (%s) to rank %d on %s: %s", link->lane->top->rail,
                link->lane->interface, rank,
                rollcall_node_name(engine->job, rollcall_node_of(engine->job, rank)), what);
}

static void lane_fail(const struct lane *lane, int result)
{
    engine_fail(lane->engine, -EIO, "rail %d (%s): %s", lane->top->rail, lane->interface,
                strerror(-result));
}

static struct outbox *outbox_of(const struct operation *operation)
{
    struct link *link = operation->link;
    return operation->base.verb == MULTIRAIL_SEND ? &link->packets : &link->pieces;
}

/* A sign of life may well find that the peer, having heard our goodbye, is gone. */
static bool is_dispensable(const struct operation *operation)
{
    return operation->base.verb == MULTIRAIL_SEND && !is_sequenced(operation->packet.header.type) &&
           operation->link->peer->said_goodbye;
}

static int post(struct operation *operation)
{
    struct lane *lane = operation->link->lane;
    if (operation->base.verb != MULTIRAIL_SEND)
        return MULTIRAIL_CALL(lane->top, post, &operation->base);
    if (lane->idle_send_count == 0)
        return -EAGAIN;
    const struct packet *packet = &operation->packet;
    operation->base.data = lane->idle_sends[lane->idle_send_count - 1];
    char *payload = mempcpy(operation->base.data, &packet->header, sizeof packet->header);
    if (packet->size > 0)
        memcpy(payload, packet->payload, packet->size);
    const int result = MULTIRAIL_CALL(lane->top, post, &operation->base);
    if (result == 0)
        lane->idle_send_count--;
    return result;
}

/* True if the rail was busy. An outbox that is merely full is flushed when something of it ends. */
static bool flush_outbox(struct link *link, struct outbox *outbox, int limit)
{
    struct operation *next = TAILQ_FIRST(&outbox->deferred), *operation;
    while ((operation = next) && outbox->posted < limit && !link->lane->engine->failure) {
        next = TAILQ_NEXT(operation, entry);
        const int result = post(operation);
        if (result == -EAGAIN && !is_dispensable(operation))
            return true;
        TAILQ_REMOVE(&outbox->deferred, operation, entry);
        if (result == 0) {
            TAILQ_INSERT_TAIL(&link->lane->posted, operation, entry);
            outbox->posted++;
            continue;
        }
        if (!is_dispensable(operation))
            link_fail(link, -EIO, strerror(-result));
        free(operation);
    }
    return false;
}

static void flush(struct link *link)
{
    const bool busy = flush_outbox(link, &link->packets, PACKETS_POSTED) ||
                      flush_outbox(link, &link->pieces, PIECES_POSTED);
    if (busy && !link->is_stalled)
        LIST_INSERT_HEAD(&link->lane->stalled, link, of_stalled);
    else if (!busy && link->is_stalled)
        LIST_REMOVE(link, of_stalled);
    link->is_stalled = busy;
}

static void submit(struct link *link, struct operation *operation,
                   struct multirail_request *request)
{
    operation->base.peer = link->peer->rank;
    operation->link = link;
    operation->request = request;
    TAILQ_INSERT_TAIL(&outbox_of(operation)->deferred, operation, entry);
    if (!link->is_stalled)
        flush(link);
}

void link_send(struct link *link, const struct packet *packet, struct multirail_request *request)
{
    const size_t copied = request ? 0 : packet->size;
    struct operation *operation = engine_allocate(link->lane->engine, sizeof *operation + copied);
    if (!operation)
        return;
    operation->base.verb = MULTIRAIL_SEND;
    operation->base.size = sizeof packet->header + packet->size;
    operation->base.pin = &link->lane->buffers;
    operation->packet = *packet;
    if (copied > 0)
        operation->packet.payload = memcpy(operation->payload, packet->payload, copied);
    submit(link, operation, request);
}

void link_transfer(struct link *link, const struct multirail_operation *piece,
                   struct multirail_request *request)
{
    struct operation *operation = engine_allocate(link->lane->engine, sizeof *operation);
    if (!operation)
        return;
    operation->base = *piece;
    submit(link, operation, request);
}

/* The target of a transfer sees nothing end. Without this it would think the rail quiet, and nap
 * while a provider that works in software needs it to move the data. */
static void nudge(struct link *link)
{
    const int64_t now = clock_now();
    if (now - link->nudged_at < NUDGE_INTERVAL || !TAILQ_EMPTY(&link->packets.deferred))
        return;
    link->nudged_at = now;
    peer_send(link, PACKET_ALIVE, 0, NULL, 0, NULL);
}

static void end_operation(struct lane *lane, struct operation *operation)
{
    struct link *link = operation->link;
    TAILQ_REMOVE(&lane->posted, operation, entry);
    outbox_of(operation)->posted--;
    if (operation->base.verb == MULTIRAIL_SEND)
        lane->idle_sends[lane->idle_send_count++] = operation->base.data;

    if (operation->base.result < 0) {
        if (!is_dispensable(operation))
            link_fail(link, -EIO, strerror(-operation->base.result));
    } else if (operation->base.verb == MULTIRAIL_SEND) {
        link->peer->unsent -= is_sequenced(operation->packet.header.type);
        if (operation->request)
            request_finish(operation->request, 0);
    } else {
        link->silent_ticks = 0;
        nudge(link);
        transfer_on_piece(operation->request);
    }
    free(operation);
    flush(link);
}

static void end_receive(struct lane *lane, struct multirail_operation *receive)
{
    if (receive->result < 0) {
        lane_fail(lane, receive->result);
    } else if (receive->size < sizeof(struct header)) {
        lane_fail(lane, -EPROTO);
    } else {
        const struct header *header = receive->data;
        peers_on_packet(lane,
                        &(struct packet){*header, header + 1, receive->size - sizeof *header});
    }
    lane->idle_receives[lane->idle_receive_count++] = receive;
}

static void post_receives(struct lane *lane)
{
    while (lane->idle_receive_count > 0) {
        struct multirail_operation *receive = lane->idle_receives[lane->idle_receive_count - 1];
        receive->size = BUFFER_SIZE;
        const int result = MULTIRAIL_CALL(lane->top, post, receive);
        if (result < 0) {
            if (result != -EAGAIN)
                lane_fail(lane, result);
            return;
        }
        lane->idle_receive_count--;
    }
}

bool lane_poll(struct lane *lane)
{
    if (lane->engine->failure)
        return false;
    post_receives(lane);
    for (struct link *link = LIST_FIRST(&lane->stalled), *next; link; link = next) {
        next = LIST_NEXT(link, of_stalled);
        flush(link);
    }
    if (lane->reaped_count == 0) {
        const int count = MULTIRAIL_CALL(lane->top, reap, lane->reaped, LANE_BATCH);
        if (count < 0)
            lane_fail(lane, count);
        else
            lane->reaped_count = count;
    }
    return lane->reaped_count > 0;
}

void lane_handle(struct lane *lane)
{
    for (int i = 0; i < lane->reaped_count && !lane->engine->failure; i++) {
        if (lane->reaped[i]->verb == MULTIRAIL_RECEIVE)
            end_receive(lane, lane->reaped[i]);
        else
            end_operation(lane, (struct operation *)lane->reaped[i]);
    }
    lane->reaped_count = 0;
}

void lane_set_news(struct lane *lane, bool has_news)
{
    if (has_news && !lane->has_news)
        eventfd_write(lane->news_fd, 1);
    else if (!has_news && lane->has_news)
        eventfd_read(lane->news_fd, &(eventfd_t){0});
    lane->has_news = has_news;
}

static int make_buffers(struct lane *lane, struct reason *reason)
{
    lane->buffers.size = (LANE_RECEIVES + LANE_SENDS) * BUFFER_SIZE;
    char *next = lane->buffers.base = aligned_alloc(64, lane->buffers.size);
    const int result = next ? MULTIRAIL_CALL(lane->top, pin, &lane->buffers) : -ENOMEM;
    if (result < 0)
        return BECAUSE(reason, result, "cannot pin %zu bytes on %s: %s", lane->buffers.size,
                       lane->interface, strerror(-result));
    for (int i = 0; i < LANE_RECEIVES; i++, next += BUFFER_SIZE) {
        lane->receives[i] = (struct multirail_operation){
            .verb = MULTIRAIL_RECEIVE, .peer = -1, .data = next, .pin = &lane->buffers};
        lane->idle_receives[lane->idle_receive_count++] = &lane->receives[i];
    }
    for (int i = 0; i < LANE_SENDS; i++, next += BUFFER_SIZE)
        lane->idle_sends[lane->idle_send_count++] = next;
    return 0;
}

int lane_open(struct lane *lane, const struct network *network, struct reason *reason)
{
    const struct multirail *engine = lane->engine;
    TAILQ_INIT(&lane->posted);
    snprintf(lane->interface, sizeof lane->interface, "%s", network ? network->interface : "shm");
    const char *address = network ? network_address(network, lane->address) : NULL;
    int result = provider_create(&lane->provider, address, engine->size, reason);
    if (result < 0)
        return result;
    lane->info =
        (struct multirail_rail_info){lane->interface, lane->address, provider_name(lane->provider)};
    lane->top = provider_layer(lane->provider);
    lane->top->interface = lane->interface;
    lane->top->rank = engine->rank;
    lane->top->rail = (int)(lane - engine->lanes);

    const char *hooks = getenv("MULTIRAIL_HOOKS");
    if ((lane->news_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        result = BECAUSE(reason, -EMFILE, "eventfd: %s", strerror(errno));
    if (result == 0 && hooks && *hooks)
        result = hooks_stack(&lane->top, hooks, reason);
    if (result == 0)
        result = make_buffers(lane, reason);
    if (result < 0)
        lane_close(lane);
    return result;
}

static void free_operations(struct operations *operations)
{
    for (struct operation *operation = TAILQ_FIRST(operations), *next; operation;
         operation = next) {
        next = TAILQ_NEXT(operation, entry);
        free(operation);
    }
    TAILQ_INIT(operations);
}

void link_clear(struct link *link)
{
    free_operations(&link->packets.deferred);
    free_operations(&link->pieces.deferred);
}

void lane_close(struct lane *lane)
{
    provider_halt(lane->provider);
    if (lane->buffers.registration)
        MULTIRAIL_CALL(lane->top, unpin, &lane->buffers);
    hooks_unstack(lane->top);
    free_operations(&lane->posted);
    free(lane->buffers.base);
    if (lane->news_fd >= 0)
        close(lane->news_fd);
    *lane = (struct lane){.engine = lane->engine};
}
