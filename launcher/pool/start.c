#include "launcher/pool/start.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/agents/choice.h"
#include "launcher/agents/surroundings.h"
#include "launcher/plan/context.h"
#include "launcher/plan/local.h"
#include "launcher/plan/place.h"
#include "launcher/pool/batchjob.h"
#include "launcher/pool/server.h"
#include "launcher/request/assign.h"
#include "util/fd.h"
#include "util/process.h"

enum {
    /* A pool that has the name may fail, or stop, before it answers. */
    MOST_TRIES = 10
};

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

int start_check_options(const struct request *request, bool with_hosts, struct error *error)
{
    static const char *const always[] = {"server", "pool", NULL};
    static const char *const also[] = {"ppn", "verbose", "dialect", NULL};
    static const char *const never[] = {"rankfile", "timeout", "grace", NULL};
    for (size_t i = 0; i < option_count; i++) {
        const char *name = options[i].name;
        if (request->provenance[i].layer != LAYER_COMMAND_LINE || is_one_of(name, always))
            continue;
        const bool for_hosts =
            options[i].flags & (OPTION_NAMES_HOSTS | OPTION_FOR_TREE) || is_one_of(name, also);
        if (!with_hosts)
            return FAIL(error, "--%s does not apply to this command", name);
        if (!for_hosts || is_one_of(name, never))
            return FAIL(error, "--%s is for each job; a pool takes hosts, as in --host a:8,b:8",
                        name);
    }
    return 0;
}

/* A host that has no count, of its own or from a scheduler, is left with 0 slots. */
static void list_members(struct members *members, const struct sources *sources)
{
    const struct hostlist *list = &sources->lists[0];
    struct hostlist hosts = place_merged(list);
    place_count_mentions(list);
    for (size_t i = 0; i < list->count; i++)
        list->mentions[i].host->tally += list->mentions[i].slots + sources->allocation.list.count;
    for (int local = 1; local >= 0; local--) {
        for (const struct mention *mention = hosts.mentions; mention < hosts.mentions + hosts.count;
             mention++) {
            const struct host *host = mention->host;
            if (host->local != local)
                continue;
            /* To other hosts, "localhost" is not this one. */
            char *name =
                local && local_is_loopback(host->name) ? local_host_name() : xstrdup(host->name);
            const uint32_t slots = host->tally > 1 ? mention->slots : 0;
            struct member member = {
                .login = host->user ? xasprintf("%s@%s", host->user, name) : xstrdup(name),
                .local = host->local,
                .slots = host->max_slots ? MIN(slots, host->max_slots) : slots,
                .max_slots = host->max_slots,
            };
            member.name = member.login + strlen(member.login) - strlen(name);
            APPEND(members->all, members->count, member);
            free(name);
        }
    }
    hostlist_clear(&hosts);
}

static int choose_agent(struct plan *plan, struct members *members, const struct sources *sources,
                        struct error *error)
{
    for (size_t i = 0; i < members->count; i++)
        words_add(&plan->logins, members->all[i].login);
    plan->first_is_local = members->all[0].local;
    if (context_note(&plan->job, error) < 0 || agent_choose(plan, &sources->allocation, error) < 0)
        return -1;
    members->all[0].forked = plan->first_is_local;
    return context_locate_programs(&plan->job, error);
}

static int draw_up(struct charter *charter, struct plan *plan, struct error *error)
{
    struct sources sources = {0};
    struct request *request = &plan->job.request;
    /* These would decide how a job fills the hosts, and are not the pool's business. */
    value_clear(STORE_TEXT, &request->settings.map_by);
    request->settings.oversubscribe = ANSWER_UNSAID;
    request->settings.dialect = DIALECT_ANY;
    int result = sources_read(&sources, &plan->job, error);
    if (result == 0)
        result = sources_settle(&sources, request, error);
    if (result == 0) {
        list_members(&charter->members, &sources);
        result = choose_agent(plan, &charter->members, &sources, error);
    }
    sources_clear(&sources);
    charter->settings = &request->settings;
    charter->notes = &plan->notes;
    charter->script = batchjob_script(&plan->job.env);
    return result;
}

static int prepare(struct charter *charter, struct plan *plan, struct request *request,
                   const struct env *env, struct error *error)
{
    *plan = (struct plan){.job.request = *request};
    *request = (struct request){0};
    env_import(&plan->job.env, env->entries.items);
    charter->listener = charter->starter = -1;
    if (address_init(&charter->address, plan->job.request.settings.pool, env, error) < 0)
        return -1;
    /* At once, because a script may launch right after `mpiexec -server &`. */
    charter->listener = address_listen(&charter->address, error);
    return charter->listener == -1 ? -1 : draw_up(charter, plan, error);
}

