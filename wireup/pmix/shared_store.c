#include "wireup/pmix/shared_store.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"
#include "wireup/pmix/store_file.h"

/* The files are in the host's byte order and alignment, and an integer is a size_t. */

/* initial-pmix_shared-segment-0, for a store of one namespace. */
struct store_contents {
    size_t namespace_count;
    size_t continues;
    char namespace_name[256];
    size_t unused[2];
    size_t index_segments;
    size_t data_segments;
};

/* smlockseg-NAMESPACE has this, a flag for each lock that is taken, and two mutexes for each. */
struct store_locks {
    size_t file_size;
    uint32_t count;
    size_t mutex_size;
    size_t first_mutex;
};

/* smseg-NAMESPACE-N has an integer that clients ignore, and then these, the whole job's first. */
struct store_index_entry {
    size_t rank;
    size_t offset; /* in the data segments, as if each were full; 0 for none */
    size_t key_count;
};

/* smdataseg-NAMESPACE-N has such an integer too, and then these, each before its key and value. */
struct store_key_header {
    size_t size; /* of all three */
    size_t key_sum;
};

enum {
    SEGMENT_SIZE = 4 << 20,
    ENTRIES_IN_SEGMENT = (SEGMENT_SIZE - sizeof(size_t)) / sizeof(struct store_index_entry),
    /* A link has an empty key, and the offset at which a rank's keys go on. */
    LINK_SIZE = sizeof(struct store_key_header) + 1 + sizeof(size_t),
    SPARE_LOCKS = 32,
};

static const size_t link_flag = ~(SIZE_MAX >> 1);

struct shared_store {
    const struct exchange_job *job;
    char *directory;
    int contents;     /* kept open, as a client may have mapped it before it was removed */
    uint32_t clients; /* since the locks were made */
    struct memory_files memory;

    /* While it is being filled. */
    struct store_index_entry *index;
    struct evbuffer *segment;
    size_t data_segments;
    int failure; /* the first errno */
};

/* Each lock has one user, so mutexes of all zeros do. */
static bool make_locks(const struct shared_store *store)
{
    struct store_locks locks = {.count = 2 * (store->job->local_size + SPARE_LOCKS),
                                .mutex_size = sizeof(pthread_mutex_t)};
    locks.first_mutex = sizeof locks + locks.count * sizeof(int32_t);
    locks.file_size = locks.first_mutex + 2 * locks.mutex_size * locks.count;
    AUTO_FREE char *bytes = xcalloc(1, locks.file_size);
    memcpy(bytes, &locks, sizeof locks);
    AUTO_FREE char *path = xasprintf("%s/smlockseg-%s", store->directory, store->job->secret_name);
    return store_file_replace(path, (struct span){bytes, locks.file_size});
}

static bool write_contents(const struct shared_store *store, size_t index_segments)
{
    struct store_contents contents = {.namespace_count = index_segments > 0,
                                      .index_segments = index_segments,
                                      .data_segments = store->data_segments};
    snprintf(contents.namespace_name, sizeof contents.namespace_name, "%s",
             store->job->secret_name);
    const struct span bytes = {(const char *)&contents, sizeof contents};
    return lseek(store->contents, 0, SEEK_SET) == 0 && fd_write_all(store->contents, bytes) == 0;
}

