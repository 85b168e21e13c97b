/* Opening and closing a handle. In a first round hosts tell of their networks, in a second ranks
 * tell of their endpoints, and in a third they confirm. A rank that cannot go on still checks in,
 * with its reason, so that every rank fails alike and none is left waiting. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "backends/multirail/card.h"
#include "backends/multirail/engine.h"
#include "backends/multirail/nearest.h"

enum {
    DEFAULT_TIMEOUT_MS = 30 * 1000,
    LONGEST_TIMEOUT_S = 1000 * 1000,
    PROVIDER_NAME_MAX = 32,
    BODY_MAX = ROLLCALL_ADDRESS_MAX - sizeof(struct card),
};

/* The body of a card of the second round is one of these for each rail. */
struct endpoint {
    char provider[PROVIDER_NAME_MAX];
    uint64_t size;
    char address[]; /* padded to 8 bytes */
};

struct opening {
    struct rollcall *job;
    struct multirail *engine;
    struct networks networks;
    struct rail_list rails;
    struct rollcall_table *table; /* of the last round */
    struct reason *reason;
};

static _Thread_local struct reason last_reason;

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *host_of(const struct rollcall *job, int rank)
{
    return rollcall_node_name(job, rollcall_node_of(job, rank));
}

static const void *body_of(const struct opening *opening, int rank, size_t *size)
{
    const struct card *card = rollcall_address(opening->table, rank, size);
    *size -= sizeof *card;
    return card + 1;
}

/* One round. `result` is how this rank has fared so far; the lowest rank's failure is everyone's.
 */
static int agree(struct opening *opening, int result, const void *body, size_t size)
{
    struct rollcall *job = opening->job;
    if (result < 0) {
        body = opening->reason->text;
        size = strlen(body);
    }
    char card[ROLLCALL_ADDRESS_MAX];
    memcpy(card, &(struct card){CARD_MAGIC, result}, sizeof(struct card));
    if (size > 0)
        memcpy(card + sizeof(struct card), body, size);
    if (opening->table)
        rollcall_table_free(opening->table);
    opening->table = NULL;
    const int failure = rollcall_check_in(job, card, sizeof(struct card) + size, &opening->table);
    if (failure < 0)
        return BECAUSE(opening->reason, failure, "cannot check in: %s", rollcall_strerror(failure));

    for (int rank = 0; rank < rollcall_size(job); rank++) {
        const struct card *theirs = rollcall_address(opening->table, rank, &size);
        if (!is_card(theirs, size))
            return BECAUSE(opening->reason, -EPROTO,
                           "rank %d on %s is not opening this version of the multirail library",
                           rank, host_of(job, rank));
        if (theirs->result < 0)
            return BECAUSE(opening->reason, theirs->result, "rank %d on %s: %.*s", rank,
                           host_of(job, rank), (int)(size - sizeof *theirs),
                           (const char *)(theirs + 1));
    }
    return result;
}

static int choose_policy(struct opening *opening, const char *text)
{
    static const char *const variables[] = {"ROLLCALL_RAIL_POLICY", "FI_OFI_MRAIL_CONFIG"};
    const char *source = "policy";
    for (size_t i = 0; !text && i < sizeof variables / sizeof *variables; i++)
        text = variable(source = variables[i]);
    struct reason why;
    if (rail_policy_parse(&opening->engine->policy, text ? text : RAIL_POLICY_DEFAULT, &why) < 0)
        return BECAUSE(opening->reason, -EINVAL, "%s: %.400s", source, why.text);
    return 0;
}

static int choose_timeout(struct opening *opening, int timeout_ms)
{
    const char *text = variable("MULTIRAIL_TIMEOUT");
    if (timeout_ms == 0 && text) {
        char *end;
        const double seconds = strtod(text, &end);
        if (*end || !(seconds >= 0 && seconds <= LONGEST_TIMEOUT_S))
            return BECAUSE(opening->reason, -EINVAL,
                           "MULTIRAIL_TIMEOUT: \"%s\" is not a number of seconds up to %d", text,
                           LONGEST_TIMEOUT_S);
        timeout_ms = seconds == 0 ? MULTIRAIL_FOREVER : MAX(1, (int)(seconds * 1000));
    }
    opening->engine->timeout_ms = timeout_ms ? timeout_ms : DEFAULT_TIMEOUT_MS;
    return 0;
}

