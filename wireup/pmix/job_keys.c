#include "wireup/pmix/job_keys.h"

#include <stdlib.h>
#include <string.h>

#include "util/blob.h"
#include "wireup/pmix/convert.h"

/* libpmix unpacks a value only behind a count, which we write over the end of its key. */
void job_keys_visit(struct span keys, enum wire_integers integers, job_key_fn *visit, void *context)
{
    AUTO(buffer_free) struct evbuffer *one = evbuffer_new();
    wire_start_item(one, integers);
    const struct span count = span_of(one);
    struct blob *copy = blob_copy(keys);
    struct span rest = blob_span(copy);
    for (char *key; rest.size && libpmix_unpack(&key, 1, PMIX_STRING, &rest);) {
        char *start = memcpy((char *)rest.data - count.size, count.data, count.size);
        pmix_value_t value = {0};
        rest = (struct span){start, rest.size + count.size};
        if (!libpmix_unpack(&value, 1, PMIX_VALUE, &rest))
            rest.size = 0;
        else if (key && strcmp(key, RANK_BLOB_KEY) != 0)
            visit(context, key, &value, (struct span){start, (size_t)(rest.data - start)});
        PMIx_Value_destruct(&value);
        free(key);
    }
    blob_release(copy);
}
