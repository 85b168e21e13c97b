#include "wireup/pmix/modex.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "wireup/pmix/upcall.h"

/* libpmix holds a request until the rank commits. If the rank has exited and this long passes
 * without an answer, there will be none. */
enum {
    GIVE_UP_MS = 500
};

enum message_type {
    MESSAGE_REQUEST,
    MESSAGE_REPLY
};

/* A fence or a fetch that libpmix is waiting on. */
struct question {
    pmix_proc_t *procs;
    size_t proc_count;
    bool short_handed; /* libpmix has lost a local member */
    struct evbuffer *data;
    uint32_t id;
    pmix_modex_cbfunc_t done;
    void *context;
    LIST_ENTRY(question) entry;
};

/* Another host's fetch, which we are waiting on libpmix for. */
struct errand {
    uint32_t node;
    uint32_t id;
    uint32_t rank;
    bool answered;
    pmix_status_t status;
    struct evbuffer *data;
    LIST_ENTRY(errand) entry;
};

static struct {
    struct exchange *exchange;
    uint32_t next_id;
    LIST_HEAD(, question) questions;
    LIST_HEAD(, errand) errands;
    struct watch *give_up;
} modex;

static struct question *question_create(const pmix_proc_t *procs, size_t count,
                                        pmix_modex_cbfunc_t done, void *context)
{
    struct question *question = xmalloc(sizeof *question);
    *question = (struct question){
        .procs = memcpy(xcalloc(count, sizeof *procs), procs, count * sizeof *procs),
        .proc_count = count,
        .data = evbuffer_new(),
        .done = done,
        .context = context,
    };
    return question;
}

static void answer(struct question *question, pmix_status_t status, struct span data)
{
    char *copy = data.size ? memcpy(xmalloc(data.size), data.data, data.size) : NULL;
    question->done(status, copy, data.size, question->context, free, copy);
    LIST_REMOVE(question, entry);
    evbuffer_free(question->data);
    free(question->procs);
    free(question);
}

static bool find_members(const struct question *question, struct rankset *members)
{
    const struct exchange *exchange = modex.exchange;
    for (size_t i = 0; i < question->proc_count; i++) {
        const pmix_proc_t *proc = &question->procs[i];
        if (strcmp(proc->nspace, exchange->job->secret_name) != 0)
            return false;
        if (proc->rank == PMIX_RANK_WILDCARD)
            rankset_add_set(members, &exchange->world);
        else if (proc->rank < exchange->job->layout->size)
            rankset_add(members, proc->rank);
        else
            return false;
    }
    return true;
}

static void on_fence_done(void *question, struct span shares)
{
    answer(question, shares.data ? PMIX_SUCCESS : PMIX_ERR_PROC_TERM_WO_SYNC, shares);
}

static void run_fence(struct exchange *exchange, void *argument)
{
    struct question *fence = argument;
    struct rankset members = {0};
    LIST_INSERT_HEAD(&modex.questions, fence, entry);
    if (find_members(fence, &members)) {
        struct share share = {COLLECTIVE_PMIX, &members, 0, span_of(fence->data)};
        /* Short-handed, it stays open, and fails when the lost member's exit is seen. */
        for (uint32_t i = 0; i < exchange->job->local_size && !fence->short_handed; i++)
            share.ranks += rankset_has(&members, exchange->job->local_ranks[i]);
        exchange_enter(exchange, &share, on_fence_done, fence);
    } else {
        answer(fence, PMIX_ERR_BAD_PARAM, (struct span){0});
    }
    rankset_clear(&members);
}

pmix_status_t modex_fence(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
                          size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                          void *context)
{
    struct question *fence = question_create(procs, proc_count, done, context);
    for (size_t i = 0; i < info_count; i++) {
        if (PMIX_CHECK_KEY(&info[i], PMIX_LOCAL_COLLECTIVE_STATUS))
            fence->short_handed = info[i].value.data.status != PMIX_SUCCESS;
    }
    if (size)
        evbuffer_add(fence->data, data, size);
    free(data);
    upcall_post(run_fence, fence);
    return PMIX_SUCCESS;
}

