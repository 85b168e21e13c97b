#include "wireup/pmix/answers.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "wireup/pmix/job_data.h"
#include "wireup/pmix/neighbours.h"
#include "wireup/pmix/server.h"

/* An older client would look in the store for what ranks have put, too. */
static const char first_to_share[] = "4.2";

enum {
    FIRST_ANSWER_TAG = 100 /* events have lower ones */
};

/* Where the client has chosen to look for its job's keys. */
enum key_source {
    KEYS_OWN,
    KEYS_IN_STORE,
    KEYS_IN_SEGMENT
};

struct answer_filter {
    char *namespace_name;
    enum key_source source;
    size_t welcome_left; /* a refusal ends it early */
    bool has_job_data;
    uint32_t rankless_tag; /* of the open get that names no rank, or 0 */
    bool asks_of_node;     /* in that get */
    struct neighbour *neighbour;
    struct evbuffer *answers;
};

struct answer_filter *answer_filter_create(const struct greeting *greeting)
{
    const struct exchange_job *job = namespace_to_job(upcalls_host(), greeting->namespace_name);
    const enum key_source source = strcmp(greeting->store, "ds21") == 0     ? KEYS_IN_STORE
                                   : strcmp(greeting->store, "shmem2") == 0 ? KEYS_IN_SEGMENT
                                                                            : KEYS_OWN;
    if (!job || !job->exchange)
        return NULL;
    if (source != KEYS_OWN &&
        (strverscmp(greeting->version, first_to_share) < 0 || greeting->names_types)) {
        exchange_fail(job->exchange,
                      "rank %u has libpmix %s, which cannot use the shared store that it has "
                      "chosen; set PMIX_MCA_gds=hash",
                      greeting->rank, greeting->version);
        return NULL;
    }
    if (!wire_knows_packing(greeting)) {
        register_ranks_after_all(upcalls_host());
        return NULL;
    }
    struct answer_filter *filter = xmalloc(sizeof *filter);
    *filter = (struct answer_filter){.namespace_name = xstrdup(job->secret_name),
                                     .source = source,
                                     .welcome_left = WELCOME_SIZE,
                                     .neighbour = neighbour_create(greeting),
                                     .answers = evbuffer_new()};
    return filter;
}

void answer_filter_destroy(struct answer_filter *filter)
{
    if (!filter)
        return;
    neighbour_destroy(filter->neighbour);
    evbuffer_free(filter->answers);
    free(filter->namespace_name);
    free(filter);
}

static bool is_get_without_rank(struct span request)
{
    uint8_t command = 0;
    AUTO_FREE char *namespace_name = NULL;
    pmix_rank_t rank = 0;
    return libpmix_unpack(&command, 1, PMIX_COMMAND, &request) && command == COMMAND_GET &&
           libpmix_unpack(&namespace_name, 1, PMIX_STRING, &request) &&
           libpmix_unpack(&rank, 1, PMIX_PROC_RANK, &request) && rank == PMIX_RANK_UNDEF;
}

static bool has_key(struct span message, const char *key)
{
    return memmem(message.data, message.size, key, strlen(key) + 1);
}

void answer_filter_note_request(void *context, uint32_t tag, struct span body)
{
    struct answer_filter *filter = context;
    if (filter)
        neighbour_note_request(filter->neighbour, tag, body);
    if (filter && filter->source != KEYS_OWN && is_get_without_rank(body)) {
        filter->rankless_tag = tag;
        filter->asks_of_node = has_key(body, PMIX_NODE_INFO);
    }
}

/* For a job with no client on this host, libpmix sends the nodes' keys in the form of version 3.
 * The client does not find them, and looks in the store with no rank, where it hangs. */
static bool is_unusable(const struct answer_filter *filter, struct span answer)
{
    return filter->asks_of_node && wire_is_success(answer) &&
           !has_key(answer, PMIX_NODE_INFO_ARRAY);
}

static size_t complete_job_data(const struct answer_filter *filter, const struct exchange_job *job,
                                struct span answer, struct evbuffer *more)
{
    if (filter->source == KEYS_IN_SEGMENT)
        return job_data_announce_segment(job, answer, more);
    if (filter->source == KEYS_IN_STORE)
        job_data_share(job, answer);
    else if (register_is_outlined(job))
        job_data_add_ranks(job, answer, more);
    return answer.size;
}

/* For the message at the start of `in`. Returns how much of its body is to go before `more`. */
static size_t find_addition(struct answer_filter *filter, uint32_t tag, struct evbuffer *in,
                            size_t size, struct evbuffer *more)
{
    const struct exchange_job *job = namespace_to_job(upcalls_host(), filter->namespace_name);
    size_t kept = size - sizeof(struct libpmix_header);
    if (tag < FIRST_ANSWER_TAG || !job || !job->exchange)
        return kept;
    if (!filter->has_job_data)
        kept = complete_job_data(filter, job, wire_body(in, size), more);
    filter->has_job_data = true;
    if (tag == filter->rankless_tag) {
        job_data_add_size(job, wire_body(in, size), more);
        filter->rankless_tag = 0;
    }
    if (neighbour_awaits(filter->neighbour, tag))
        neighbour_add_others(filter->neighbour, wire_body(in, size), more);
    return kept;
}

struct evbuffer *answer_filter_pass(struct answer_filter *filter, struct evbuffer *in)
{
    filter->welcome_left -=
        (size_t)evbuffer_remove_buffer(in, filter->answers, filter->welcome_left);
    struct libpmix_header header;
    for (size_t size; wire_peek(in, false, &header, &size);) {
        AUTO(buffer_free) struct evbuffer *more = evbuffer_new();
        const uint32_t tag = ntohl(header.tag);
        size_t kept = 0;
        if (tag && tag == filter->rankless_tag && is_unusable(filter, wire_body(in, size))) {
            wire_pack_error(more, wire_integers_of(wire_body(in, size)), PMIX_ERR_NOT_FOUND);
            filter->rankless_tag = 0;
        } else {
            kept = find_addition(filter, tag, in, size, more);
        }
        header.size = htonl((uint32_t)(kept + evbuffer_get_length(more)));
        evbuffer_drain(in, sizeof header);
        evbuffer_add(filter->answers, &header, sizeof header);
        evbuffer_remove_buffer(in, filter->answers, kept);
        evbuffer_drain(in, size - sizeof header - kept);
        evbuffer_add_buffer(filter->answers, more);
    }
    return filter->answers;
}
