#include "wireup/pmix/shared_segment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/fd.h"
#include "wireup/pmix/job_keys.h"
#include "wireup/pmix/rank_keys.h"
#include "wireup/pmix/segment_format.h"
#include "wireup/pmix/segment_offer.h"
#include "wireup/pmix/server.h"
#include "wireup/pmix/store_file.h"

#define STORE_KEY(name) "PMIX_GDS_SHMEM2_" name

/* In the order of the numbers that clients know them by. */
enum segment_file {
    FILE_JOB,
    FILE_SESSION,
    FILE_COUNT
};

/* Only a launch's first job is offered a segment, so one is enough. */
static struct {
    char *paths[FILE_COUNT];
    size_t sizes[FILE_COUNT];
    struct words names;
    struct memory_files memory;
} written;

void shared_segment_forget(void)
{
    for (size_t file = 0; file < FILE_COUNT; file++) {
        free(written.paths[file]);
        written.paths[file] = NULL;
    }
    words_clear(&written.names);
    memory_files_clear(&written.memory);
}

static char *path_of(const struct exchange_job *job, enum segment_file file)
{
    return xasprintf("%s/segment-%s-%d", job->directory, job->name, file);
}

static bool is_written(const struct exchange_job *job)
{
    for (enum segment_file file = 0; file < FILE_COUNT; file++) {
        AUTO_FREE char *path = path_of(job, file);
        if (!written.paths[file] || strcmp(path, written.paths[file]) != 0 ||
            access(path, F_OK) < 0)
            return false;
    }
    return true;
}

struct rank_writer {
    struct key_segment *segment;
    uint32_t rank;
};

static void add_rank_key(void *context, const char *key, const void *data, pmix_data_type_t type)
{
    const struct rank_writer *writer = context;
    pmix_value_t value;
    memset(&value, 0, sizeof value);
    value.type = type;
    if (type == PMIX_STRING || type == PMIX_PROC)
        value.data.ptr = (void *)data;
    else
        memcpy(&value.data, data,
               type == PMIX_BOOL     ? sizeof(bool)
               : type == PMIX_UINT16 ? sizeof(uint16_t)
                                     : sizeof(uint32_t));
    segment_add_rank_key(writer->segment, writer->rank, key, &value);
}

static void add_job_key(void *segment, const char *key, const pmix_value_t *value,
                        struct span packed)
{
    (void)packed;
    segment_add_job_key(segment, key, value);
}

static int write_files(const struct exchange_job *job, struct span keys,
                       enum wire_integers integers, struct error *error)
{
    shared_segment_forget();
    if (directory_restore(job->directory, error) < 0)
        return -1;
    struct rank_writer writer = {
        segment_create(job->layout->size, job->layout->nodes.items[job->node]), 0};
    job_keys_visit(keys, integers, add_job_key, writer.segment);
    /* For a get that names no rank. The job has one program. */
    segment_add_job_key(writer.segment, PMIX_APPNUM, &(pmix_value_t){.type = PMIX_UINT32});
    struct rank_keys *ranks = rank_keys_create(upcalls_host(), job);
    for (; writer.rank < job->layout->size; writer.rank++)
        rank_keys_next(ranks, add_rank_key, &writer);
    rank_keys_destroy(ranks);
    const struct segment_contents contents = segment_finish(writer.segment);
    words_extend(&written.names, contents.names);
    int result = 0;
    for (enum segment_file file = 0; result == 0 && file < FILE_COUNT; file++) {
        const struct span bytes = file == FILE_JOB ? contents.job : contents.session;
        written.paths[file] = path_of(job, file);
        written.sizes[file] = bytes.size;
        if (!store_file_provide(&written.memory, written.paths[file], bytes))
            result = FAIL_ERRNO(error, "cannot write the job's PMIx keys in %s", job->directory);
    }
    segment_destroy(writer.segment);
    return result;
}

static void pack_group(struct evbuffer *out, enum wire_integers integers, const char *key,
                       struct evbuffer *group)
{
    const struct span bytes = span_of(group);
    wire_pack_key(out, integers, key, &(pmix_byte_object_t){(char *)bytes.data, bytes.size},
                  PMIX_BYTE_OBJECT);
}

static void pack_file(struct evbuffer *out, enum wire_integers integers,
                      const struct exchange_job *job, enum segment_file file)
{
    AUTO(buffer_free) struct evbuffer *group = evbuffer_new();
    AUTO_FREE char *number = xasprintf("%d", file);
    AUTO_FREE char *size = xasprintf("%zx", written.sizes[file]);
    AUTO_FREE char *address = xasprintf("%" PRIx64, file == FILE_JOB ? SEGMENT_ADDRESS : 0);
    wire_pack_key(group, integers, STORE_KEY("NSPACEID"), job->secret_name, PMIX_STRING);
    wire_pack_key(group, integers, STORE_KEY("SMSEGID"), number, PMIX_STRING);
    wire_pack_key(group, integers, STORE_KEY("SEG_PATH"), written.paths[file], PMIX_STRING);
    wire_pack_key(group, integers, STORE_KEY("SEG_SIZE"), size, PMIX_STRING);
    wire_pack_key(group, integers, STORE_KEY("SEG_HADR"), address, PMIX_STRING);
    pack_group(out, integers, STORE_KEY("SEG_BLOB"), group);
}

/* The client renumbers its own keys to follow these. It tells keys apart by their macros' names. */
static void pack_names(struct evbuffer *out, enum wire_integers integers,
                       const struct exchange_job *job)
{
    AUTO(buffer_free) struct evbuffer *group = evbuffer_new();
    const uint32_t count = (uint32_t)written.names.count;
    wire_pack_key(group, integers, STORE_KEY("KIDX_NSPACEID"), job->secret_name, PMIX_STRING);
    wire_pack_key(group, integers, STORE_KEY("KIDX_TAB_SIZE"), &count, PMIX_UINT32);
    for (uint32_t number = 0; number < count; number++) {
        char *key = written.names.items[number];
        wire_pack_key(group, integers, STORE_KEY("KIDX_NAME"), PMIx_Get_attribute_name(key),
                      PMIX_STRING);
        wire_pack_key(group, integers, STORE_KEY("KIDX_STRING"), key, PMIX_STRING);
        wire_pack_key(group, integers, STORE_KEY("KIDX_ELEM_DONE"), &(bool){true}, PMIX_BOOL);
    }
    pack_group(out, integers, STORE_KEY("KIDX"), group);
}

int shared_segment_announce(const struct exchange_job *job, struct span keys,
                            enum wire_integers integers, struct evbuffer *out, struct error *error)
{
    if (!is_written(job) && write_files(job, keys, integers, error) < 0)
        return -1;
    pack_names(out, integers, job);
    for (enum segment_file file = 0; file < FILE_COUNT; file++)
        pack_file(out, integers, job, file);
    return 0;
}
