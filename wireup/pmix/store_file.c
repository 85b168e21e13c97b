#include "wireup/pmix/store_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"

bool store_file_replace(const char *path, struct span bytes)
{
    AUTO_FREE char *draft = xasprintf("%s.new", path);
    AUTO(fd_close) int fd = open(draft, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0 && fd_write_all(fd, bytes) == 0 && rename(draft, path) == 0)
        return true;
    unlink(draft);
    return false;
}

bool store_file_provide(struct memory_files *memory, const char *path, struct span bytes)
{
    if (store_file_replace(path, bytes))
        return true;
    const int fd = memfd_create("keys", MFD_CLOEXEC);
    if (fd < 0)
        return false;
    APPEND(memory->fds, memory->count, fd);
    AUTO_FREE char *target = xasprintf("/proc/%d/fd/%d", getpid(), fd);
    unlink(path);
    return fd_write_all(fd, bytes) == 0 && symlink(target, path) == 0;
}

void memory_files_clear(struct memory_files *memory)
{
    ARRAY_FOREACH (int, fd, memory->fds, memory->count)
        fd_close(fd);
    free(memory->fds);
    *memory = (struct memory_files){0};
}