static int find_named_rails(struct opening *opening, const char *names)
{
    if (names || (names = variable("ROLLCALL_RAILS")))
        return rail_list_find(&opening->rails, names, &opening->networks, opening->reason);
    if ((names = variable("FI_OFI_MRAIL_ADDR")) || (names = variable("FI_OFI_MRAIL_ADDR_STRC")))
        return rail_list_look_up(&opening->rails, names, &opening->networks, opening->reason);
    return 0;
}

static int read_settings(struct opening *opening, const struct multirail_options *options)
{
    int result = choose_policy(opening, options->policy);
    if (result == 0)
        result = choose_timeout(opening, options->timeout_ms);
    if (result == 0)
        result = networks_of_host(&opening->networks, opening->reason);
    return result == 0 ? find_named_rails(opening, options->rails) : result;
}

static int tell_networks(struct opening *opening, int result)
{
    const size_t count = rollcall_local_rank(opening->job) == 0 ? opening->networks.count : 0;
    return agree(opening, result, opening->networks.items,
                 MIN(count, BODY_MAX / sizeof(struct network)) * sizeof(struct network));
}

static int find_shared_rails(struct opening *opening)
{
    const struct rollcall *job = opening->job;
    struct networks *hosts = calloc(rollcall_node_count(job), sizeof *hosts);
    if (!hosts)
        return BECAUSE(opening->reason, -ENOMEM, "out of memory");
    for (int rank = 0; rank < rollcall_size(job); rank++) {
        size_t size;
        const struct network *items = body_of(opening, rank, &size);
        if (size > 0)
            hosts[rollcall_node_of(job, rank)] = (struct networks){items, size / sizeof *items};
    }
    const int result = rail_list_shared(&opening->rails, hosts, rollcall_node_count(job),
                                        rollcall_node_of(job, rollcall_rank(job)), opening->reason);
    free(hosts);
    return result;
}

static int add_lane(struct opening *opening, const struct network *network)
{
    struct multirail *engine = opening->engine;
    const int result = lane_open(&engine->lanes[engine->lane_count], network, opening->reason);
    engine->lane_count += result == 0;
    return result;
}

static int open_lanes(struct opening *opening)
{
    const char *provider = variable("FI_PROVIDER");
    const bool only_shm = provider && strcmp(provider, "shm") == 0;
    const bool one_host = rollcall_node_count(opening->job) == 1;
    struct rail_list *rails = &opening->rails;
    if (only_shm && (!one_host || rails->count > 0))
        return BECAUSE(opening->reason, -EINVAL,
                       "FI_PROVIDER=shm serves only a job on one host that names no rails");
    if (only_shm)
        return add_lane(opening, NULL);

    int result = 0;
    if (rails->count == 0 && one_host) {
        if (!provider && opening->engine->size <= PROVIDER_SHM_MAX_PEERS &&
            add_lane(opening, NULL) == 0)
            return 0;
        result = rail_list_find(rails, "127.0.0.1", &opening->networks, opening->reason);
    } else if (rails->count == 0) {
        result = find_shared_rails(opening);
    }
    for (int rail = 0; result == 0 && rail < rails->count; rail++)
        result = add_lane(opening, &rails->items[rail]);
    opening->engine->fixed_rail = nearest_rail(rails, rollcall_local_rank(opening->job));
    return result;
}

static size_t endpoint_size(const struct endpoint *endpoint)
{
    return sizeof *endpoint + roundup(endpoint->size, 8);
}

static int tell_endpoints(struct opening *opening, int result)
{
    _Alignas(
        struct endpoint) char body[RAILS_MAX * (sizeof(struct endpoint) + PROVIDER_ADDRESS_MAX)] =
        "";
    size_t used = 0, size;
    for (int rail = 0; rail < opening->engine->lane_count; rail++) {
        const struct provider *provider = opening->engine->lanes[rail].provider;
        const void *address = provider_address(provider, &size);
        struct endpoint *endpoint = (struct endpoint *)(body + used);
        snprintf(endpoint->provider, sizeof endpoint->provider, "%s", provider_name(provider));
        endpoint->size = size;
        memcpy(endpoint->address, address, size);
        used += endpoint_size(endpoint);
    }
    return agree(opening, result, body, used);
}

