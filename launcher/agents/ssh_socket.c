#include "launcher/agents/ssh_socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/fd.h"
#include "util/syscalls.h"

enum {
    INTERVAL_MS = 4,
    /* A login that takes more of those is slow for another reason, and is looked at ever less. */
    QUICK_LOOKS = 250,
    /* ssh closes all but its standard descriptors, and opens few before it connects. */
    LAST_FD = STDERR_FILENO + 3,
};

struct ssh_socket {
    pid_t pid;
    unsigned looks;
    struct watch *timer;
};

/* A security module may log each refusal. */
static bool is_refused;

/* The second option sends an acknowledgement that is due, and lasts only for a moment. */
static void set_options(pid_t pid, int fd)
{
    AUTO(fd_close) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO(fd_close) int copy = pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
    is_refused |= copy < 0 && (errno == EPERM || errno == ENOSYS);
    if (copy >= 0 && setsockopt(copy, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0)
        setsockopt(copy, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
}

/* We take no copy of a file that ssh has open, which may be a key. */
static bool is_socket(pid_t pid, int fd)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", pid, fd);
    struct stat status;
    return stat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

static void on_timer(void *owner)
{
    struct ssh_socket *socket = owner;
    for (int fd = STDERR_FILENO + 1; !is_refused && fd <= LAST_FD; fd++) {
        if (is_socket(socket->pid, fd))
            set_options(socket->pid, fd);
    }
    socket->looks++;
    if (!is_refused)
        timer_start(socket->timer, socket->looks < QUICK_LOOKS ? INTERVAL_MS : socket->looks);
}

struct ssh_socket *ssh_socket_tune(struct event_base *loop, pid_t ssh)
{
    struct ssh_socket *socket = xmalloc(sizeof *socket);
    *socket = (struct ssh_socket){.pid = ssh, .timer = timer_new(loop, on_timer, socket)};
    timer_start(socket->timer, INTERVAL_MS);
    return socket;
}

void ssh_socket_destroy(struct ssh_socket **socket)
{
    if (!*socket)
        return;
    watch_destroy((*socket)->timer);
    free(*socket);
    *socket = NULL;
}
