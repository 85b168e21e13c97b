#include "launcher/pool/client.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/agents/pool.h"

enum {
    /* The slots come back with or without us. We wait only so that the next command sees it. */
    LEAVE_MS = 1000
};

static const char program[] = "mpiexec";

int client_find_pool(struct session *session, const struct request *request, const struct env *env,
                     struct error *error)
{
    const struct settings *settings = &request->settings;
    /* A rank's launch would wait for the slots that the rank itself holds. */
    if (settings->no_pool || env_get(env, "ROLLCALL_RANK"))
        return 0;
    struct address address;
    if (address_init(&address, settings->pool, env, error) < 0)
        return -1;
    const int result = session_open(session, &address, error);
    if (result == ADDRESS_VACANT && settings->pool)
        return FAIL(error, "there is no pool %s; `rollcall start` starts one", address.name);
    return result == ADDRESS_VACANT ? 0 : result;
}

static void submit(struct session *session, const struct plan *plan)
{
    struct evbuffer *limits = evbuffer_new();
    struct evbuffer *body = evbuffer_new();
    limits_pack(limits);
    pack_u32(body, plan->sources->pinned);
    pack_span(body, span_of(limits));
    job_pack(&plan->job, body);
    session_send(session, MESSAGE_JOB, body);
    evbuffer_free(limits);
}

static void say_waiting(const struct session *session, const struct job *job, uint32_t number)
{
    if (job->request.settings.verbose || isatty(STDERR_FILENO))
        fprintf(stderr, "%s: job %u is waiting for room for %u rank%s in pool %s\n", program,
                number, job->layout.size, job->layout.size > 1 ? "s" : "", session->address.name);
}

int client_await_turn(struct session *session, struct plan *plan, struct error *error)
{
    const struct settings *settings = &plan->job.request.settings;
    const char *name = session->address.name;
    if (settings->agent != AGENT_POOL) {
        if (session_is_open(session) && settings->verbose)
            words_take(&plan->notes, xasprintf("not using pool %s, which lacks a host", name));
        client_leave(session);
        return 0;
    }
    /* These are for ranks, and there are none yet. A shell ignores SIGINT for what it starts with
     * &, but a launcher does not. */
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    signal(SIGINT, SIG_DFL);
    submit(session, plan);
    enum message_kind kind;
    struct reader body;
    while ((kind = session_receive(session, &body)) == MESSAGE_WAIT)
        say_waiting(session, &plan->job, unpack_u32(&body));
    if (kind != MESSAGE_GRANT)
        return session_complain(program, &body);
    const uint32_t number = unpack_u32(&body);
    if (settings->verbose)
        words_take(&plan->notes, xasprintf("this is job %u of pool %s", number, name));
    pool_agent_attach(session->hatch);
    layout_clear(&plan->job.layout);
    layout_unpack(&plan->job.layout, &body);
    return plan_follow_layout(plan, error);
}

void client_leave(struct session *session)
{
    session_close(session, program, LEAVE_MS);
}
