#include "launcher/pool/server.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/pool/hatch.h"
#include "launcher/pool/message.h"
#include "launcher/pool/status.h"
#include "util/channel.h"
#include "util/fd.h"

enum {
    SCRIPT_POLL_MS = 250,
    ACCEPT_RETRY_MS = 100,
};

struct client {
    struct server *server;
    int fd;
    struct channel *channel;
    int hatch; /* our socket, until a job takes it over */
    pid_t pid;
    struct booking *booking;
    struct rankset awaited; /* jobs that it has killed */
    bool hung_up;
    LIST_ENTRY(client) peers;
};

struct server {
    struct charter *charter;
    struct event_base *loop;
    struct crew *crew;
    struct ledger *ledger; /* NULL until the pool is ready */
    struct evbuffer *body;
    LIST_HEAD(, client) clients;
    size_t client_count;
    size_t most_clients;
    int signals;
    struct watch *signalled;
    struct watch *knocked;
    struct watch *starter_left;
    struct watch *script_poll;
    struct watch *step;
    const char *stop_cause;
    bool dismissed;
    int status;
};

static void say(void *owner, const char *text)
{
    dprintf(STDERR_FILENO, "%s: %s\n", ((struct server *)owner)->charter->program, text);
}

static void schedule_step(void *owner)
{
    watch_trigger(((struct server *)owner)->step);
}

/* `cause` follows "job 7 was". */
static void stop(struct server *server, const char *cause)
{
    server->stop_cause = server->stop_cause ? server->stop_cause : cause;
    schedule_step(server);
}

static void reply(struct client *client, enum message_kind kind, struct evbuffer *body)
{
    message_pack(kind, body, channel_output(client->channel));
}

static void refuse(void *client, int status, const char *why)
{
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, (uint32_t)status);
    pack_string(body, why);
    reply(client, MESSAGE_REFUSAL, body);
}

static void client_destroy(struct client *client)
{
    client->server->client_count--;
    LIST_REMOVE(client, peers);
    channel_destroy(client->channel);
    fd_close(&client->hatch);
    rankset_clear(&client->awaited);
    free(client);
}

/* The client then sees the connection close only as this process exits. */
static void hold_until_exit(const struct client *client)
{
    (void)!dup(client->fd);
}

static bool is_served(const struct client *client)
{
    return !client->booking && !client->awaited.range_count && !channel_backlog(client->channel);
}

/* Closing the connection tells the client that all it has asked for is done. */
static void on_client_progress(void *owner)
{
    struct client *client = owner;
    struct server *server = client->server;
    if (!client->hung_up || !is_served(client))
        return;
    if (server->charter->transient && server->client_count == 1 && server->charter->starter < 0) {
        hold_until_exit(client);
        stop(server, "ended with its pool");
    }
    client_destroy(client);
    schedule_step(server);
}

static void on_granted(void *client, const struct booking *booking)
{
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, booking->number);
    layout_pack(&booking->ticket.job.layout, body);
    reply(client, MESSAGE_GRANT, body);
}

static void on_gone(void *owner, uint32_t number)
{
    struct client *client = owner;
    client->booking = NULL;
    /* Asking for a client's output has on_client_progress called, later in this turn. */
    channel_output(client->channel);
    for (struct client *killer = LIST_FIRST(&client->server->clients); killer;
         killer = LIST_NEXT(killer, peers)) {
        if (rankset_has(&killer->awaited, number)) {
            rankset_remove_range(&killer->awaited, number, number + 1);
            channel_output(killer->channel);
        }
    }
    schedule_step(client->server);
}

static void take_job(struct client *client, struct reader *in)
{
    const struct server *server = client->server;
    struct error error;
    if (server->stop_cause) {
        error_set(&error, "pool %s has ended", server->charter->address.name);
    } else {
        client->booking =
            ledger_add(server->ledger, client, client->pid, client->hatch, in, &error);
        client->hatch = -1;
        ledger_advance(server->ledger);
    }
    if (!client->booking) {
        refuse(client, STATUS_OUR_ERROR, error.text);
    } else if (!client->booking->ticket.granted) {
        struct evbuffer *body = evbuffer_new();
        pack_u32(body, client->booking->number);
        reply(client, MESSAGE_WAIT, body);
    }
}

static void kill_job(struct client *client, uint32_t number)
{
    struct booking *booking = ledger_find(client->server->ledger, number);
    struct error error;
    if (booking) {
        rankset_add(&client->awaited, number);
        booking_dismiss(booking, "ended by `rollcall kill`");
    } else {
        error_set(&error, "pool %s has no job %u", client->server->charter->address.name, number);
        refuse(client, 1, error.text);
    }
}

