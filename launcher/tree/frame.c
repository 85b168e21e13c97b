#include "launcher/tree/frame.h"

#include <endian.h>

void frame_pack_header(const struct frame *frame, struct evbuffer *out)
{
    const uint32_t header[] = {htobe32((uint32_t)frame->body.size), htobe32(frame->type),
                               htobe32(frame->job), htobe32(frame->to)};
    evbuffer_add(out, header, sizeof header);
}

void frame_pack(const struct frame *frame, struct evbuffer *out)
{
    frame_pack_header(frame, out);
    if (frame->body.size)
        evbuffer_add(out, frame->body.data, frame->body.size);
}

size_t frame_size(const struct frame *frame)
{
    return FRAME_HEADER_SIZE + frame->body.size;
}

enum frame_scan frame_peek(struct evbuffer *buffer, struct frame *frame)
{
    char header[FRAME_HEADER_SIZE];
    if (evbuffer_copyout(buffer, header, sizeof header) < FRAME_HEADER_SIZE)
        return FRAME_INCOMPLETE;
    struct reader in = {.rest = {header, sizeof header}};
    frame->body.size = unpack_below(&in, FRAME_MAX_BODY + 1);
    frame->type = unpack_below(&in, FRAME_TYPES);
    frame->job = unpack_u32(&in);
    frame->to = unpack_u32(&in);
    if (in.failed)
        return FRAME_GARBLED;
    if (evbuffer_get_length(buffer) < frame_size(frame))
        return FRAME_INCOMPLETE;
    frame->body.data =
        (const char *)evbuffer_pullup(buffer, (ev_ssize_t)frame_size(frame)) + FRAME_HEADER_SIZE;
    return FRAME_READY;
}

void rank_exit_pack(const struct rank_exit *exit, struct evbuffer *out)
{
    pack_u32(out, exit->rank);
    pack_u32(out, exit->end);
    pack_u32(out, (uint32_t)exit->code);
    pack_u32(out, exit->stopped);
    pack_u32(out, exit->initialized);
    pack_u32(out, exit->waiting);
    pack_u32(out, exit->inits);
    pack_u64(out, exit->cpu_microseconds);
    pack_u64(out, exit->peak_kib);
    pack_string(out, exit->note);
}

void rank_exit_unpack(struct rank_exit *exit, uint32_t job_size, struct reader *in)
{
    exit->rank = unpack_below(in, job_size);
    exit->end = unpack_below(in, END_KINDS);
    exit->code = (int)unpack_below(in, 256);
    exit->stopped = unpack_u32(in);
    exit->initialized = unpack_u32(in);
    exit->waiting = unpack_u32(in);
    exit->inits = unpack_u32(in);
    exit->cpu_microseconds = unpack_u64(in);
    exit->peak_kib = unpack_u64(in);
    exit->note = unpack_string(in);
}

void signal_order_pack(const struct signal_order *order, struct evbuffer *out)
{
    pack_u32(out, (uint32_t)order->number);
    pack_u32(out, order->stopping);
    pack_u32(out, order->passed_on);
    rankset_pack(&order->ranks, out);
}

void signal_order_unpack(struct signal_order *order, struct reader *in)
{
    *order = (struct signal_order){.number = (int)unpack_below(in, NSIG)};
    order->stopping = unpack_u32(in);
    order->passed_on = unpack_u32(in);
    rankset_unpack(&order->ranks, LAYOUT_MAX_RANKS, in);
}

void result_pack(const struct result *result, struct evbuffer *out)
{
    pack_u32(out, result->outcome);
    pack_u32(out, result->number);
    if (result->data.size)
        evbuffer_add(out, result->data.data, result->data.size);
}

void result_unpack(struct result *result, struct reader *in)
{
    result->outcome = unpack_below(in, OUTCOMES);
    result->number = unpack_u32(in);
    result->data = in->rest;
}
