/* Direct modex: what one rank has put, fetched from its host when another asks for it. */
#include "wireup/pmix/serve.h"

/* libpmix holds a request until the rank commits. If the rank has exited and this long passes
 * without an answer, there will be none. */
enum {
    GIVE_UP_MS = 500
};

static struct {
    struct hub *hub;
    uint32_t last_fetch;
    LIST_HEAD(, upcall) fetches; /* libpmix's, which wait for another host */
    LIST_HEAD(, upcall) errands; /* other hosts', which wait for libpmix */
    struct watch *give_up;
} modex;

static void run_fetch(struct hub *hub, struct upcall *fetch)
{
    const uint32_t process = terms_process(hub, fetch->procs);
    const struct exchange_job *job = hub_job_of(hub, process);
    if (!job) {
        upcall_end(fetch, PMIX_ERR_NOT_FOUND);
        return;
    }
    LIST_INSERT_HEAD(&modex.fetches, fetch, entry);
    fetch->number = ++modex.last_fetch;
    struct evbuffer *message = evbuffer_new();
    pack_u32(message, MESSAGE_FETCH);
    pack_u32(message, fetch->number);
    pack_u32(message, hub->host);
    pack_u32(message, process);
    hub->ops->send(hub->owner, job->hosts[layout_node_of(job->layout, process - job->id)],
                   span_of(message));
    evbuffer_free(message);
}

pmix_status_t modex_fetch(const pmix_proc_t *proc, const pmix_info_t info[], size_t info_count,
                          pmix_modex_cbfunc_t done, void *context)
{
    (void)info, (void)info_count;
    struct upcall *fetch = upcall_create(NULL, proc, 1, context);
    fetch->finish = upcall_finish_modex;
    fetch->done.modex = done;
    return upcall_post(fetch, run_fetch);
}

/* An errand's caller is the host that asked, its number that host's, and its flag says "open". */
static void report(struct upcall *errand, pmix_status_t status, struct span data)
{
    if (!errand->flag)
        return;
    errand->flag = false;
    LIST_REMOVE(errand, entry);
    struct evbuffer *message = evbuffer_new();
    pack_u32(message, MESSAGE_FETCHED);
    pack_u32(message, errand->number);
    pack_u32(message, (uint32_t)status);
    pack_span(message, data);
    modex.hub->ops->send(modex.hub->owner, errand->caller.rank, span_of(message));
    evbuffer_free(message);
}

static void end_errand(struct hub *hub, struct upcall *errand)
{
    (void)hub;
    report(errand, errand->status, span_of(errand->data));
    upcall_end(errand, PMIX_SUCCESS);
}

static void on_fetched(pmix_status_t status, char *data, size_t size, void *context)
{
    struct upcall *errand = context;
    errand->status = status;
    if (size)
        evbuffer_add(errand->data, data, size);
    upcall_post(errand, end_errand);
}

static bool has_exited(const pmix_proc_t *proc)
{
    const uint32_t process = terms_process(modex.hub, proc);
    return process == NOBODY || rankset_has(&modex.hub->departed, process);
}

static void start_errand(uint32_t number, struct reader *in)
{
    const pmix_proc_t asker = {.rank = unpack_u32(in)};
    const pmix_proc_t proc = terms_proc(modex.hub, unpack_u32(in));
    struct upcall *errand = upcall_create(&asker, &proc, 1, NULL);
    errand->number = number;
    errand->flag = true;
    LIST_INSERT_HEAD(&modex.errands, errand, entry);
    const pmix_status_t status =
        *proc.nspace ? PMIx_server_dmodex_request(&proc, on_fetched, errand) : PMIX_ERR_NOT_FOUND;
    if (status != PMIX_SUCCESS)
        on_fetched(status, NULL, 0, errand);
    else if (has_exited(&proc))
        modex_rank_exited();
}

void modex_receive(enum message_type type, struct reader *in)
{
    const uint32_t number = unpack_u32(in);
    if (type == MESSAGE_FETCH) {
        start_errand(number, in);
        return;
    }
    struct upcall *fetch = LIST_FIRST(&modex.fetches);
    while (fetch && fetch->number != number)
        fetch = LIST_NEXT(fetch, entry);
    if (!fetch)
        return;
    LIST_REMOVE(fetch, entry);
    const pmix_status_t status = (pmix_status_t)unpack_u32(in);
    const struct span data = unpack_span(in);
    if (data.size)
        evbuffer_add(fetch->data, data.data, data.size);
    upcall_end(fetch, status);
}

void modex_job_ended(void)
{
    for (struct upcall *fetch = LIST_FIRST(&modex.fetches), *next; fetch; fetch = next) {
        next = LIST_NEXT(fetch, entry);
        if (terms_process(modex.hub, fetch->procs) != NOBODY)
            continue;
        LIST_REMOVE(fetch, entry);
        upcall_end(fetch, PMIX_ERR_NOT_FOUND);
    }
}

static void on_give_up(void *owner)
{
    (void)owner;
    upcalls_drain();
    for (struct upcall *errand = LIST_FIRST(&modex.errands), *next; errand; errand = next) {
        next = LIST_NEXT(errand, entry);
        if (has_exited(errand->procs))
            report(errand, PMIX_ERR_NOT_FOUND, (struct span){0});
    }
}

void modex_rank_exited(void)
{
    if (!LIST_EMPTY(&modex.errands))
        timer_start(modex.give_up, GIVE_UP_MS);
}

void modex_start(struct hub *hub)
{
    modex.hub = hub;
    modex.give_up = timer_new(hub->loop, on_give_up, NULL);
}

void modex_stop(void)
{
    watch_destroy(modex.give_up);
    modex.give_up = NULL;
}
