/* The inside of a multirail handle. From the top:
 *
 *     open.c       the rounds in which ranks agree on rails and learn addresses
 *     engine.c     the handle and its requests; progress, by the caller or by a thread
 *     messages.c   matching, eager and rendezvous, credits
 *     regions.c    pinned memory, and transfers split over rails
 *     peers.c      order across rails, signs of life, goodbyes
 *     lanes.c      posting to one rail and reaping from it
 *     hooks.c, provider.c   the layers of a rail
 *
 * Everything below engine.c runs with the handle's lock held. */
#ifndef BACKENDS_MULTIRAIL_ENGINE_H
#define BACKENDS_MULTIRAIL_ENGINE_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "backends/multirail/clock.h"
#include "backends/multirail/packet.h"
#include "backends/multirail/policy.h"
#include "backends/multirail/provider.h"
#include "backends/multirail/rollcall-multirail.h"

enum {
    LANE_RECEIVES = 32,
    LANE_SENDS = 64,
    LANE_BATCH = 16,
    REGION_BUCKETS = 256,
};

TAILQ_HEAD(requests, multirail_request);
TAILQ_HEAD(operations, operation);
TAILQ_HEAD(arrivals, arrival);
LIST_HEAD(regions, region);

/* Memory that is pinned on some of the rails. */
struct pinned {
    unsigned rails;
    struct multirail_pin pins[RAILS_MAX];
};

struct multirail_request {
    struct multirail *engine;
    LIST_ENTRY(multirail_request) of_engine;
    TAILQ_ENTRY(multirail_request) of_queue;
    struct requests *queue; /* that it waits in, if any */
    enum multirail_verb verb;
    struct peer *peer; /* NULL while a receive is open to any source */
    struct multirail_status status;
    uint64_t ignore;
    char *data;
    size_t size;
    uint64_t sequence;     /* of a rendezvous's ANNOUNCE */
    struct pinned *pinned; /* a rendezvous's buffer */
    struct region *region; /* the local end of a read or write */
    uint64_t remote;       /* and the handle of its other end */
    size_t pieces_left;
    atomic_int result; /* -EINPROGRESS until it is done */
};

/* A packet that has to wait: for its turn, or for a receive. */
struct arrival {
    TAILQ_ENTRY(arrival) entry;
    struct packet packet;
    char payload[];
};

/* This rank's end of one rail. */
struct lane {
    struct multirail *engine;
    struct provider *provider;
    struct multirail_layer *top;
    struct multirail_rail_info info;
    char interface[IF_NAMESIZE];
    char address[INET6_ADDRSTRLEN];
    struct multirail_pin buffers;
    struct multirail_operation receives[LANE_RECEIVES];
    struct multirail_operation *idle_receives[LANE_RECEIVES];
    int idle_receive_count;
    void *idle_sends[LANE_SENDS];
    int idle_send_count;
    struct operations posted;
    LIST_HEAD(, link) stalled;
    struct multirail_operation *reaped[LANE_BATCH]; /* and not yet handled */
    int reaped_count;
    bool has_news; /* the thread took work that a poll set has yet to report */
    int news_fd;   /* readable while has_news */
};

struct outbox {
    struct operations deferred;
    int posted;
};

/* One rail to one peer. Packets have their own outbox, so they never wait for a whole transfer. */
struct link {
    struct lane *lane;
    struct peer *peer;
    struct outbox packets;
    struct outbox pieces;
    LIST_ENTRY(link) of_stalled;
    bool is_stalled;
    int silent_ticks;
    int64_t nudged_at;
};

struct peer {
    struct multirail *engine;
    LIST_ENTRY(peer) of_engine;
    int rank;
    int next_rail; /* for round-robin */

    uint64_t next_out;     /* sequence numbers */
    uint64_t next_in;      /* the one whose turn it is */
    uint64_t promised;     /* all below this are known to have been sent */
    struct arrivals early; /* ascending */
    int gap_ticks;

    size_t window_used;         /* by us, at the peer */
    size_t credit_owed;         /* to the peer */
    struct requests backlog;    /* sends that wait for credit */
    struct requests announced;  /* sends that wait to be fetched */
    struct requests unresolved; /* reads and writes that wait for a REGION */

    size_t requests;  /* that name this peer and are not done */
    size_t transfers; /* that have pieces left */
    size_t unsent;    /* sequenced packets that have not left */
    bool met;
    bool said_goodbye;
    bool heard_goodbye;
    struct link links[];
};

struct multirail {
    const struct rollcall *job;
    int rank;
    int size;
    struct rail_policy policy;
    struct lane lanes[RAILS_MAX];
    int lane_count;
    int fixed_rail;
    int next_lane; /* to be driven */