static void show_status(struct client *client, bool json)
{
    const struct charter *charter = client->server->charter;
    char *text =
        status_format(charter->address.name, &charter->members, client->server->ledger, json);
    struct evbuffer *body = evbuffer_new();
    pack_string(body, text);
    reply(client, MESSAGE_ANSWER, body);
    free(text);
}

static void on_client_received(void *owner)
{
    struct client *client = owner;
    struct server *server = client->server;
    for (enum message_kind kind;
         message_take(channel_input(client->channel), &kind, server->body);) {
        struct reader in = {.rest = span_of(server->body)};
        if (kind == MESSAGE_JOB && client->hatch >= 0) {
            take_job(client, &in);
        } else if (kind == MESSAGE_STATUS) {
            show_status(client, unpack_u32(&in));
        } else if (kind == MESSAGE_KILL) {
            while (in.rest.size)
                kill_job(client, unpack_u32(&in));
        } else if (kind == MESSAGE_KEEP) {
            server->charter->transient = false;
        } else if (kind == MESSAGE_STOP) {
            hold_until_exit(client);
            stop(server, "ended by `rollcall stop`");
        }
    }
}

static void on_client_closed(void *owner)
{
    struct client *client = owner;
    client->hung_up = true;
    if (client->booking)
        booking_leave(client->booking);
    on_client_progress(client);
}

static void send_offer(struct client *client)
{
    const struct members *members = &client->server->charter->members;
    struct evbuffer *body = evbuffer_new();
    for (const struct member *member = members->all; member < members->all + members->count;
         member++) {
        const struct offered_host host = {member->login, member->slots, member->local,
                                          member->size};
        if (member->state != MEMBER_LOST)
            offer_pack_host(&host, body);
    }
    reply(client, MESSAGE_OFFER, body);
}

static void welcome(struct server *server, int fd)
{
    static const struct channel_ops ops = {on_client_received, on_client_progress,
                                           on_client_closed};
    static const char version[VERSION_SIZE] = LINK_VERSION;
    struct client *client = xmalloc(sizeof *client);
    int hatch[2] = {-1, -1};
    *client = (struct client){
        .server = server, .fd = fd, .channel = channel_create(server->loop, fd, fd, &ops, client)};
    LIST_INSERT_HEAD(&server->clients, client, peers);
    server->client_count++;
    const bool greeted = address_trusts(fd, &client->pid) && hatch_make_sockets(hatch) == 0 &&
                         fd_send(fd, version, sizeof version, &hatch[1], 1) == 0;
    client->hatch = hatch[0];
    fd_close(&hatch[1]);
    if (greeted)
        send_offer(client);
    else
        client_destroy(client);
}

/* Those for whom there are too few descriptors wait in the listener's backlog. */
static void on_knock(void *owner)
{
    struct server *server = owner;
    const bool has_room = server->client_count < server->most_clients && fd_have_spare(3);
    const int fd =
        has_room ? accept4(server->charter->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)
                 : -1;
    if (fd >= 0) {
        welcome(server, fd);
    } else if (!has_room || errno != EAGAIN) {
        watch_stop(server->knocked);
        timer_start(server->step, ACCEPT_RETRY_MS);
    }
}

static void wind_down(struct server *server)
{
    watch_stop(server->knocked);
    address_release(&server->charter->address, &server->charter->listener);
    struct booking *booking = server->ledger ? ledger_first(server->ledger) : NULL;
    for (struct booking *next; booking; booking = next) {
        next = TAILQ_NEXT(booking, peers);
        booking_dismiss(booking, server->stop_cause);
    }
    for (struct client *client = LIST_FIRST(&server->clients), *next; client; client = next) {
        next = LIST_NEXT(client, peers);
        if (is_served(client))
            client_destroy(client);
    }
    if (!server->dismissed && !(server->ledger && ledger_first(server->ledger))) {
        server->dismissed = true;
        crew_dismiss(server->crew);
    }
    if (crew_is_gone(server->crew))
        event_base_loopexit(server->loop, NULL);
}

static void on_step(void *owner)
{
    struct server *server = owner;
    if (server->stop_cause)
        wind_down(server);
    else if (server->ledger)
        watch_start(server->knocked);
}

