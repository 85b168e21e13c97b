#include "wireup/pmix/segment_format.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/alloc.h"
#include "wireup/pmix/segment_offer.h"

/* The structs up to `job_root` are laid out as libpmix 5.0.2 to 6.1 read them. A client uses only
 * the members that have names here. */

struct allocator {
    void *unused[8];
};

struct object {
    pthread_mutex_t unused_lock;
    void *unused_class;
    int32_t unused_references;
    struct allocator unused_allocator;
};

struct list_item {
    struct object object;
    struct list_item *next;
    struct list_item *previous;
    int32_t unused;
};

struct list {
    struct object object;
    struct list_item end;
    size_t length;
};

struct named_value {
    struct list_item item;
    const char *key;
    const pmix_value_t *value;
};

struct node {
    struct list_item item;
    uint32_t number;
    const char *name;
    struct list *aliases;
    struct list *keys;
};

struct alias {
    struct list_item item;
    const char *name;
};

struct program_keys {
    struct list_item item;
    uint32_t number;
    struct list *keys;
    struct list *nodes;
    void *unused;
};

struct numbered_value {
    uint32_t key;
    uint32_t qualifiers; /* UINT32_MAX for none */
    const pmix_value_t *value;
};

struct value_array {
    struct object object;
    int unused_counts[2];
    int size;
    int unused_limits[2];
    void *unused_bits;
    const struct numbered_value **items;
};

struct rank_values {
    struct object object;
    struct value_array *values;
    void *unused;
};

/* A search starts at the rank modulo the number of slots, and ends at a free one. */
struct slot {
    int is_taken;
    union {
        uint32_t rank;
        void *unused[2];
    };
    void *unused_allocator;
    struct rank_values *record;
};

struct rank_table {
    struct object object;
    const char *unused_label;
    struct slot *slots;
    size_t slot_count;
    size_t taken;
    size_t unused_limit;
    int unused_ratios[4];
    void *methods; /* every client writes here */
};

/* A file's first page has the count of its users, and the second starts with one of these. */
struct session_root {
    struct allocator allocator;
    void *unused;
    uint32_t id;
    struct list *keys;
    struct list *nodes;
};

struct job_root {
    struct allocator allocator;
    void *unused;
    struct list *keys;
    struct list *nodes;
    struct list *programs;
    struct rank_table *ranks;
};

enum {
    GROWTH = 1 << 20
};

struct key_segment {
    char *start;
    size_t used;
    size_t mapped;
    const char *own_host;
    struct job_root *job;
    struct session_root *session;
    struct span session_file;
    struct list *empty;
    struct words names;
    const struct numbered_value **latest; /* by key: the next rank may have the same */
    uint32_t rank;                        /* whose values are being collected */
    const struct numbered_value **values;
    size_t value_count;
};

