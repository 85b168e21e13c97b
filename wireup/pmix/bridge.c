#include "wireup/pmix/bridge.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "util/blob.h"
#include "wireup/pmix/terms.h"

static const char first_with_members[] = "4.2.4";
static const char first_with_flag[] = "6";

enum {
    GROUP_CONSTRUCT = 24,
    GROUP_DESTRUCT = 28,
    WELCOME_SIZE = 8, /* the server's status and the client's index, without a header */
};

/* In network byte order, but for a connection's first. */
struct header {
    uint32_t client;
    uint32_t tag;
    uint32_t size;
    uint32_t padding[sizeof(size_t) / 8];
};

struct construct {
    uint32_t tag;
    struct blob *members; /* their number and their names, as the client packed them */
};

struct bridge {
    bool needed; /* as far as is known */
    bool greeted;
    bool welcomed;
    bool wants_flag;
    struct construct *open;
    size_t open_count;
};

struct bridge *bridge_create(void)
{
    struct bridge *bridge = xcalloc(1, sizeof *bridge);
    const char *ours = PMIx_Get_version();
    bridge->needed = strverscmp(ours + strcspn(ours, "0123456789"), first_with_members) < 0;
    return bridge;
}

void bridge_destroy(struct bridge *bridge)
{
    for (size_t i = 0; bridge && i < bridge->open_count; i++)
        blob_release(bridge->open[i].members);
    free(bridge ? bridge->open : NULL);
    free(bridge);
}

/* False unless a whole message is there. */
static bool peek(struct evbuffer *in, bool first, struct header *header, size_t *size)
{
    if (evbuffer_copyout(in, header, sizeof *header) < (ev_ssize_t)sizeof *header)
        return false;
    *size = sizeof *header + (first ? header->size : ntohl(header->size));
    return evbuffer_get_length(in) >= *size;
}

static struct span body_of(struct evbuffer *in, size_t size)
{
    return (struct span){(char *)evbuffer_pullup(in, (ev_ssize_t)size) + sizeof(struct header),
                         size - sizeof(struct header)};
}

static void skip(struct reader *in, size_t size)
{
    in->failed |= size > in->rest.size;
    in->rest = in->failed ? (struct span){"", 0}
                          : (struct span){in->rest.data + size, in->rest.size - size};
}

static void skip_text(struct reader *in)
{
    skip(in, strnlen(in->rest.data, in->rest.size) + 1);
}

/* A method and a credential; 0 for a plain client, its namespace and rank; then its version. */
static void read_greeting(struct bridge *bridge, struct span body)
{
    struct reader in = {.rest = body};
    skip_text(&in);
    skip(&in, unpack_u32(&in));
    const bool plain = in.rest.size && *in.rest.data == 0;
    skip(&in, 1);
    skip_text(&in);
    unpack_u32(&in);
    char *version = xstrndup(in.rest.data, in.rest.size);
    bridge->greeted = true;
    bridge->needed = plain && strverscmp(version, first_with_members) >= 0;
    bridge->wants_flag = strverscmp(version, first_with_flag) >= 0;
    free(version);
}

/* Where a request about a group has its members: after the command and the group's name. */
static struct span find_members(struct span rest, uint8_t *command)
{
    char *name = NULL;
    size_t count = 0;
    if (!terms_unpack(command, 1, PMIX_COMMAND, &rest) ||
        (*command != GROUP_CONSTRUCT && *command != GROUP_DESTRUCT) ||
        !terms_unpack(&name, 1, PMIX_STRING, &rest))
        return (struct span){0};
    free(name);
    const char *start = rest.data;
    if (!terms_unpack(&count, 1, PMIX_SIZE, &rest) || count > rest.size)
        return (struct span){0};
    pmix_proc_t *procs = xcalloc(count, sizeof *procs);
    const bool found = terms_unpack(procs, count, PMIX_PROC, &rest);
    free(procs);
    return (struct span){start, found ? (size_t)(rest.data - start) : 0};
}

/* Sends the message with `old`, which is a part of its body, replaced. */
static void splice_into(struct evbuffer *out, struct header header, struct span body,
                        struct span old, struct span new)
{
    const size_t before = (size_t)(old.data - body.data);
    header.size = htonl((uint32_t)(body.size - old.size + new.size));
    evbuffer_add(out, &header, sizeof header);
    evbuffer_add(out, body.data, before);
    evbuffer_add(out, new.data, new.size);
    evbuffer_add(out, old.data + old.size, body.size - before - old.size);
}

void bridge_requests(struct bridge *bridge, struct evbuffer *in, struct evbuffer *out)
{
    struct header header;
    for (size_t size; bridge->needed && peek(in, !bridge->greeted, &header, &size);) {
        const struct span body = body_of(in, size);
        uint8_t command = 0;
        const struct span members =
            bridge->greeted ? find_members(body, &command) : (struct span){0};
        if (!bridge->greeted)
            read_greeting(bridge, body);
        if (members.size && command == GROUP_DESTRUCT) {
            splice_into(out, header, body, members, (struct span){"", 0});
            evbuffer_drain(in, size);
            continue;
        }
        if (members.size)
            APPEND(bridge->open, bridge->open_count,
                   (struct construct){header.tag, blob_copy(members)});
        evbuffer_remove_buffer(in, out, size);
    }
    if (!bridge->needed)
        evbuffer_add_buffer(out, in);
}

/* The old answer is a status and a context id. */
static void complete(const struct bridge *bridge, struct header header, struct span body,
                     struct blob *members, struct evbuffer *out)
{
    struct span rest = body;
    terms_unpack(&(pmix_status_t){0}, 1, PMIX_STATUS, &rest);
    struct evbuffer *more = evbuffer_new();
    blob_append_to(members, more);
    if (bridge->wants_flag)
        terms_pack(&(bool){rest.size > 0}, 1, PMIX_BOOL, more);
    splice_into(out, header, body, (struct span){rest.data, 0}, span_of(more));
    evbuffer_free(more);
}

void bridge_answers(struct bridge *bridge, struct evbuffer *in, struct evbuffer *out)
{
    if (!bridge->needed) {
        evbuffer_add_buffer(out, in);
        return;
    }
    if (!bridge->welcomed && evbuffer_get_length(in) >= WELCOME_SIZE)
        bridge->welcomed = evbuffer_remove_buffer(in, out, WELCOME_SIZE) > 0;
    struct header header;
    for (size_t size; bridge->welcomed && peek(in, false, &header, &size);) {
        size_t i = 0;
        while (i < bridge->open_count && bridge->open[i].tag != header.tag)
            i++;
        if (i == bridge->open_count) {
            evbuffer_remove_buffer(in, out, size);
            continue;
        }
        complete(bridge, header, body_of(in, size), bridge->open[i].members, out);
        evbuffer_drain(in, size);
        blob_release(bridge->open[i].members);
        bridge->open[i] = bridge->open[--bridge->open_count];
    }
}
