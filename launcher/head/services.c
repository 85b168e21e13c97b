#include "launcher/head/services.h"

static void spawn(struct jobs *jobs, struct call call, struct reader *in)
{
    struct spawn_order order = {0};
    spawn_order_unpack(&order, in);
    if (in->failed)
        call_answer(jobs->tree, call, (struct result){.outcome = OUTCOME_REFUSED});
    else
        jobs_spawn(jobs, call, &order);
    spawn_order_clear(&order);
}

static void list_processes(const struct jobs *jobs, struct call call, struct reader *in)
{
    const struct live_job *live = jobs_find(jobs, unpack_u32(in));
    struct evbuffer *table = evbuffer_new();
    for (uint32_t rank = 0; live && rank < live->job->layout.size; rank++) {
        const struct rank_record *record = &jobs->verdict->ranks[live->job->id + rank];
        pack_u32(table, (uint32_t)live->pids[rank]);
        pack_u32(table, record->fate == FATE_KILLED ? PROCESS_KILLED
                        : record->gone              ? PROCESS_EXITED
                        : live->pids[rank]          ? PROCESS_RUNNING
                                                    : PROCESS_STARTING);
        pack_u32(table, (uint32_t)record->status);
    }
    call_answer(jobs->tree, call,
                (struct result){live ? OUTCOME_DONE : OUTCOME_NOT_FOUND, 0, span_of(table)});
    evbuffer_free(table);
}

/* To end a whole job that was spawned is no failure, unless it is the caller's own. */
static void send_signal(const struct jobs *jobs, struct call call, struct reader *in)
{
    const int number = (int)unpack_below(in, NSIG);
    const bool ending = unpack_u32(in);
    struct rankset targets = {0};
    rankset_unpack(&targets, jobs->verdict->size, in);
    call_answer(jobs->tree, call,
                (struct result){.outcome = in->failed ? OUTCOME_REFUSED : OUTCOME_DONE});
    for (size_t i = 0; !in->failed && i < jobs->live_count; i++) {
        const struct job *job = jobs->live[i]->job;
        struct signal_order order = {.number = number, .ranks = job_ranks_among(job, &targets)};
        order.stopping = ending && job->spawn && rankset_count(&order.ranks) == job->layout.size &&
                         job != roster_job_of(&jobs->roster, call.process);
        if (order.ranks.range_count)
            jobs_signal(jobs, job->id, order);
        rankset_clear(&order.ranks);
    }
    rankset_clear(&targets);
}

void services_serve(struct jobs *jobs, struct reader *in)
{
    struct call call = {.host = unpack_below(in, jobs->host_count)};
    call.number = unpack_u32(in);
    const enum service service = unpack_below(in, SERVICES);
    call.process = unpack_u32(in);
    if (in->failed || (call.process != NOBODY && call.process >= jobs->verdict->size))
        call_answer(jobs->tree, call, (struct result){.outcome = OUTCOME_REFUSED});
    else if (service == SERVICE_SPAWN)
        spawn(jobs, call, in);
    else if (service == SERVICE_PUBLISH)
        names_publish(jobs->names, call, in);
    else if (service == SERVICE_LOOKUP)
        names_look_up(jobs->names, call, in);
    else if (service == SERVICE_UNPUBLISH)
        names_unpublish(jobs->names, call, in);
    else if (service == SERVICE_PROCESSES)
        list_processes(jobs, call, in);
    else
        send_signal(jobs, call, in);
}
