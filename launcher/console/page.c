#include "launcher/console/page.h"

#include <string.h>

static void end_line(struct page *page, struct evbuffer *out)
{
    if (page->line_open)
        evbuffer_add(out, "\n", 1);
    page->line_open = false;
}

static void add_labelled(const char *label, bool mid_line, struct span text, struct evbuffer *out)
{
    const size_t label_size = strlen(label);
    const char *const end = text.data + text.size;
    size_t lines = 1;
    for (const char *at = text.data; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        lines++;
    struct evbuffer_iovec space;
    evbuffer_reserve_space(out, (ev_ssize_t)(text.size + lines * label_size), &space, 1);
    char *next = space.iov_base;
    for (const char *line = text.data; line < end; mid_line = false) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        const size_t length = (size_t)((newline ? newline + 1 : end) - line);
        next = mempcpy(mempcpy(next, label, mid_line ? 0 : label_size), line, length);
        line += length;
    }
    space.iov_len = (size_t)(next - (char *)space.iov_base);
    evbuffer_commit_space(out, &space, 1);
}

void page_add_output(struct page *page, uint32_t rank, enum stream_kind kind, const char *label,
                     struct span text, struct evbuffer *out)
{
    if (!text.size)
        return;
    /* Without labels, a rank's two streams meet as they would without a launcher. */
    if (page->rank != rank || (label && page->kind != kind))
        end_line(page, out);
    if (label)
        add_labelled(label, page->line_open, text, out);
    else
        evbuffer_add(out, text.data, text.size);
    *page = (struct page){text.data[text.size - 1] != '\n', rank, kind};
}

void page_add_message(struct page *page, const char *text, struct evbuffer *out)
{
    end_line(page, out);
    evbuffer_add_printf(out, "mpiexec: ");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        evbuffer_add_printf(out, (*at < ' ' && *at != '\t') || *at == 0x7f ? "\\x%02x" : "%c", *at);
    evbuffer_add(out, "\n", 1);
}