static int add_peer(struct opening *opening, int rank)
{
    const struct multirail *engine = opening->engine;
    const char *host = host_of(opening->job, rank);
    size_t size, own_size;
    const char *next = body_of(opening, rank, &size), *end = next + size;
    int rail = 0;
    for (; rail < engine->lane_count && next < end; rail++) {
        const struct endpoint *endpoint = (const struct endpoint *)next;
        const struct lane *lane = &engine->lanes[rail];
        provider_address(lane->provider, &own_size);
        if (strncmp(endpoint->provider, lane->info.provider, PROVIDER_NAME_MAX - 1) != 0)
            return BECAUSE(opening->reason, -EPROTO,
                           "rail %d uses %s here and %s at rank %d on %s; set FI_PROVIDER", rail,
                           lane->info.provider, endpoint->provider, rank, host);
        if (endpoint->size != own_size ||
            provider_add_peer(lane->provider, rank, endpoint->address) < 0)
            return BECAUSE(opening->reason, -EADDRNOTAVAIL,
                           "rail %d (%s) cannot use the kind of address that rank %d on %s has",
                           rail, lane->interface, rank, host);
        next += endpoint_size(endpoint);
    }
    if (rail < engine->lane_count || next < end)
        return BECAUSE(opening->reason, -EPROTO, "rank %d on %s has %s rails than the %d here",
                       rank, host, next < end ? "more" : "fewer", engine->lane_count);
    return 0;
}

static bool has_met_everyone(const void *subject)
{
    const struct multirail *engine = subject;
    for (int rank = 0; rank < engine->size; rank++)
        if (engine->peers[rank]->next_in == 0 || engine->peers[rank]->unsent > 0)
            return false;
    return true;
}

/* A rank maps a peer's file before it first sends there. After that the file needs no name. */
static int unlink_shared_memory(struct opening *opening)
{
    struct multirail *engine = opening->engine;
    engine_enter(engine);
    for (int rank = 0; rank < engine->size && peer_get(engine, rank); rank++)
        peer_tell(engine->peers[rank], PACKET_CREDIT, 0);
    if (!engine->failure)
        engine_run_until(engine, has_met_everyone, engine, MULTIRAIL_FOREVER);
    provider_unlink(engine->lanes[0].provider);
    const int result = engine_leave(engine, 0);
    if (result < 0)
        *opening->reason = engine->reason;
    return result;
}

static int join(struct opening *opening, const struct multirail_options *options)
{
    struct multirail *engine = opening->engine;
    int result = tell_networks(opening, read_settings(opening, options));
    if (result == 0)
        result = tell_endpoints(opening, open_lanes(opening));
    if (result < 0)
        return result;
    for (int rank = 0; result == 0 && rank < engine->size; rank++)
        result = add_peer(opening, rank);
    if (result == 0)
        result = engine_start(engine, opening->reason);
    /* Nobody sends until everybody knows everybody. */
    result = agree(opening, result, NULL, 0);
    return result == 0 && opening->rails.count == 0 ? unlink_shared_memory(opening) : result;
}

int multirail_open(struct rollcall *job, const struct multirail_options *options,
                   struct multirail **rails)
{
    struct opening opening = {.job = job, .engine = engine_create(job), .reason = &last_reason};
    const int result =
        opening.engine ? join(&opening, options ? options : &(struct multirail_options){0})
                       : agree(&opening, BECAUSE(&last_reason, -ENOMEM, "out of memory"), NULL, 0);
    if (opening.table)
        rollcall_table_free(opening.table);
    networks_clear(&opening.networks);
    if (result < 0)
        engine_destroy(opening.engine);
    else
        last_reason.text[0] = '\0';
    *rails = result < 0 ? NULL : opening.engine;
    return result;
}

int multirail_close(struct multirail *rails)
{
    if (!rails)
        return 0;
    engine_enter(rails);
    rails->closing = true;
    struct peer *peer;
    LIST_FOREACH (peer, &rails->known_peers, of_engine)
        peer_part_if_due(peer);
    engine_run_until(rails, peers_have_parted, rails, MULTIRAIL_FOREVER);
    last_reason = rails->reason;
    const int result = engine_leave(rails, 0);
    engine_destroy(rails);
    return result;
}

const char *multirail_error(const struct multirail *rails)
{
    if (!rails)
        return last_reason.text;
    return rails->failure ? rails->reason.text : "";
}

int multirail_rail_count(const struct multirail *rails)
{
    return rails->lane_count;
}

const struct multirail_rail_info *multirail_rail_info(const struct multirail *rails, int rail)
{
    return rail >= 0 && rail < rails->lane_count ? &rails->lanes[rail].info : NULL;
}