struct shared_store *shared_store_create(const struct exchange_job *job)
{
    /* If a wrapper sets PMIX_MCA_gds, which outranks the first line, the second still holds. */
    static const char refusal[] = "gds = hash\npshmem = ^mmap\n";
    /* The limit holds for files in memory too, and a rank cannot turn back from the store. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) < 0 || file_size.rlim_cur < SEGMENT_SIZE)
        return NULL;
    struct shared_store *store = xmalloc(sizeof *store);
    *store = (struct shared_store){.job = job, .directory = xasprintf("%s/keys", job->directory)};
    AUTO_FREE char *contents = xasprintf("%s/initial-pmix_shared-segment-0", store->directory);
    AUTO_FREE char *parameters = xasprintf("%s/" SHARED_STORE_REFUSAL, store->directory);
    mkdir(store->directory, S_IRWXU);
    store->contents = open(contents, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (store->contents >= 0 && write_contents(store, 0) && make_locks(store) &&
        store_file_replace(parameters, (struct span){refusal, strlen(refusal)}))
        return store;
    shared_store_destroy(store);
    return NULL;
}

void shared_store_destroy(struct shared_store *store)
{
    if (!store)
        return;
    memory_files_clear(&store->memory);
    fd_close(&store->contents);
    free(store->directory);
    free(store);
}

const char *shared_store_directory(const struct shared_store *store)
{
    return store->directory;
}

void shared_store_note_client(struct shared_store *store)
{
    if (++store->clients >= store->job->local_size + SPARE_LOCKS && make_locks(store))
        store->clients = 0;
}

static char *segment_path(const struct shared_store *store, const char *kind, size_t number)
{
    return xasprintf("%s/%s-%s-%zu", store->directory, kind, store->job->secret_name, number);
}

bool shared_store_is_filled(const struct shared_store *store)
{
    AUTO_FREE char *first = segment_path(store, "smdataseg", 0);
    return access(first, F_OK) == 0;
}

static void start_segment(struct shared_store *store)
{
    evbuffer_drain(store->segment, evbuffer_get_length(store->segment));
    evbuffer_add(store->segment, &(size_t){0}, sizeof(size_t));
}

static void write_segment(struct shared_store *store, const char *kind, size_t number)
{
    AUTO_FREE char *path = segment_path(store, kind, number);
    const struct span bytes = span_of(store->segment);
    if (!store->failure && !store_file_provide(&store->memory, path, bytes))
        store->failure = errno;
    start_segment(store);
}

static void add_key(struct evbuffer *segment, const char *key, struct span value, size_t flag)
{
    const size_t key_size = strlen(key) + 1;
    struct store_key_header header = {(sizeof header + key_size + value.size) | flag, 0};
    for (const char *letter = key; *letter; letter++)
        header.key_sum += (size_t)*letter;
    evbuffer_add(segment, &header, sizeof header);
    evbuffer_add(segment, key, key_size);
    evbuffer_add(segment, value.data, value.size);
}

static void start_filling(struct shared_store *store)
{
    store->index = xcalloc(store->job->layout->size + 1, sizeof *store->index);
    store->segment = evbuffer_new();
    store->data_segments = 0;
    store->failure = directory_restore(store->directory, &(struct error){{0}}) < 0 ? errno : 0;
    start_segment(store);
}

void shared_store_add(struct shared_store *store, uint32_t rank, const char *key, struct span value)
{
    const size_t room = sizeof(struct store_key_header) + strlen(key) + 1 + value.size + LINK_SIZE;
    if (!store->index)
        start_filling(store);
    /* A client asks the server for what the store lacks. */
    if (sizeof(size_t) + room > SEGMENT_SIZE)
        return;
    if (evbuffer_get_length(store->segment) + room > SEGMENT_SIZE) {
        const size_t next = (store->data_segments + 1) * SEGMENT_SIZE + sizeof(size_t);
        add_key(store->segment, "", (struct span){(const char *)&next, sizeof next}, link_flag);
        write_segment(store, "smdataseg", store->data_segments++);
    }
    struct store_index_entry *entry = &store->index[rank == WHOLE_JOB ? 0 : rank + 1];
    entry->rank = rank;
    if (!entry->key_count++)
        entry->offset = store->data_segments * SEGMENT_SIZE + evbuffer_get_length(store->segment);
    add_key(store->segment, key, value, 0);
}

int shared_store_finish(struct shared_store *store, struct error *error)
{
    const size_t entries = store->job->layout->size + 1;
    size_t index_segments = 0;
    write_segment(store, "smdataseg", store->data_segments++);
    for (size_t first = 0; first < entries; first += ENTRIES_IN_SEGMENT) {
        evbuffer_add(store->segment, &store->index[first],
                     MIN(entries - first, ENTRIES_IN_SEGMENT) * sizeof *store->index);
        write_segment(store, "smseg", index_segments++);
    }
    if (!store->failure && !write_contents(store, index_segments))
        store->failure = errno;
    evbuffer_free(store->segment);
    free(store->index);
    store->index = NULL;
    errno = store->failure;
    return errno ? FAIL_ERRNO(error, "cannot write the job's PMIx keys in %s", store->directory)
                 : 0;
}
