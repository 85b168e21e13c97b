/* Cuts a rank's output at line ends, so that ranks' lines do not mix. It does no I/O. */
#ifndef LAUNCHER_NODE_LINES_H
#define LAUNCHER_NODE_LINES_H

#include "util/codec.h"

enum {
    LINES_LONGEST = 64 * 1024
};

/* Zeroed, with a block size, is empty. */
struct lines {
    size_t block;          /* how much stdio collects before it writes to this stream */
    struct evbuffer *rest; /* the start of a line */
    bool cut_by_stdio;     /* the rest ends where stdio's buffer did, not where the program did */
};

/* Takes the bytes of one read. Whole lines, and pieces of longer ones, go to `out`. */
void lines_feed(struct lines *lines, struct span bytes, struct evbuffer *out);

/* The same without the copy: returns how many of the bytes are to follow what is now in `out`. */
size_t lines_cut(struct lines *lines, struct span bytes, struct evbuffer *out);

/* Whether the program has written the start of a line on purpose. */
bool lines_hold_prompt(const struct lines *lines);

/* Moves what is held to `out`. */
void lines_flush(struct lines *lines, struct evbuffer *out);
void lines_clear(struct lines *lines);

#endif
