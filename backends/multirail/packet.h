/* What ranks say to each other. A packet is a header and a payload, sent on any one rail. */
#ifndef BACKENDS_MULTIRAIL_PACKET_H
#define BACKENDS_MULTIRAIL_PACKET_H

#include <stdbool.h>
#include <stdint.h>

#include "backends/multirail/networks.h"
#include "backends/multirail/rollcall-multirail-hook.h"

enum {
    PACKET_MAX_PAYLOAD = 16384,
};

enum packet_type {
    /* These two concern the rail that they travel on, and are handled as they come. */
    PACKET_PROBE, /* asks for an ALIVE */
    PACKET_ALIVE,
    /* The rest are handled in the order in which they were sent. What `value` is comes first. */
    PACKET_EAGER,    /* a tag; the payload is the message */
    PACKET_ANNOUNCE, /* a tag; the payload is the offer of a message that stays with its sender */
    PACKET_FETCHED,  /* the sequence number of an ANNOUNCE whose message has been read */
    PACKET_CREDIT,   /* how much of the sender's window is free again */
    PACKET_LOOK_UP,  /* a region's number; asks for a REGION */
    PACKET_REGION,   /* a region's number; the payload is its offer, or empty if there is none */
    PACKET_FORGET,   /* the number of a region that is gone */
    PACKET_GOODBYE,  /* the last packet; answered in kind */
};

struct header {
    uint32_t type;
    uint32_t source;
    uint64_t sequence; /* PROBE and ALIVE tell the next one, without using it up */
    uint64_t value;
};

struct packet {
    struct header header;
    const void *payload;
    size_t size;
};

/* Memory that a peer may reach. */
struct offer {
    uint64_t size;
    uint64_t rails; /* a bit for each that it is pinned on */
    struct multirail_remote remotes[RAILS_MAX];
};

static inline bool is_sequenced(enum packet_type type)
{
    return type > PACKET_ALIVE;
}

#endif
