#include "launcher/node/tenants.h"

#include <stdlib.h>

#include "launcher/node/part.h"
#include "launcher/tree/gather.h"

struct tenant {
    struct view *view;
    struct part *part; /* NULL if it has no rank here */
    bool retired;      /* but something that it left behind may still be writing */
    struct tenant *next;
};

struct tenants {
    struct tree *tree;
    struct tenant *first;
    struct roster roster;
    struct gather *gather;
    struct hub *hub;
    struct watch *eviction;
    watch_fn *progressed;
    void *owner;
};

#define EACH_PART(tenant, tenants)                                                                 \
    for (struct tenant * (tenant) = (tenants)->first; tenant; (tenant) = (tenant)->next)           \
        if ((tenant)->part)

static void on_contribute(void *owner, struct span key, const struct share *share)
{
    gather_add(((struct tenants *)owner)->gather, key, share);
}

static void on_stranded(void *owner, uint32_t process)
{
    const struct tenants *tenants = owner;
    const struct job *job = roster_job_of(&tenants->roster, process);
    if (!job)
        return;
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, process - job->id);
    tree_send(tenants->tree, FRAME_STRANDED, job->id, TO_HEAD, body);
}

static void on_send(void *owner, uint32_t host, struct span message)
{
    const struct tenants *tenants = owner;
    if (host == EVERY_HOST) {
        tree_broadcast(tenants->tree, FRAME_MESSAGE, message);
        return;
    }
    struct evbuffer *body = evbuffer_new();
    evbuffer_add(body, message.data, message.size);
    tree_send(tenants->tree, FRAME_MESSAGE, EVERY_JOB, host, body);
}

static void on_call(void *owner, uint32_t call, enum service service, uint32_t process,
                    struct span request)
{
    const struct tenants *tenants = owner;
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, tenants->hub->host);
    pack_u32(body, call);
    pack_u32(body, service);
    pack_u32(body, process);
    evbuffer_add(body, request.data, request.size);
    tree_send(tenants->tree, FRAME_CALL, EVERY_JOB, TO_HEAD, body);
}

static void tenant_destroy(struct tenant **place)
{
    struct tenant *tenant = *place;
    *place = tenant->next;
    part_destroy(tenant->part);
    view_destroy(tenant->view);
    free(tenant);
}

static void evict(void *owner)
{
    struct tenants *tenants = owner;
    for (struct tenant **place = &tenants->first; *place;) {
        if ((*place)->retired && (!(*place)->part || streams_are_drained((*place)->part->streams)))
            tenant_destroy(place);
        else
            place = &(*place)->next;
    }
}

static void on_progress(void *owner)
{
    const struct tenants *tenants = owner;
    watch_trigger(tenants->eviction);
    tenants->progressed(tenants->owner);
}

struct tenants *tenants_create(struct event_base *loop, struct tree *tree, const char *directory,
                               watch_fn *progressed, void *owner)
{
    static const struct hub_ops ops = {on_contribute, on_stranded, on_send, on_call};
    struct tenants *tenants = xmalloc(sizeof *tenants);
    *tenants = (struct tenants){
        .tree = tree,
        .gather = gather_create(loop, tree, &tenants->roster),
        .hub = hub_create(loop, tree_hosts(tree).first, directory, &ops, tenants),
        .eviction = timer_new(loop, evict, tenants),
        .progressed = progressed,
        .owner = owner,
    };
    return tenants;
}

void tenants_destroy(struct tenants *tenants)
{
    if (!tenants)
        return;
    for (struct tenant *tenant = tenants->first; tenant; tenant = tenant->next) {
        part_destroy(tenant->part);
        tenant->part = NULL;
    }
    hub_destroy(tenants->hub);
    while (tenants->first)
        tenant_destroy(&tenants->first);
    gather_destroy(tenants->gather);
    roster_clear(&tenants->roster);
    watch_destroy(tenants->eviction);
    free(tenants);
}

static bool is_oversubscribed(const struct hub *hub, uint32_t more)
{
    for (size_t i = 0; i < hub->job_count; i++)
        more += hub->jobs[i]->local_size;
    return more > process_count_cpus();
}

static bool admit(struct tenants *tenants, const struct frame *frame)
{
    const struct roster *roster = &tenants->roster;
    const struct job *newest = roster->count ? roster->jobs[roster->count - 1] : NULL;
    if (newest && frame->job < newest->id + newest->layout.size)
        return false;
    struct view *view = view_create(frame, tenants->hub->host);
    if (!view)
        return false;
    struct tenant *tenant = xmalloc(sizeof *tenant);
    *tenant = (struct tenant){.view = view, .next = tenants->first};
    tenants->first = tenant;
    view->shown.oversubscribed = is_oversubscribed(tenants->hub, view->shown.local_size);
    if (view->shown.local_size)
        tenant->part = part_create(tenants->hub, tenants->tree, view, on_progress, tenants);
    /* The debugger has the head stopped until it lets the ranks go. */
    if (view->held && view->shown.local_size)
        tree_suspend(tenants->tree, true);
    roster_add(&tenants->roster, &view->job);
    hub_add_job(tenants->hub, &view->shown);
    if (tenant->part)
        part_start(tenant->part);
    return true;
}

