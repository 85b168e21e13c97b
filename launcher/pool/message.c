#include "launcher/pool/message.h"

#include <sys/param.h>
#include <sys/resource.h>

void message_pack(enum message_kind kind, struct evbuffer *body, struct evbuffer *out)
{
    pack_u32(out, body ? (uint32_t)evbuffer_get_length(body) : 0);
    pack_u32(out, kind);
    if (!body)
        return;
    evbuffer_add_buffer(out, body);
    evbuffer_free(body);
}

bool message_take(struct evbuffer *in, enum message_kind *kind, struct evbuffer *body)
{
    char bytes[2 * sizeof(uint32_t)];
    if (evbuffer_copyout(in, bytes, sizeof bytes) < (ssize_t)sizeof bytes)
        return false;
    struct reader header = {.rest = {bytes, sizeof bytes}};
    const size_t size = unpack_u32(&header);
    if (evbuffer_get_length(in) < sizeof bytes + size)
        return false;
    const uint32_t number = unpack_u32(&header);
    *kind = MIN(number, MESSAGE_KINDS);
    evbuffer_drain(in, sizeof bytes);
    evbuffer_drain(body, evbuffer_get_length(body));
    evbuffer_remove_buffer(in, body, size);
    return true;
}

void limits_pack(struct evbuffer *out)
{
    struct rlimit limit;
    for (int resource = 0; resource < RLIM_NLIMITS && getrlimit(resource, &limit) == 0; resource++)
        pack_u64(out, limit.rlim_cur);
}

void limits_assume(struct reader *in)
{
    struct rlimit limit;
    for (int resource = 0; in->rest.size && getrlimit(resource, &limit) == 0; resource++) {
        const rlim_t wanted = unpack_u64(in);
        if (wanted != limit.rlim_cur)
            setrlimit(resource, &(struct rlimit){MIN(wanted, limit.rlim_max), limit.rlim_max});
    }
}
