#include "wireup/pmix/job_data.h"

#include <stdlib.h>
#include <string.h>

#include "wireup/pmix/job_keys.h"
#include "wireup/pmix/rank_keys.h"
#include "wireup/pmix/server.h"
#include "wireup/pmix/shared_segment.h"

/* The outlined job's ranks' keys, which are kept until each local rank has had them. */
static struct {
    struct blob *bytes;
    enum wire_integers integers;
    uint32_t uses;
} packed;

void job_data_forget(void)
{
    blob_release(packed.bytes);
    packed.bytes = NULL;
}

struct key_writer {
    enum wire_integers integers;
    struct evbuffer *bytes;
    struct shared_store *store;
    uint32_t rank;
};

static void pack_key(void *context, const char *key, const void *value, pmix_data_type_t type)
{
    const struct key_writer *writer = context;
    wire_pack_key(writer->bytes, writer->integers, key, value, type);
}

/* For each rank there is a key whose value holds the rank's number and its keys. */
static struct blob *pack_ranks(const struct exchange_job *job, enum wire_integers integers)
{
    AUTO(buffer_free) struct evbuffer *all = evbuffer_new();
    AUTO(buffer_free) struct evbuffer *one = evbuffer_new();
    struct rank_keys *keys = rank_keys_create(upcalls_host(), job);
    for (uint32_t rank = 0; rank < job->layout->size; rank++) {
        wire_start_item(one, integers);
        wire_pack(one, integers, &rank, PMIX_PROC_RANK);
        rank_keys_next(keys, pack_key, &(struct key_writer){.integers = integers, .bytes = one});
        const struct span bytes = span_of(one);
        wire_pack_key(all, integers, RANK_BLOB_KEY,
                      &(pmix_byte_object_t){(char *)bytes.data, bytes.size}, PMIX_BYTE_OBJECT);
        evbuffer_drain(one, bytes.size);
    }
    rank_keys_destroy(keys);
    struct blob *blob = blob_create(evbuffer_get_length(all));
    evbuffer_remove(all, blob->data, blob->size);
    return blob;
}

static void store_key(void *context, const char *key, const void *value, pmix_data_type_t type)
{
    const struct key_writer *writer = context;
    wire_start_item(writer->bytes, writer->integers);
    wire_pack_typed(writer->bytes, writer->integers, value, type);
    shared_store_add(writer->store, writer->rank, key, span_of(writer->bytes));
    evbuffer_drain(writer->bytes, evbuffer_get_length(writer->bytes));
}

/* From the answer a client of the store takes only the arrays, so the store needs the rest. */
static void store_job_key(void *store, const char *key, const pmix_value_t *value,
                          struct span packed_value)
{
    static const char *const arrays[] = {"pmix.ssn.arr", "pmix.app.arr", "pmix.node.arr", NULL};
    (void)value;
    if (!is_one_of(key, arrays))
        shared_store_add(store, WHOLE_JOB, key, packed_value);
}

/* The answer starts with the namespace, unless it is an error. `keys` is what follows that. */
static bool find_keys(const struct exchange_job *job, struct span answer, struct span *keys)
{
    const enum wire_integers integers = wire_integers_of(answer);
    AUTO(buffer_free) struct evbuffer *expected = evbuffer_new();
    wire_start_item(expected, integers);
    wire_pack(expected, integers, job->secret_name, PMIX_STRING);
    const struct span start = span_of(expected);
    if (answer.size < start.size || memcmp(answer.data, start.data, start.size) != 0)
        return false;
    *keys = (struct span){answer.data + start.size, answer.size - start.size};
    return true;
}

static void fail_to_share(const struct exchange_job *job, const struct error *error)
{
    exchange_fail(job->exchange, "%s: %s; set PMIX_MCA_gds=hash", exchange_host_name(job->exchange),
                  error->text);
}

void job_data_share(const struct exchange_job *job, struct span answer)
{
    struct shared_store *store = libpmix_setup()->store_of(job);
    struct span job_keys;
    if (!store || shared_store_is_filled(store) || !find_keys(job, answer, &job_keys))
        return;
    AUTO(buffer_free) struct evbuffer *bytes = evbuffer_new();
    struct key_writer writer = {wire_integers_of(answer), bytes, store, 0};
    job_keys_visit(job_keys, writer.integers, store_job_key, store);
    struct rank_keys *keys = rank_keys_create(upcalls_host(), job);
    for (; writer.rank < job->layout->size; writer.rank++)
        rank_keys_next(keys, store_key, &writer);
    rank_keys_destroy(keys);
    struct error error;
    if (shared_store_finish(store, &error) < 0)
        fail_to_share(job, &error);
}

size_t job_data_announce_segment(const struct exchange_job *job, struct span answer,
                                 struct evbuffer *more)
{
    struct span keys;
    struct error error;
    if (!find_keys(job, answer, &keys))
        return answer.size;
    if (shared_segment_announce(job, keys, wire_integers_of(answer), more, &error) < 0)
        fail_to_share(job, &error);
    return answer.size - keys.size;
}

void job_data_add_ranks(const struct exchange_job *job, struct span answer, struct evbuffer *more)
{
    const enum wire_integers integers = wire_integers_of(answer);
    if (!find_keys(job, answer, &(struct span){0}))
        return;
    if (!packed.bytes || packed.integers != integers) {
        job_data_forget();
        packed.bytes = pack_ranks(job, integers);
        packed.integers = integers;
        packed.uses = 0;
    }
    blob_append_to(packed.bytes, more);
    if (++packed.uses >= job->local_size)
        job_data_forget();
}

void job_data_add_size(const struct exchange_job *job, struct span answer, struct evbuffer *more)
{
    AUTO(buffer_free) struct evbuffer *keys = evbuffer_new();
    struct key_writer writer = {.integers = wire_integers_of(answer), .bytes = keys};
    const pmix_proc_t whole_job = rank_to_proc(job, PMIX_RANK_WILDCARD);
    pack_key(&writer, PMIX_JOB_SIZE, &job->layout->size, PMIX_UINT32);
    wire_pack_keys_of(more, writer.integers, &whole_job, span_of(keys));
}
