#include "util/blob.h"

#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

/* Below this, a reference costs more than the copy that it saves. */
enum {
    SHARE_FROM = 1024
};

struct blob *blob_create(size_t size)
{
    struct blob *blob = xmalloc(sizeof *blob + size);
    blob->holders = 1;
    blob->size = size;
    return blob;
}

struct blob *blob_copy(struct span bytes)
{
    struct blob *blob = blob_create(bytes.size);
    if (bytes.size)
        memcpy(blob->data, bytes.data, bytes.size);
    return blob;
}

static void on_sent(const void *data, size_t size, void *blob)
{
    (void)data, (void)size;
    blob_release(blob);
}

void blob_append_to(struct blob *blob, struct evbuffer *out)
{
    if (blob->size < SHARE_FROM) {
        evbuffer_add(out, blob->data, blob->size);
        return;
    }
    blob->holders++;
    evbuffer_add_reference(out, blob->data, blob->size, on_sent, blob);
}

struct span blob_span(const struct blob *blob)
{
    return (struct span){blob->data, blob->size};
}

bool blob_equals(const struct blob *blob, struct span bytes)
{
    return blob->size == bytes.size && memcmp(blob->data, bytes.data, bytes.size) == 0;
}

void blob_release(struct blob *blob)
{
    if (blob && --blob->holders == 0)
        free(blob);
}
