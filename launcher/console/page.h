/* Lays out what many ranks write to one file, so that no two share a line. It does no I/O. */
#ifndef LAUNCHER_CONSOLE_PAGE_H
#define LAUNCHER_CONSOLE_PAGE_H

#include "launcher/tree/frame.h"

/* Zeroed is a fresh page. */
struct page {
    bool line_open;
    uint32_t rank; /* whose line that is */
    enum stream_kind kind;
};

/* The label may be NULL. */
void page_add_output(struct page *page, uint32_t rank, enum stream_kind kind, const char *label,
                     struct span text, struct evbuffer *out);

/* One line of ours. Control characters in it, which may come from anywhere, are made visible. */
void page_add_message(struct page *page, const char *text, struct evbuffer *out);

#endif
