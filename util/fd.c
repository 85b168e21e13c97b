#include "util/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/alloc.h"

void fd_close(int *fd)
{
    const int cause = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}

void fd_set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

bool fd_same_file(int one, int other)
{
    struct stat first;
    struct stat second;
    return one == other || (fstat(one, &first) == 0 && fstat(other, &second) == 0 &&
                            first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

void fd_close_range(unsigned first, unsigned last)
{
    if (first > last)
        return;
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, last, 0) == 0)
        return;
#endif
    /* Before Linux 5.9. Ours are close-on-exec anyway; other code's are low numbers. */
    for (unsigned fd = first; fd <= last && fd < 4096; fd++)
        close((int)fd);
}

void fd_fill_standard(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
}

struct rlimit fd_raise_limit(void)
{
    struct rlimit before = {RLIM_INFINITY, RLIM_INFINITY};
    if (getrlimit(RLIMIT_NOFILE, &before) == 0 && before.rlim_cur < before.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){before.rlim_max, before.rlim_max});
    return before;
}

void fd_grow_table(unsigned count)
{
    int high = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, count);
    fd_close(&high);
}

bool fd_have_spare(unsigned count)
{
    int *fds = xcalloc(count, sizeof *fds);
    unsigned opened = 0;
    while (opened < count && (fds[opened] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0)
        opened++;
    const bool enough = opened == count;
    while (opened > 0)
        fd_close(&fds[--opened]);
    free(fds);
    return enough;
}
