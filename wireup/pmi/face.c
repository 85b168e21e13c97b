/* PMI's two transports: a socket that the rank inherits, or a port that it connects to. */
#include "wireup/face.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "util/channel.h"
#include "util/fd.h"
#include "util/process.h"
#include "wireup/listener.h"
#include "wireup/pmi/server.h"

struct connection {
    struct channel *channel;
    struct pmi_client *client;
    LIST_ENTRY(connection) entry;
};

struct pmi_face {
    struct exchange *exchange;
    struct pmi_server *server;
    struct listener *listener;
    LIST_HEAD(, connection) connections;
};

static void on_received(void *owner)
{
    struct connection *connection = owner;
    pmi_client_feed(connection->client, channel_input(connection->channel));
}

static void connection_destroy(void *owner)
{
    struct connection *connection = owner;
    LIST_REMOVE(connection, entry);
    pmi_client_destroy(connection->client);
    channel_destroy(connection->channel);
    free(connection);
}

static struct evbuffer *output_of(void *owner)
{
    return channel_output(((struct connection *)owner)->channel);
}

static void serve(struct pmi_face *face, int fd, int rank)
{
    static const struct channel_ops ops = {.received = on_received, .closed = connection_destroy};
    struct connection *connection = xmalloc(sizeof *connection);
    connection->channel = channel_create(face->exchange->loop, fd, fd, &ops, connection);
    connection->client = pmi_client_create(face->server, rank, connection);
    LIST_INSERT_HEAD(&face->connections, connection, entry);
}

static void *create(struct exchange *exchange, struct env *env, struct error *error)
{
    (void)error;
    struct pmi_face *face = xmalloc(sizeof *face);
    *face =
        (struct pmi_face){.exchange = exchange, .server = pmi_server_create(exchange, output_of)};
    /* MPICH 5 aborts if it sees PMIx offered as well and is left to choose. */
    env_default(env, "MPIR_CVAR_PMI_VERSION", "1");
    /* MPICH then looks for its parent's port, which a tool's job has none of. */
    if (exchange->job->parent != NOBODY)
        env_set(env, "PMI_SPAWNED", "1");
    return face;
}

static void destroy(void *state)
{
    struct pmi_face *face = state;
    for (struct connection *each = LIST_FIRST(&face->connections), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        connection_destroy(each);
    }
    listener_destroy(face->listener);
    pmi_server_destroy(face->server);
    free(face);
}

static void settle(void *state, uint32_t rank)
{
    struct pmi_face *face = state;
    for (struct connection *each = LIST_FIRST(&face->connections), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        if (pmi_client_rank(each->client) == (int)rank)
            channel_poll(each->channel);
    }
    pmi_server_note_exit(face->server, rank);
}

static void mourn(void *state, uint32_t process)
{
    pmi_server_mourn(((struct pmi_face *)state)->server, process);
}

static int give_descriptor(void *state, uint32_t rank, struct env *env, int *fd,
                           struct error *error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return FAIL_ERRNO(error, "cannot make a PMI socket");
    fd_set_nonblocking(pair[0]);
    serve(state, pair[0], (int)rank);
    *fd = pair[1];
    env_set(env, "PMI_FD", "%d", PROCESS_EXTRA_FD);
    return 0;
}

const struct face pmi_descriptor_face = {
    .create = create,
    .destroy = destroy,
    .prepare_rank = give_descriptor,
    .settle = settle,
    .mourn = mourn,
};

static void on_accepted(void *face, int fd)
{
    serve(face, fd, -1);
}

static void *create_with_port(struct exchange *exchange, struct env *env, struct error *error)
{
    struct pmi_face *face = create(exchange, env, error);
    face->listener = listener_create(exchange, on_accepted, face, error);
    if (!face->listener) {
        destroy(face);
        return NULL;
    }
    env_set(env, "PMI_PORT", "127.0.0.1:%u", listener_port(face->listener));
    return face;
}

static int give_id(void *state, uint32_t rank, struct env *env, int *fd, struct error *error)
{
    (void)state, (void)fd, (void)error;
    env_set(env, "PMI_ID", "%u", rank);
    return 0;
}

const struct face pmi_port_face = {
    .create = create_with_port,
    .destroy = destroy,
    .prepare_rank = give_id,
    .settle = settle,
    .mourn = mourn,
};
