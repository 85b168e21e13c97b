/* The bytes that the relay translates between a client and libpmix 4.2.2. Party 0 is the client and
 * party 1 the server. Each turn is a message, of which the script gives the tag and the body.
 * Parties 2 and 3 are the same two, and send bytes as they are. Accepted is a script that is all
 * passed on, and in which something was translated. */
#include "tests/fuzz/pmix.h"

#include <arpa/inet.h>
#include <sys/param.h>

#include "wireup/pmix/neighbours.h"
#include "wireup/pmix/translator.h"

enum {
    CLIENT,
    SERVER,
    ENDS
};

/* The header is a client's index, a tag and a size, padded to a multiple of a size_t. */
static void frame(struct span said, bool is_greeting, struct evbuffer *out)
{
    struct evbuffer *message = evbuffer_new();
    script_assemble(said, ORDER_OF_LINKS, message);
    uint32_t header[3 + sizeof(size_t) / 8] = {0};
    evbuffer_remove(message, &header[1], sizeof header[1]);
    const uint32_t size = (uint32_t)evbuffer_get_length(message);
    header[2] = is_greeting ? size : htonl(size);
    evbuffer_add(out, header, sizeof header);
    evbuffer_add_buffer(out, message);
    evbuffer_free(message);
}

struct conversation {
    size_t step; /* the most bytes that the translator is given at a time */
    struct group_translator *translator;
    struct evbuffer *unread[ENDS];
    struct evbuffer *passed_on;
};

static struct conversation conversation_start(size_t step)
{
    return (struct conversation){step,
                                 translator_create("OpenPMIx 4.2.2"),
                                 {evbuffer_new(), evbuffer_new()},
                                 evbuffer_new()};
}

static void conversation_clear(struct conversation *talk)
{
    translator_destroy(talk->translator);
    evbuffer_free(talk->unread[CLIENT]);
    evbuffer_free(talk->unread[SERVER]);
    evbuffer_free(talk->passed_on);
}

static void deliver(const struct conversation *talk, uint32_t end, struct span sent)
{
    for (size_t done = 0; done < sent.size; done += talk->step) {
        evbuffer_add(talk->unread[end], sent.data + done, MIN(talk->step, sent.size - done));
        if (end == CLIENT)
            translate_requests(talk->translator, talk->unread[end], talk->passed_on);
        else
            translate_answers(talk->translator, talk->unread[end], talk->passed_on);
    }
}

static bool is_accepted(const struct conversation *talk, size_t total)
{
    return !evbuffer_get_length(talk->unread[CLIENT]) &&
           !evbuffer_get_length(talk->unread[SERVER]) &&
           evbuffer_get_length(talk->passed_on) != total;
}

/* Two ranks send the same requests, so what one is given of the other must be a whole
 * byte object. */
static void share_with_neighbour(struct span script)
{
    struct neighbour *ranks[] = {
        neighbour_create(&(struct greeting){.namespace_name = "job", .rank = 0}),
        neighbour_create(&(struct greeting){.namespace_name = "job", .rank = 1})};
    uint32_t party;
    for (struct span said; script_next_turn(&script, 2 * ENDS, &party, &said);) {
        AUTO(buffer_free) struct evbuffer *message = evbuffer_new();
        AUTO(buffer_free) struct evbuffer *more = evbuffer_new();
        script_assemble(said, ORDER_OF_LINKS, message);
        struct reader in = {.rest = span_of(message)};
        const uint32_t tag = unpack_u32(&in);
        for (size_t i = 0; party == CLIENT && i < COUNT_OF(ranks); i++)
            neighbour_note_request(ranks[i], tag, in.rest);
        if (party == SERVER && neighbour_awaits(ranks[0], tag))
            neighbour_add_others(ranks[0], in.rest, more);
        in = (struct reader){.rest = span_of(more)};
        if (!in.rest.size)
            continue;
        const enum wire_integers integers = wire_integers_of(in.rest);
        const size_t count_size = integers == WIRE_FIXED ? sizeof(int32_t) : 1;
        in.rest = (struct span){in.rest.data + count_size, in.rest.size - count_size};
        wire_unpack_bytes(&in, integers);
        REQUIRE(!in.failed && !in.rest.size);
    }
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        neighbour_destroy(ranks[i]);
}

/* How TCP happens to cut the stream must not change what is passed on. */
bool fuzz_pmix_relay(struct span input)
{
    reset_libpmix();
    share_with_neighbour(input);
    AUTO(conversation_clear) struct conversation whole = conversation_start(INT32_MAX);
    AUTO(conversation_clear) struct conversation piecemeal = conversation_start(3);
    size_t total = 0;
    uint32_t party;
    /* Each turn is assembled only once, since a job in it gets a new name every time. */
    for (struct span said; script_next_turn(&input, 2 * ENDS, &party, &said);) {
        AUTO(buffer_free) struct evbuffer *sent = evbuffer_new();
        if (party < ENDS)
            frame(said, total == 0, sent);
        else
            script_assemble(said, ORDER_OF_LINKS, sent);
        total += evbuffer_get_length(sent);
        deliver(&whole, party % ENDS, span_of(sent));
        deliver(&piecemeal, party % ENDS, span_of(sent));
    }
    const struct span one = span_of(whole.passed_on);
    const struct span other = span_of(piecemeal.passed_on);
    REQUIRE(one.size == other.size && memcmp(one.data, other.data, one.size) == 0);
    REQUIRE(is_accepted(&piecemeal, total) == is_accepted(&whole, total));
    return is_accepted(&whole, total);
}
