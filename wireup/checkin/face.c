/* The check-in socket. */
#include "wireup/face.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "util/channel.h"
#include "wireup/checkin/protocol.h"
#include "wireup/checkin/server.h"
#include "wireup/listener.h"

struct connection {
    struct channel *channel;
    struct checkin_client *client;
    bool closing;
    LIST_ENTRY(connection) entry;
};

struct checkin {
    struct exchange *exchange;
    struct checkin_server *server;
    struct listener *listener;
    LIST_HEAD(, connection) connections;
};

static void connection_destroy(struct connection *connection)
{
    LIST_REMOVE(connection, entry);
    checkin_client_destroy(connection->client);
    channel_destroy(connection->channel);
    free(connection);
}

static void on_received(void *owner)
{
    struct connection *connection = owner;
    checkin_client_feed(connection->client, channel_input(connection->channel));
}

static void on_flushed(void *owner)
{
    struct connection *connection = owner;
    if (connection->closing)
        connection_destroy(connection);
}

static void on_closed(void *owner)
{
    struct connection *connection = owner;
    /* A rank may shut down its side once it has spoken, and still read the table. */
    if (checkin_client_is_waiting(connection->client) || channel_backlog(connection->channel))
        connection->closing = true;
    else
        connection_destroy(connection);
}

static struct evbuffer *output_of(void *owner, bool last)
{
    struct connection *connection = owner;
    connection->closing |= last;
    return channel_output(connection->channel);
}

static void on_accepted(void *owner, int fd)
{
    static const struct channel_ops ops = {on_received, on_flushed, on_closed};
    struct checkin *face = owner;
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->channel = channel_create(face->exchange->loop, fd, fd, &ops, connection);
    connection->client = checkin_client_create(face->server, connection);
    LIST_INSERT_HEAD(&face->connections, connection, entry);
}

static void destroy(void *state)
{
    struct checkin *face = state;
    for (struct connection *each = LIST_FIRST(&face->connections), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        connection_destroy(each);
    }
    listener_destroy(face->listener);
    checkin_server_destroy(face->server);
    free(face);
}

static void *create(struct exchange *exchange, struct env *env, struct error *error)
{
    struct checkin *face = xmalloc(sizeof *face);
    *face = (struct checkin){
        .exchange = exchange,
        .server = checkin_server_create(exchange, output_of),
        .listener = listener_create(exchange, on_accepted, face, error),
    };
    if (!face->listener) {
        destroy(face);
        return NULL;
    }
    env_set(env, CHECKIN_PORT_VARIABLE, "%u", listener_port(face->listener));
    return face;
}

const struct face checkin_face = {.create = create, .destroy = destroy};