static void retire(struct tenants *tenants, struct tenant *tenant, struct reader *in)
{
    tenant->view->shown.status = (int)unpack_u32(in);
    tenant->retired = true;
    roster_remove(&tenants->roster, &tenant->view->job);
    gather_retire(tenants->gather, &tenant->view->job);
    hub_remove_job(tenants->hub, &tenant->view->shown);
    if (tenant->part)
        part_retire(tenant->part);
    evict(tenants);
}

static void mourn(const struct tenants *tenants, uint32_t process)
{
    EACH_PART (tenant, tenants) {
        if (tenant->part->wireup)
            wireup_mourn(tenant->part->wireup, process);
    }
}

static void note_departures(const struct tenants *tenants, const struct tenant *tenant,
                            struct reader *in)
{
    const struct job *job = &tenant->view->job;
    struct rankset ranks = {0};
    rankset_unpack(&ranks, job->layout.size, in);
    hub_note_departed(tenants->hub, job->id, &ranks);
    const uint32_t idlest = unpack_below(in, job->layout.size);
    const uint32_t inits = unpack_u32(in);
    if (tenant->part)
        exchange_note_idlest(tenant->part->exchange, idlest, inits);
    rankset_clear(&ranks);
    rankset_unpack(&ranks, job->layout.size, in);
    for (size_t i = 0; i < ranks.range_count; i++) {
        for (uint32_t rank = ranks.ranges[i].first; rank < ranks.ranges[i].end; rank++)
            mourn(tenants, job->id + rank);
    }
    rankset_clear(&ranks);
}

static void pass_result(const struct tenants *tenants, const struct frame *frame)
{
    struct reader in = {.rest = frame->body};
    struct result result;
    if (frame->type == FRAME_ANSWER) {
        const uint32_t call = unpack_u32(&in);
        result_unpack(&result, &in);
        hub_answer(tenants->hub, call, &result);
    } else {
        const struct span key = unpack_span(&in);
        result_unpack(&result, &in);
        gather_note_release(tenants->gather, key, &result);
        hub_complete(tenants->hub, key, &result);
    }
}

/* The jobs share one libpmix, so any of them will do. */
static void pass_message(const struct tenants *tenants, struct span message)
{
    EACH_PART (tenant, tenants) {
        if (tenant->part->wireup) {
            wireup_receive(tenant->part->wireup, message);
            return;
        }
    }
}

bool tenants_deliver(struct tenants *tenants, const struct frame *frame)
{
    struct tenant *tenant = tenants->first;
    while (tenant && tenant->view->job.id != frame->job)
        tenant = tenant->next;
    if (frame->type == FRAME_JOB)
        return tenant || admit(tenants, frame);
    if (frame->type == FRAME_SHARE)
        gather_add_frame(tenants->gather, frame);
    else if (frame->type == FRAME_RELEASE || frame->type == FRAME_ANSWER)
        pass_result(tenants, frame);
    else if (frame->type == FRAME_MESSAGE)
        pass_message(tenants, frame->body);
    else if (!tenant || tenant->retired)
        return true;
    else if (frame->type == FRAME_RETIRE)
        retire(tenants, tenant, &(struct reader){.rest = frame->body});
    else if (frame->type == FRAME_DEPARTED)
        note_departures(tenants, tenant, &(struct reader){.rest = frame->body});
    else if (tenant->part)
        part_deliver(tenant->part, frame);
    return true;
}

void tenants_signal(struct tenants *tenants, uint32_t job, const struct signal_order *order)
{
    EACH_PART (tenant, tenants) {
        if (job == EVERY_JOB || job == tenant->view->job.id)
            ranks_signal(tenant->part->ranks, order);
        if (job == EVERY_JOB && order->number == SIGKILL)
            streams_stop_lingering(tenant->part->streams);
    }
}

bool tenants_reaped(struct tenants *tenants, pid_t pid, int wait_status, const struct rusage *usage)
{
    EACH_PART (tenant, tenants) {
        if (ranks_reaped(tenant->part->ranks, pid, wait_status, usage))
            return true;
    }
    return false;
}

void tenants_resume_output(struct tenants *tenants)
{
    EACH_PART (tenant, tenants)
        streams_resume(tenant->part->streams);
}

void tenants_finish(struct tenants *tenants, bool patient)
{
    EACH_PART (tenant, tenants)
        streams_linger(tenant->part->streams, patient);
}

bool tenants_are_lingering(const struct tenants *tenants)
{
    bool lingering = false;
    EACH_PART (tenant, tenants)
        lingering |= streams_are_lingering(tenant->part->streams);
    return lingering;
}

void tenants_drain(struct tenants *tenants)
{
    EACH_PART (tenant, tenants)
        streams_drain(tenant->part->streams);
}

bool tenants_are_drained(const struct tenants *tenants)
{
    bool drained = true;
    EACH_PART (tenant, tenants)
        drained &= streams_are_drained(tenant->part->streams);
    return drained;
}