/* The memory is zeroed. */
static void *allocate(struct key_segment *segment, size_t size)
{
    char *const place = segment->start + segment->used;
    segment->used += roundup(size, sizeof(void *));
    if (segment->used > segment->mapped) {
        char *const end = segment->start + segment->mapped;
        const size_t more = roundup(segment->used - segment->mapped, GROWTH);
        const void *got = mmap(end, more, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        xchecked(got == end ? end : NULL);
        segment->mapped += more;
    }
    return place;
}

static void *copy_bytes(struct key_segment *segment, const void *bytes, size_t size)
{
    return bytes ? memcpy(allocate(segment, size), bytes, size) : NULL;
}

static char *copy_text(struct key_segment *segment, const char *text)
{
    return text ? copy_bytes(segment, text, strlen(text) + 1) : NULL;
}

static bool is_number(pmix_data_type_t type)
{
    return (type >= PMIX_SIZE && type <= PMIX_DOUBLE) || type == PMIX_BOOL || type == PMIX_BYTE ||
           type == PMIX_PROC_RANK;
}

/* NULL for a type that no key of ours has. */
static const pmix_value_t *copy_value(struct key_segment *segment, pmix_value_t value)
{
    const pmix_data_type_t type = value.type;
    if (type == PMIX_STRING) {
        value.data.string = copy_text(segment, value.data.string);
    } else if (type == PMIX_PROC) {
        value.data.proc = copy_bytes(segment, value.data.proc, sizeof(pmix_proc_t));
    } else if (type == PMIX_BYTE_OBJECT || type == PMIX_COMPRESSED_STRING) {
        value.data.bo.bytes = copy_bytes(segment, value.data.bo.bytes, value.data.bo.size);
    } else if (type == PMIX_DATA_ARRAY && value.data.darray->type == PMIX_PROC) {
        pmix_data_array_t array = *value.data.darray;
        array.array = copy_bytes(segment, array.array, array.size * sizeof(pmix_proc_t));
        value.data.darray = copy_bytes(segment, &array, sizeof array);
    } else if (!is_number(type)) {
        return NULL;
    }
    return copy_bytes(segment, &value, sizeof value);
}

static struct list *create_list(struct key_segment *segment)
{
    struct list *list = allocate(segment, sizeof *list);
    list->end.next = list->end.previous = &list->end;
    return list;
}

/* Returns the new item, which starts a struct of that size. */
static void *append(struct key_segment *segment, struct list *list, size_t size)
{
    struct list_item *item = allocate(segment, size);
    item->next = &list->end;
    item->previous = list->end.previous;
    item->previous->next = list->end.previous = item;
    list->length++;
    return item;
}

static uint32_t number_of(struct key_segment *segment, const char *key)
{
    uint32_t number = 0;
    while (number < segment->names.count && strcmp(segment->names.items[number], key) != 0)
        number++;
    if (number == segment->names.count) {
        size_t count = number;
        APPEND(segment->latest, count, NULL);
        words_add(&segment->names, key);
    }
    return number;
}

/* The value is in the segment already, or NULL. */
static void append_value(struct key_segment *segment, struct list *list, const char *key,
                         const pmix_value_t *value)
{
    if (!value)
        return;
    struct named_value *named = append(segment, list, sizeof *named);
    named->key = copy_text(segment, key);
    named->value = value;
}

static void end_rank(struct key_segment *segment)
{
    struct rank_table *table = segment->job->ranks;
    struct rank_values *record = allocate(segment, sizeof *record);
    record->values = allocate(segment, sizeof *record->values);
    record->values->size = (int)segment->value_count;
    record->values->items =
        copy_bytes(segment, segment->values, segment->value_count * sizeof(void *));
    size_t place = segment->rank % table->slot_count;
    while (table->slots[place].is_taken)
        place = (place + 1) % table->slot_count;
    table->slots[place] = (struct slot){.is_taken = true, .rank = segment->rank, .record = record};
    table->taken++;
    free(segment->values);
    segment->values = NULL;
    segment->value_count = 0;
}

/* For the types that ranks' keys have. */
static bool is_same(const pmix_value_t *one, const pmix_value_t *other)
{
    if (one->type == PMIX_STRING && other->type == PMIX_STRING)
        return strcmp(one->data.string, other->data.string) == 0;
    return one->type == other->type && is_number(one->type) &&
           one->data.uint64 == other->data.uint64;
}

void segment_add_rank_key(struct key_segment *segment, uint32_t rank, const char *key,
                          const pmix_value_t *value)
{
    if (rank != segment->rank)
        end_rank(segment);
    segment->rank = rank;
    const uint32_t number = number_of(segment, key);
    const struct numbered_value **latest = &segment->latest[number];
    if (!*latest || !is_same((*latest)->value, value)) {
        const struct numbered_value copy = {number, UINT32_MAX, copy_value(segment, *value)};
        if (!copy.value)
            return;
        *latest = copy_bytes(segment, &copy, sizeof copy);
    }
    APPEND(segment->values, segment->value_count, *latest);
}

static void add_aliases(struct key_segment *segment, struct node *node, const char *list)
{
    AUTO(words_clear) struct words names = {0};
    words_split(&names, list, ",");
    node->aliases = create_list(segment);
    for (size_t i = 0; i < names.count; i++) {
        struct alias *alias = append(segment, node->aliases, sizeof *alias);
        alias->name = copy_text(segment, names.items[i]);
    }
}

static void add_node(struct key_segment *segment, const pmix_data_array_t *array)
{
    struct node *node = append(segment, segment->job->nodes, sizeof *node);
    node->number = UINT32_MAX;
    node->name = copy_text(segment, "");
    node->aliases = segment->empty;
    node->keys = create_list(segment);
    ARRAY_FOREACH (const pmix_info_t, info, (const pmix_info_t *)array->array, array->size) {
        if (strcmp(info->key, PMIX_HOSTNAME) == 0)
            node->name = copy_text(segment, info->value.data.string);
        else if (strcmp(info->key, PMIX_NODEID) == 0)
            node->number = info->value.data.uint32;
        else
            append_value(segment, node->keys, info->key, copy_value(segment, info->value));
        if (strcmp(info->key, PMIX_HOSTNAME_ALIASES) == 0 && info->value.data.string)
            add_aliases(segment, node, info->value.data.string);
    }
}

/* Returns the value of the key that tells which one the array is about. */
static uint32_t append_all(struct key_segment *segment, struct list *list,
                           const pmix_data_array_t *array, const char *number_key)
{
    uint32_t number = UINT32_MAX;
    ARRAY_FOREACH (const pmix_info_t, info, (const pmix_info_t *)array->array, array->size) {
        if (strcmp(info->key, number_key) == 0)
            number = info->value.data.uint32;
        else
            append_value(segment, list, info->key, copy_value(segment, info->value));
    }
    return number;
}

static void add_program(struct key_segment *segment, const pmix_data_array_t *array)
{
    struct program_keys *program = append(segment, segment->job->programs, sizeof *program);
    program->keys = create_list(segment);
    program->nodes = segment->empty;
    program->number = append_all(segment, program->keys, array, PMIX_APPNUM);
}

void segment_add_job_key(struct key_segment *segment, const char *key, const pmix_value_t *value)
{
    struct session_root *session = segment->session;
    if (strcmp(key, PMIX_NODE_INFO_ARRAY) == 0) {
        add_node(segment, value->data.darray);
    } else if (strcmp(key, PMIX_APP_INFO_ARRAY) == 0) {
        add_program(segment, value->data.darray);
    } else if (strcmp(key, PMIX_SESSION_INFO_ARRAY) == 0) {
        session->id = append_all(segment, session->keys, value->data.darray, PMIX_SESSION_ID);
    } else {
        append_value(segment, segment->job->keys, key, copy_value(segment, *value));
    }
}

/* A client looks for a key of the job in the table if it names the wildcard rank. It may also count
 * as the session's or the host's a key that an older server has given as the job's. */
static void spread_job_keys(struct key_segment *segment)
{
    struct list *const nodes = segment->job->nodes;
    struct list_item *own = nodes->end.next;
    while (own != &nodes->end && strcmp(((struct node *)own)->name, segment->own_host) != 0)
        own = own->next;
    struct list *const keys = segment->job->keys;
    segment->rank = PMIX_RANK_WILDCARD;
    for (const struct list_item *item = keys->end.next; item != &keys->end; item = item->next) {
        const struct named_value *named = (const struct named_value *)item;
        const struct numbered_value numbered = {number_of(segment, named->key), UINT32_MAX,
                                                named->value};
        APPEND(segment->values, segment->value_count,
               copy_bytes(segment, &numbered, sizeof numbered));
        append_value(segment, segment->session->keys, named->key, named->value);
        if (own != &nodes->end)
            append_value(segment, ((struct node *)own)->keys, named->key, named->value);
    }
    end_rank(segment);
}

/* The last user to leave removes the file, so we count as one. */
static void *start_file(struct key_segment *segment, size_t root_size)
{
    int32_t *users = allocate(segment, (size_t)sysconf(_SC_PAGESIZE));
    *users = 1;
    return allocate(segment, root_size);
}

struct key_segment *segment_create(uint32_t job_size, const char *own_host)
{
    struct key_segment *segment = xmalloc(sizeof *segment);
    *segment =
        (struct key_segment){.start = (char *)(uintptr_t)SEGMENT_ADDRESS, .own_host = own_host};
    struct job_root *job = segment->job = start_file(segment, sizeof *job);
    const size_t session_start = segment->used;
    segment->session = start_file(segment, sizeof *segment->session);
    segment->session_file =
        (struct span){segment->start + session_start, segment->used - session_start};
    segment->empty = create_list(segment);
    *segment->session = (struct session_root){
        .id = UINT32_MAX, .keys = create_list(segment), .nodes = segment->empty};
    job->keys = create_list(segment);
    job->nodes = create_list(segment);
    job->programs = create_list(segment);
    job->ranks = allocate(segment, sizeof *job->ranks);
    /* Each rank has the slot of its number. With this count, so has the wildcard a free one. */
    size_t count = job_size + 2;
    while (PMIX_RANK_WILDCARD % count < job_size)
        count++;
    job->ranks->slot_count = count;
    job->ranks->slots = allocate(segment, count * sizeof(struct slot));
    return segment;
}

struct segment_contents segment_finish(struct key_segment *segment)
{
    end_rank(segment);
    spread_job_keys(segment);
    return (struct segment_contents){
        {segment->start, segment->used}, segment->session_file, &segment->names};
}

void segment_destroy(struct key_segment *segment)
{
    munmap(segment->start, segment->mapped);
    words_clear(&segment->names);
    free(segment->latest);
    free(segment);
}
