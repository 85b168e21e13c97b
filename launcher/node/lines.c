#include "launcher/node/lines.h"

#include <string.h>

/* stdio writes whole blocks. The read may also have caught lines that were flushed before them. */
static bool ends_with_block(struct span bytes, size_t block)
{
    const size_t before = bytes.size % block;
    return bytes.size >= block && (before == 0 || bytes.data[before - 1] == '\n');
}

size_t lines_cut(struct lines *lines, struct span bytes, struct evbuffer *out)
{
    const char *last = memrchr(bytes.data, '\n', bytes.size);
    const size_t whole = last ? (size_t)(last - bytes.data) + 1 : 0;
    const size_t held = lines->rest && !whole ? evbuffer_get_length(lines->rest) : 0;
    const size_t ready = held + bytes.size - whole > LINES_LONGEST ? bytes.size : whole;
    if (ready)
        lines_flush(lines, out);
    if (ready == bytes.size)
        return ready;
    if (!lines->rest)
        lines->rest = evbuffer_new();
    evbuffer_add(lines->rest, bytes.data + ready, bytes.size - ready);
    lines->cut_by_stdio = ends_with_block(bytes, lines->block);
    return ready;
}

void lines_feed(struct lines *lines, struct span bytes, struct evbuffer *out)
{
    const size_t ready = lines_cut(lines, bytes, out);
    evbuffer_add(out, bytes.data, ready);
}

bool lines_hold_prompt(const struct lines *lines)
{
    return lines->rest && !lines->cut_by_stdio;
}

void lines_flush(struct lines *lines, struct evbuffer *out)
{
    if (!lines->rest)
        return;
    const struct span rest = span_of(lines->rest);
    evbuffer_add(out, rest.data, rest.size);
    lines_clear(lines);
}

void lines_clear(struct lines *lines)
{
    if (lines->rest)
        evbuffer_free(lines->rest);
    lines->rest = NULL;
}