static void clear(struct charter *charter, struct plan *plan)
{
    address_release(&charter->address, &charter->listener);
    members_clear(&charter->members);
    plan_clear(plan);
}

int start_in_foreground(struct request *request, const struct env *env, struct error *error)
{
    if (request->programs[0].argv.count)
        return FAIL(error, "--server runs no program; launch %s by itself",
                    request->programs[0].argv.items[0]);
    if (start_check_options(request, true, error) < 0)
        return -1;
    struct charter charter = {.program = "mpiexec"};
    struct plan plan;
    int result = prepare(&charter, &plan, request, env, error);
    if (result == 0 && charter.listener == ADDRESS_IN_USE)
        result = FAIL(error, "pool %s is running already", charter.address.name);
    else if (result == 0)
        result = server_run(&charter);
    clear(&charter, &plan);
    return result;
}

static _Noreturn void detach(struct charter *charter)
{
    process_rename("rollcall-pool");
    /* A scheduler may know its job's processes by their session. */
    if (surroundings_are_batch())
        setpgid(0, 0);
    else
        setsid();
    const int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    const unsigned low = (unsigned)MIN(charter->listener, charter->starter);
    const unsigned high = (unsigned)MAX(charter->listener, charter->starter);
    fd_close_range(STDERR_FILENO + 1, low - 1);
    fd_close_range(low + 1, high - 1);
    fd_close_range(high + 1, UINT_MAX);
    exit(server_run(charter));
}

static int fork_server(struct session *session, struct charter *charter, struct error *error)
{
    int sockets[2] = {-1, -1};
    const pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0 ? -1 : fork();
    if (pid == 0) {
        charter->starter = sockets[1];
        detach(charter);
    }
    fd_close(&sockets[1]);
    int result = pid < 0 ? FAIL_ERRNO(error, "cannot create a process") : 0;
    if (pid > 0)
        fd_close(&charter->listener);
    int status = 0;
    if (pid > 0 && read(sockets[0], &(char){0}, 1) == 1)
        result = session_open(session, &charter->address, error);
    else if (pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status) && WEXITSTATUS(status))
        result = WEXITSTATUS(status);
    else if (pid > 0)
        result = ADDRESS_VACANT;
    fd_close(&sockets[0]);
    return result == ADDRESS_VACANT ? FAIL(error, "pool %s has ended", charter->address.name)
                                    : result;
}

static bool has_same_hosts(const struct offer *offer, const struct members *members)
{
    bool same = offer->count == members->count;
    for (size_t i = 0; same && i < offer->count; i++) {
        const struct member *member = &members->all[i];
        same = strcasecmp(offer->hosts[i].login, member->login) == 0 &&
               (!member->slots || member->slots == offer->hosts[i].slots);
    }
    return same;
}

static int join(struct session *session, const struct charter *charter,
                const struct request *request, struct error *error)
{
    const int result = session_open(session, &charter->address, error);
    const bool particular = sources_are_named(request) || request->settings.ranks_per_host;
    if (result < 0)
        return result;
    if (particular && !has_same_hosts(&session->offer, &charter->members))
        return FAIL(error,
                    "pool %s is running already, with other hosts or slots; use `rollcall stop`, "
                    "or --pool NAME",
                    charter->address.name);
    if (charter->transient)
        return 0;
    session_send(session, MESSAGE_KEEP, NULL);
    if (request->settings.verbose || isatty(STDERR_FILENO))
        fprintf(stderr, "%s: pool %s is running already\n", charter->program,
                charter->address.name);
    return 0;
}

int start_in_background(struct session *session, struct request *request, const struct env *env,
                        bool transient, struct error *error)
{
    struct charter charter = {.program = "rollcall", .transient = transient};
    struct plan plan;
    int result = prepare(&charter, &plan, request, env, error) < 0 ? -1 : ADDRESS_VACANT;
    for (int tries = 0; result == ADDRESS_VACANT && tries < MOST_TRIES; tries++) {
        if (tries)
            charter.listener = address_listen(&charter.address, error);
        result = charter.listener >= 0 ? fork_server(session, &charter, error)
                 : charter.listener == ADDRESS_IN_USE
                     ? join(session, &charter, &plan.job.request, error)
                     : -1;
    }
    if (result == ADDRESS_VACANT)
        result = FAIL(error, "%s is in the way, and no pool answers there",
                      charter.address.socket.sun_path);
    clear(&charter, &plan);
    return result;
}