/* `word` is a request's rank or a reply's status. */
static void send_message(uint32_t node, enum message_type type, uint32_t id, uint32_t word,
                         struct span data)
{
    const struct exchange *exchange = modex.exchange;
    struct evbuffer *message = evbuffer_new();
    pack_u32(message, type);
    pack_u32(message, exchange->job->node);
    pack_u32(message, id);
    pack_u32(message, word);
    pack_span(message, data);
    exchange->ops->send(exchange->owner, node, span_of(message));
    evbuffer_free(message);
}

static void run_fetch(struct exchange *exchange, void *argument)
{
    struct question *fetch = argument;
    const pmix_proc_t *proc = fetch->procs;
    const struct layout *layout = exchange->job->layout;
    LIST_INSERT_HEAD(&modex.questions, fetch, entry);
    if (strcmp(proc->nspace, exchange->job->secret_name) != 0 || proc->rank >= layout->size) {
        answer(fetch, PMIX_ERR_NOT_FOUND, (struct span){0});
        return;
    }
    fetch->id = ++modex.next_id;
    send_message(layout_node_of(layout, proc->rank), MESSAGE_REQUEST, fetch->id, proc->rank,
                 (struct span){0});
}

pmix_status_t modex_fetch(const pmix_proc_t *proc, const pmix_info_t info[], size_t info_count,
                          pmix_modex_cbfunc_t done, void *context)
{
    (void)info, (void)info_count;
    upcall_post(run_fetch, question_create(proc, 1, done, context));
    return PMIX_SUCCESS;
}

static void finish_errand(struct exchange *exchange, void *argument)
{
    (void)exchange;
    struct errand *errand = argument;
    if (!errand->answered)
        send_message(errand->node, MESSAGE_REPLY, errand->id, (uint32_t)errand->status,
                     span_of(errand->data));
    LIST_REMOVE(errand, entry);
    evbuffer_free(errand->data);
    free(errand);
}

static void on_fetched(pmix_status_t status, char *data, size_t size, void *context)
{
    struct errand *errand = context;
    errand->status = status;
    if (size)
        evbuffer_add(errand->data, data, size);
    upcall_post(finish_errand, errand);
}

static void start_errand(uint32_t node, uint32_t id, uint32_t rank)
{
    struct errand *errand = xmalloc(sizeof *errand);
    *errand = (struct errand){.node = node, .id = id, .rank = rank, .data = evbuffer_new()};
    LIST_INSERT_HEAD(&modex.errands, errand, entry);
    pmix_proc_t proc;
    PMIX_LOAD_PROCID(&proc, modex.exchange->job->secret_name, rank);
    const pmix_status_t status = PMIx_server_dmodex_request(&proc, on_fetched, errand);
    if (status != PMIX_SUCCESS)
        on_fetched(status, NULL, 0, errand);
    else if (exchange_progress(modex.exchange, rank)->exited)
        modex_rank_exited();
}

void modex_receive(struct span message)
{
    struct reader in = {.rest = message};
    const enum message_type type = unpack_u32(&in);
    const uint32_t node = unpack_below(&in, (uint32_t)modex.exchange->job->layout->nodes.count);
    const uint32_t id = unpack_u32(&in);
    const uint32_t word = unpack_u32(&in);
    if (type == MESSAGE_REQUEST && exchange_local_rank(modex.exchange, word) >= 0)
        start_errand(node, id, word);
    struct question *fetch = type == MESSAGE_REPLY ? LIST_FIRST(&modex.questions) : NULL;
    while (fetch && fetch->id != id)
        fetch = LIST_NEXT(fetch, entry);
    if (fetch)
        answer(fetch, (pmix_status_t)word, unpack_span(&in));
}

static void on_give_up(void *owner)
{
    (void)owner;
    upcalls_drain();
    struct errand *errand;
    LIST_FOREACH (errand, &modex.errands, entry) {
        if (errand->answered || !exchange_progress(modex.exchange, errand->rank)->exited)
            continue;
        errand->answered = true;
        send_message(errand->node, MESSAGE_REPLY, errand->id, (uint32_t)PMIX_ERR_NOT_FOUND,
                     (struct span){0});
    }
}

void modex_rank_exited(void)
{
    if (!LIST_EMPTY(&modex.errands))
        timer_start(modex.give_up, GIVE_UP_MS);
}

void modex_start(struct exchange *exchange)
{
    modex.exchange = exchange;
    modex.give_up = timer_new(exchange->loop, on_give_up, NULL);
}

void modex_stop(void)
{
    watch_destroy(modex.give_up);
    modex.give_up = NULL;
}