    struct peer **peers; /* by rank; made on first use */
    LIST_HEAD(, peer) known_peers;
    LIST_HEAD(, multirail_request) requests;
    struct requests receives;
    struct arrivals unexpected;
    struct regions regions[REGION_BUCKETS];
    uint32_t last_region;

    int timeout_ms;
    int64_t next_tick;
    bool closing;
    bool halted;
    atomic_int failure;
    struct reason reason;

    pthread_mutex_t lock;
    pthread_t thread;
    bool has_thread;
    int stop_fd;
    atomic_bool stopping;
    atomic_bool attended; /* the caller drove progress since the thread last looked */
};

/* engine.c */
struct multirail *engine_create(const struct rollcall *job);
int engine_start(struct multirail *engine, struct reason *reason);
void engine_destroy(struct multirail *engine);

/* Takes the lock. Leaving returns the handle's failure if it has one, and otherwise `result`. */
void engine_enter(struct multirail *engine);
int engine_leave(struct multirail *engine, int result);

/* Drives progress until the condition holds: 0, -EINPROGRESS, or the handle's failure. */
int engine_run_until(struct multirail *engine, bool (*condition)(const void *), const void *subject,
                     int timeout_ms);

/* Only takes note, so it is safe anywhere. The rails halt before the lock is released. */
__attribute__((format(printf, 3, 4))) void engine_fail(struct multirail *engine, int result,
                                                       const char *format, ...);

/* Zeroed memory, or NULL and a failed handle. */
void *engine_allocate(struct multirail *engine, size_t size);

int request_create(struct multirail *engine, enum multirail_verb verb, int rank,
                   struct multirail_request **created);
void request_move(struct multirail_request *request, struct requests *queue); /* or to none */
void request_finish(struct multirail_request *request, int result);
void requests_finish(struct requests *queue, int result);

/* messages.c */
void messages_on_message(struct peer *peer, const struct packet *packet);
void messages_on_fetched(struct peer *peer, const struct packet *packet);
void messages_on_credit(struct peer *peer, const struct packet *packet);
void messages_on_goodbye(struct peer *peer);
void messages_finish_fetch(struct multirail_request *request);

/* regions.c */
int request_pin(struct multirail_request *request, size_t size, unsigned rails,
                enum multirail_access access);
void request_unpin(struct multirail_request *request);
struct offer pinned_offer(const struct pinned *pinned);

/* Moves `size` bytes between the request's data and the offer, an equal share on each rail. */
void transfer_start(struct multirail_request *request, const struct offer *offer, size_t offset,
                    size_t size, unsigned rails);
void transfer_on_piece(struct multirail_request *request);

void regions_on_look_up(struct peer *peer, const struct packet *packet);
void regions_on_region(struct peer *peer, const struct packet *packet);
void regions_on_forget(struct peer *peer, const struct packet *packet);
void regions_clear(struct multirail *engine);

/* peers.c */
struct peer *peer_get(struct multirail *engine, int rank);
bool peer_is_leaving(const struct peer *peer);

/* The rails, as bits, that the policy gives to the next message of this size. */
unsigned peer_choose_rails(struct peer *peer, size_t size);

/* With a request, the payload is borrowed and the request is done when the packet has left. */
void peer_send(struct link *link, enum packet_type type, uint64_t value, const void *payload,
               size_t size, struct multirail_request *request);
void peer_tell(struct peer *peer, enum packet_type type, uint64_t value);

/* Says goodbye if either end is leaving and no transfer of ours is under way. */
void peer_part_if_due(struct peer *peer);

void peers_on_packet(struct lane *lane, const struct packet *packet);
void peers_tick(struct multirail *engine);
bool peers_have_parted(const void *engine);
void peers_clear(struct multirail *engine);

struct arrival *arrival_create(struct multirail *engine, const struct packet *packet);
void arrivals_clear(struct arrivals *arrivals);

/* lanes.c */
int lane_open(struct lane *lane, const struct network *network, struct reason *reason);
void lane_close(struct lane *lane);

/* Retries what was deferred and drives the rail once. True if lane_handle has work. */
bool lane_poll(struct lane *lane);
void lane_handle(struct lane *lane);
void lane_set_news(struct lane *lane, bool has_news);

void link_send(struct link *link, const struct packet *packet, struct multirail_request *request);
void link_transfer(struct link *link, const struct multirail_operation *piece,
                   struct multirail_request *request);
void link_fail(const struct link *link, int result, const char *what);
void link_clear(struct link *link);

#endif