static void announce(struct server *server)
{
    struct charter *charter = server->charter;
    uint64_t slots = 0;
    for (size_t i = 0; i < charter->members.count; i++)
        slots += charter->members.all[i].slots;
    struct error line;
    error_set(&line, "pool %s is ready: %" PRIu64 " slot%s on %zu host%s", charter->address.name,
              slots, slots > 1 ? "s" : "", charter->members.count,
              charter->members.count > 1 ? "s" : "");
    if (charter->settings->verbose || (isatty(STDERR_FILENO) && !charter->transient))
        say(server, line.text);
    if (charter->starter < 0)
        return;
    dup2(STDOUT_FILENO, STDERR_FILENO);
    send(charter->starter, "", 1, MSG_NOSIGNAL);
}

static void on_ready(void *owner)
{
    static const struct ledger_ops ops = {on_granted, refuse, on_gone};
    struct server *server = owner;
    if (!server->ledger) {
        server->ledger = ledger_create(server->loop, server->charter->address.name, server->crew,
                                       &server->charter->members, &ops);
        announce(server);
    }
    ledger_advance(server->ledger);
    schedule_step(server);
}

static void on_failed(void *owner, const char *why)
{
    struct server *server = owner;
    if (!server->stop_cause) {
        say(server, why);
        server->status = STATUS_OUR_ERROR;
    }
    stop(server, "ended with its pool");
}

static void on_lost(void *owner, struct host_range hosts, const char *why)
{
    struct server *server = owner;
    say(server, why);
    ledger_lose(server->ledger, hosts, why);
}

static void on_job_frame(void *owner, const struct frame *frame)
{
    ledger_deliver(((struct server *)owner)->ledger, frame);
}

static void on_signal(void *owner)
{
    struct server *server = owner;
    const int number = signals_next(server->signals);
    int status;
    for (pid_t pid; number == SIGCHLD && (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        tree_reaped(crew_tree(server->crew), pid, status);
    if (number == SIGINT && server->dismissed)
        crew_dismiss(server->crew);
    if (number && number != SIGCHLD)
        stop(server, "ended with its pool");
}

static void on_starter_left(void *owner)
{
    struct server *server = owner;
    watch_stop(server->starter_left);
    fd_close(&server->charter->starter);
    if (!server->ledger || (server->charter->transient && !server->client_count))
        stop(server, "ended with its pool");
}

static void on_script_poll(void *owner)
{
    struct server *server = owner;
    if (kill(server->charter->script, 0) < 0 && errno == ESRCH)
        stop(server, "ended with its batch job");
    else
        timer_start(server->script_poll, SCRIPT_POLL_MS);
}

static int serve(struct server *server, struct error *error)
{
    static const struct crew_ops ops = {on_ready, on_failed,    on_lost,
                                        say,      on_job_frame, schedule_step};
    struct charter *charter = server->charter;
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGINT);
    sigaddset(&wanted, SIGTERM);
    signals_add_hangup(&wanted);
    signals_block();
    if (!(server->loop = loop_create(error)) ||
        (server->signals = signals_open(&wanted, error)) < 0)
        return -1;
    server->signalled = watch_create(server->loop, server->signals, EV_READ, on_signal, server);
    server->knocked = watch_create(server->loop, charter->listener, EV_READ, on_knock, server);
    server->starter_left =
        watch_create(server->loop, charter->starter, EV_READ, on_starter_left, server);
    server->script_poll = timer_new(server->loop, on_script_poll, server);
    server->step = timer_new(server->loop, on_step, server);
    for (size_t i = 0; i < charter->notes->count; i++)
        say(server, charter->notes->items[i]);
    server->crew = crew_create(server->loop, charter->settings, &charter->members, &ops, server);
    /* A client takes two descriptors, and two more for each tunnel while its job runs. */
    server->most_clients = tree_user_files(crew_tree(server->crew)).rlim_max / 8 + 1;
    watch_start(server->signalled);
    if (charter->starter >= 0)
        watch_start(server->starter_left);
    if (charter->script)
        timer_start(server->script_poll, SCRIPT_POLL_MS);
    event_base_dispatch(server->loop);
    return 0;
}

int server_run(struct charter *charter)
{
    struct error error;
    struct server server = {.charter = charter, .body = evbuffer_new()};
    if (serve(&server, &error) < 0) {
        say(&server, error.text);
        server.status = STATUS_OUR_ERROR;
    }
    ledger_destroy(server.ledger);
    for (struct client *client = LIST_FIRST(&server.clients), *next; client; client = next) {
        next = LIST_NEXT(client, peers);
        client_destroy(client);
    }
    crew_destroy(server.crew);
    watch_destroy(server.signalled);
    watch_destroy(server.knocked);
    watch_destroy(server.starter_left);
    watch_destroy(server.script_poll);
    watch_destroy(server.step);
    evbuffer_free(server.body);
    if (server.loop)
        event_base_free(server.loop);
    return server.status;
}
