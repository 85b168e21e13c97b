#include "launcher/pool/ledger.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "launcher/plan/offer.h"
#include "launcher/pool/hatch.h"
#include "util/blob.h"
#include "util/fd.h"

enum {
    /* How long a client has beyond its --grace. */
    DISMISSAL_MS = 2000
};

struct ledger {
    struct event_base *loop;
    const char *name;
    const struct crew *crew;
    const struct ledger_ops *ops;
    struct queue *queue;
    struct watch *advance;
    struct watch *trim;
    TAILQ_HEAD(, booking) bookings;
    void *by_number;
    uint32_t last_number;
};

static int compare_bookings(const void *one, const void *other)
{
    const uint32_t left = *(const uint32_t *)one;
    const uint32_t right = *(const uint32_t *)other;
    return (left > right) - (left < right);
}

static struct booking *booking_of(const void *field, size_t offset)
{
    return (struct booking *)((const char *)field - offset);
}

struct booking *ledger_find(const struct ledger *ledger, uint32_t number)
{
    void **found = tfind(&number, &ledger->by_number, compare_bookings);
    return found ? booking_of(*found, offsetof(struct booking, number)) : NULL;
}

struct booking *ledger_first(const struct ledger *ledger)
{
    return TAILQ_FIRST(&ledger->bookings);
}

static void admit(struct booking *booking, const struct member *member)
{
    /* A daemon that the client would have forked has the client's environment. */
    struct env env = {0};
    if (member->forked)
        env_import(&env, booking->ticket.job.env.entries.items);
    taken_export(&member->topology.taken, &env);
    struct evbuffer *body = evbuffer_new();
    pack_span(body, (struct span){booking->limits->data, booking->limits->size});
    pack_u32(body, member->forked);
    pack_words(body, &env.entries);
    tree_send(crew_tree(booking->ledger->crew), FRAME_POOL_ADMIT, booking->number, member->number,
              body);
    /* A dry run does not wait for a host that is about to be restarted. */
    if (*crew_hosts(booking->ledger->crew)->items[member->number])
        rankset_add(&booking->present, member->number);
    env_clear(&env);
}

static void on_grant(void *owner, struct ticket *ticket)
{
    const struct ledger *ledger = owner;
    struct booking *booking = booking_of(ticket, offsetof(struct booking, ticket));
    for (size_t node = 0; node < ticket->stakes.count; node++)
        admit(booking, ticket->stakes.all[node].member);
    booking->hatch = hatch_create(ledger->loop, crew_tree(ledger->crew), crew_hosts(ledger->crew),
                                  booking->number, booking->socket);
    booking->socket = -1;
    booking->since = time(NULL);
    ledger->ops->granted(booking->client, booking);
}

void ledger_advance(struct ledger *ledger)
{
    queue_advance(ledger->queue);
}

static void on_advance(void *ledger)
{
    ledger_advance(ledger);
}

struct ledger *ledger_create(struct event_base *loop, const char *name, const struct crew *crew,
                             const struct members *members, const struct ledger_ops *ops)
{
    struct ledger *ledger = xmalloc(sizeof *ledger);
    *ledger = (struct ledger){
        .loop = loop,
        .name = name,
        .crew = crew,
        .ops = ops,
        .queue = queue_create(members, on_grant, ledger),
        .advance = timer_new(loop, on_advance, ledger),
        .trim = timer_new(loop, heap_trim, NULL),
    };
    TAILQ_INIT(&ledger->bookings);
    return ledger;
}

static void booking_free(struct booking *booking)
{
    job_clear(&booking->ticket.job);
    blob_release(booking->limits);
    fd_close(&booking->socket);
    hatch_destroy(booking->hatch, NULL);
    rankset_clear(&booking->present);
    free(booking->dismissal);
    watch_destroy(booking->deadline);
    free(booking);
}

static void booking_destroy(struct ledger *ledger, struct booking *booking)
{
    queue_remove(ledger->queue, &booking->ticket);
    TAILQ_REMOVE(&ledger->bookings, booking, peers);
    tdelete(&booking->number, &ledger->by_number, compare_bookings);
    booking_free(booking);
}

