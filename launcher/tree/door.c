#include "launcher/tree/door.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

#include "util/fd.h"

enum {
    MOST_VISITORS = 512,
    VISIT_MS = 10 * 1000,
    /* Taken in one turn of the loop, so that those before them get to speak. */
    BATCH = 16,
    /* When descriptors have run out. */
    REST_MS = 50,
    BACKLOG = 65535,
};

struct visitor {
    TAILQ_ENTRY(visitor) queue;
    struct door *door;
    int fd;
    struct watch *readable;
    struct watch *expiry;
    struct handshake handshake;
};

struct door {
    struct event_base *loop;
    const struct secret *secret;
    uint32_t callee;
    door_fn *admitted;
    void *owner;
    struct contact contact;
    int fd;
    struct watch *knocked;
    struct watch *rested;
    TAILQ_HEAD(, visitor) visitors; /* oldest first */
    size_t room;
};

static void see_out(void *owner)
{
    struct visitor *visitor = owner;
    TAILQ_REMOVE(&visitor->door->visitors, visitor, queue);
    visitor->door->room++;
    watch_destroy(visitor->readable);
    watch_destroy(visitor->expiry);
    fd_close(&visitor->fd);
    free(visitor);
}

static void admit(struct visitor *visitor)
{
    const struct door *door = visitor->door;
    const struct transcript said = visitor->handshake.said;
    const int fd = visitor->fd;
    visitor->fd = -1;
    see_out(visitor);
    door->admitted(door->owner, said.name, fd);
}

static void on_readable(void *owner)
{
    struct visitor *visitor = owner;
    struct handshake *handshake = &visitor->handshake;
    char bytes[HANDSHAKE_MOST_BYTES];
    const ssize_t got = read(visitor->fd, bytes, handshake_wanted(handshake));
    if (got < 0 && errno == EAGAIN)
        return;
    const enum handshake_result result =
        got > 0 ? handshake_hear(handshake, (struct span){bytes, (size_t)got}) : HANDSHAKE_FAILED;
    if (result == HANDSHAKE_FAILED) {
        see_out(visitor);
    } else if (handshake->step == HANDSHAKE_DONE) {
        admit(visitor);
    } else if (result == HANDSHAKE_PROVEN) {
        const struct span challenge = handshake_speak(handshake);
        if (send(visitor->fd, challenge.data, challenge.size, MSG_NOSIGNAL) <= 0)
            see_out(visitor);
    }
}

/* The oldest that has proven nothing, or else the oldest. A daemon that is hit calls again. */
static struct visitor *least_welcome(const struct door *door)
{
    struct visitor *visitor = TAILQ_FIRST(&door->visitors);
    while (visitor && visitor->handshake.step != HANDSHAKE_HELLO)
        visitor = TAILQ_NEXT(visitor, queue);
    return visitor ? visitor : TAILQ_FIRST(&door->visitors);
}

static void receive(struct door *door, int fd)
{
    char address[INET6_ADDRSTRLEN];
    const uint16_t port = socket_own_address(fd, address);
    if (!contact_has(&door->contact, address)) {
        close(fd);
        return;
    }
    if (!door->room)
        see_out(least_welcome(door));
    struct visitor *visitor = xmalloc(sizeof *visitor);
    *visitor = (struct visitor){
        .door = door,
        .fd = fd,
        .readable = watch_create(door->loop, fd, EV_READ, on_readable, visitor),
        .expiry = timer_new(door->loop, see_out, visitor),
    };
    handshake_init(&visitor->handshake, door->secret, door->callee, address, port, NULL);
    TAILQ_INSERT_TAIL(&door->visitors, visitor, queue);
    door->room--;
    watch_start(visitor->readable);
    timer_start(visitor->expiry, VISIT_MS);
}

static void on_knock(void *owner)
{
    struct door *door = owner;
    for (int i = 0; i < BATCH; i++) {
        const int fd = accept4(door->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
            watch_stop(door->knocked);
            timer_start(door->rested, REST_MS);
        }
        if (fd < 0)
            return;
        receive(door, fd);
    }
}

static void on_rested(void *owner)
{
    watch_start(((struct door *)owner)->knocked);
}

/* On both families, where the kernel has both. Accepted sockets inherit TCP_NODELAY. */
static int listen_on(uint16_t port)
{
    static const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    union socket_address any;
    int fd = socket(AF_INET6, type, 0);
    socket_address_parse(&any, fd < 0 ? "0.0.0.0" : "::", port);
    if (fd < 0)
        fd = socket(AF_INET, type, 0);
    else
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (bind(fd, &any.any, sizeof any) < 0 || listen(fd, BACKLOG) < 0)
        fd_close(&fd);
    return fd;
}

static int listen_within(uint32_t range, struct error *error)
{
    const uint32_t first = range >> 16;
    const uint32_t last = range & UINT16_MAX;
    for (uint32_t port = first; port <= last; port++) {
        const int fd = listen_on((uint16_t)port);
        if (fd >= 0)
            return fd;
    }
    if (range)
        return FAIL_ERRNO(error, "--port-range: cannot listen on any of %u-%u", first, last);
    return FAIL_ERRNO(error, "cannot listen for daemons");
}

size_t door_ration(size_t wanted)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return MAX(MIN(wanted, files.rlim_cur / 4), 1);
}

struct door *door_create(struct event_base *loop, const struct settings *settings,
                         const struct secret *secret, uint32_t callee, door_fn *admitted,
                         void *owner, struct error *error)
{
    struct door *door = xmalloc(sizeof *door);
    *door = (struct door){
        .loop = loop,
        .secret = secret,
        .callee = callee,
        .admitted = admitted,
        .owner = owner,
        .fd = -1,
        .room = door_ration(MOST_VISITORS),
    };
    TAILQ_INIT(&door->visitors);
    if (contact_find_addresses(&door->contact, settings->interfaces, error) < 0 ||
        (door->fd = listen_within(settings->port_range, error)) < 0) {
        door_destroy(door);
        return NULL;
    }
    door->contact.port = socket_own_address(door->fd, (char[INET6_ADDRSTRLEN]){0});
    door->knocked = watch_create(loop, door->fd, EV_READ, on_knock, door);
    door->rested = timer_new(loop, on_rested, door);
    watch_start(door->knocked);
    return door;
}

void door_destroy(struct door *door)
{
    if (!door)
        return;
    for (struct visitor *visitor = TAILQ_FIRST(&door->visitors), *next; visitor; visitor = next) {
        next = TAILQ_NEXT(visitor, queue);
        see_out(visitor);
    }
    watch_destroy(door->knocked);
    watch_destroy(door->rested);
    fd_close(&door->fd);
    contact_clear(&door->contact);
    free(door);
}

const struct contact *door_contact(const struct door *door)
{
    return &door->contact;
}
