#include "launcher/pool/session.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/tree/frame.h"
#include "util/channel.h"
#include "util/fd.h"

enum {
    WARN_AFTER_MS = 30 * 1000
};

static bool await(const struct session *session, int patience_ms)
{
    return poll(&(struct pollfd){.fd = session->fd, .events = POLLIN}, 1, patience_ms) != 0;
}

static bool receive(struct session *session, int patience_ms, enum message_kind *kind,
                    struct reader *body)
{
    while (!message_take(session->input, kind, session->body)) {
        if ((patience_ms >= 0 && !await(session, patience_ms)) ||
            buffer_read(session->input, session->fd, 16000) <= 0)
            return false;
    }
    *body = (struct reader){.rest = span_of(session->body)};
    return true;
}

static void drop(struct session *session)
{
    fd_close(&session->fd);
    fd_close(&session->hatch);
    offer_clear(&session->offer);
    evbuffer_free(session->input);
    evbuffer_free(session->body);
    session->input = NULL;
}

static int hear_offer(struct session *session, struct error *error)
{
    const char *name = session->address.name;
    pid_t pid;
    if (!address_trusts(session->fd, &pid))
        return FAIL(error, "%s is another user's", session->address.socket.sun_path);
    if (!await(session, WARN_AFTER_MS))
        fprintf(stderr, "%s: still waiting after %d s: pool %s has not answered\n",
                program_invocation_short_name, WARN_AFTER_MS / 1000, name);
    char version[VERSION_SIZE + 1] = "";
    /* A pool that has failed to start, or is stopping, hangs up. */
    if (fd_receive(session->fd, version, VERSION_SIZE, &session->hatch, 1) < VERSION_SIZE)
        return ADDRESS_VACANT;
    if (strcmp(version, LINK_VERSION) != 0)
        return FAIL(error, "pool %s is rollcall %s, and this is %s; SIGTERM to process %d stops it",
                    name, version, LINK_VERSION, pid);
    enum message_kind kind;
    struct reader body;
    if (!receive(session, -1, &kind, &body))
        return ADDRESS_VACANT;
    session->offer.name = name;
    offer_unpack(&session->offer, &body);
    return 0;
}

int session_open(struct session *session, const struct address *address, struct error *error)
{
    *session =
        (struct session){.address = *address, .fd = address_connect(address, error), .hatch = -1};
    if (session->fd < 0)
        return session->fd;
    session->input = evbuffer_new();
    session->body = evbuffer_new();
    const int result = hear_offer(session, error);
    if (result < 0)
        drop(session);
    return result;
}

void session_send(struct session *session, enum message_kind kind, struct evbuffer *body)
{
    struct evbuffer *out = evbuffer_new();
    message_pack(kind, body, out);
    struct span rest = span_of(out);
    for (ssize_t sent;
         rest.size && (sent = send(session->fd, rest.data, rest.size, MSG_NOSIGNAL)) > 0;)
        rest = (struct span){rest.data + sent, rest.size - (size_t)sent};
    evbuffer_free(out);
}

enum message_kind session_receive(struct session *session, struct reader *body)
{
    enum message_kind kind;
    if (receive(session, -1, &kind, body))
        return kind;
    struct error error;
    error_set(&error, "pool %s has ended", session->address.name);
    evbuffer_drain(session->body, evbuffer_get_length(session->body));
    pack_u32(session->body, STATUS_OUR_ERROR);
    pack_string(session->body, error.text);
    *body = (struct reader){.rest = span_of(session->body)};
    return MESSAGE_REFUSAL;
}

int session_complain(const char *program, struct reader *refusal)
{
    const int status = (int)unpack_u32(refusal);
    fprintf(stderr, "%s: %s\n", program, unpack_string(refusal));
    return status;
}

int session_close(struct session *session, const char *program, int patience_ms)
{
    if (!session_is_open(session))
        return 0;
    shutdown(session->fd, SHUT_WR);
    int status = 0;
    enum message_kind kind;
    for (struct reader body; receive(session, patience_ms, &kind, &body);) {
        if (kind == MESSAGE_REFUSAL)
            status = session_complain(program, &body);
    }
    drop(session);
    return status;
}