void ledger_destroy(struct ledger *ledger)
{
    if (!ledger)
        return;
    for (struct booking *booking = ledger_first(ledger), *next; booking; booking = next) {
        next = TAILQ_NEXT(booking, peers);
        booking_destroy(ledger, booking);
    }
    queue_destroy(ledger->queue);
    watch_destroy(ledger->advance);
    watch_destroy(ledger->trim);
    free(ledger);
}

static void release_if_gone(struct booking *booking)
{
    if (booking->hatch || booking->present.range_count)
        return;
    struct ledger *ledger = booking->ledger;
    void *client = booking->client;
    const uint32_t number = booking->number;
    booking_destroy(ledger, booking);
    watch_trigger(ledger->advance);
    timer_start(ledger->trim, HATCH_TRIM_MS);
    ledger->ops->gone(client, number);
}

void booking_leave(struct booking *booking)
{
    const struct rankset *present = &booking->present;
    for (size_t i = 0; booking->hatch && i < present->range_count; i++) {
        for (uint32_t host = present->ranges[i].first; host < present->ranges[i].end; host++)
            tree_send(crew_tree(booking->ledger->crew), FRAME_POOL_EVICT, booking->number, host,
                      NULL);
    }
    hatch_destroy(booking->hatch, booking->dismissal);
    booking->hatch = NULL;
    release_if_gone(booking);
}

static void on_deadline(void *booking)
{
    booking_leave(booking);
}

void booking_dismiss(struct booking *booking, const char *how)
{
    if (booking->dismissal || (booking->ticket.granted && !booking->hatch))
        return;
    booking->dismissal = xasprintf("job %u was %s", booking->number, how);
    booking->ledger->ops->refused(booking->client, STATUS_SIGNAL_BASE + SIGTERM,
                                  booking->dismissal);
    if (!booking->ticket.granted) {
        booking_leave(booking);
        return;
    }
    /* Its connection is open, so the number is still the client's. */
    if (booking->pid && kill(booking->pid, SIGTERM) == 0)
        kill(booking->pid, SIGCONT);
    timer_start(booking->deadline, booking->ticket.job.request.settings.grace_ms + DISMISSAL_MS);
}

struct booking *ledger_add(struct ledger *ledger, void *client, pid_t pid, int socket,
                           struct reader *in, struct error *error)
{
    const bool pinned = unpack_u32(in);
    struct booking *booking = xmalloc(sizeof *booking);
    *booking = (struct booking){
        .number = ledger->last_number + 1,
        .client = client,
        .pid = pid,
        .since = time(NULL),
        .ledger = ledger,
        .limits = blob_copy(unpack_span(in)),
        .socket = socket,
        .deadline = timer_new(ledger->loop, on_deadline, booking),
    };
    job_unpack(&booking->ticket.job, in);
    if (in->failed) {
        error_set(error, "pool %s could not read the job", ledger->name);
    } else if (queue_add(ledger->queue, &booking->ticket, pinned, error) < 0) {
        offer_explain_misfit(ledger->name, error);
    } else {
        ledger->last_number++;
        TAILQ_INSERT_TAIL(&ledger->bookings, booking, peers);
        xchecked(tsearch(&booking->number, &ledger->by_number, compare_bookings));
        return booking;
    }
    booking_free(booking);
    return NULL;
}

void ledger_deliver(struct ledger *ledger, const struct frame *frame)
{
    struct booking *booking = ledger_find(ledger, frame->job);
    if (booking && frame->type == FRAME_POOL_VACATED) {
        const uint32_t host = unpack_u32(&(struct reader){.rest = frame->body});
        rankset_remove_range(&booking->present, host, host + 1);
        release_if_gone(booking);
    } else if (booking && booking->hatch) {
        hatch_deliver(booking->hatch, frame);
    }
}

void ledger_lose(struct ledger *ledger, struct host_range hosts, const char *why)
{
    struct error error;
    for (struct booking *booking = ledger_first(ledger), *next; booking; booking = next) {
        next = TAILQ_NEXT(booking, peers);
        if (booking->hatch)
            hatch_lose(booking->hatch, hosts, why);
        rankset_remove_range(&booking->present, hosts.first, hosts.first + hosts.count);
        if (booking->ticket.granted) {
            release_if_gone(booking);
        } else if (queue_check(ledger->queue, &booking->ticket, &error) < 0) {
            offer_explain_misfit(ledger->name, &error);
            ledger->ops->refused(booking->client, STATUS_OUR_ERROR, error.text);
            booking_leave(booking);
        }
    }
}
