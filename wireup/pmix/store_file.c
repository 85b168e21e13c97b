#include "wireup/pmix/store_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"

bool store_file_write(int fd, struct span bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        const ssize_t more = pwrite(fd, bytes.data + done, bytes.size - done, (off_t)done);
        if (more < 0)
            return false;
        done += (size_t)more;
    }
    return true;
}

bool store_file_replace(const char *path, struct span bytes)
{
    AUTO_FREE char *draft = xasprintf("%s.new", path);
    AUTO(fd_close) int fd = open(draft, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0 && store_file_write(fd, bytes) && rename(draft, path) == 0)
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
    return store_file_write(fd, bytes) && symlink(target, path) == 0;
}

void memory_files_clear(struct memory_files *memory)
{
    ARRAY_FOREACH (int, fd, memory->fds, memory->count)
        fd_close(fd);
    free(memory->fds);
    *memory = (struct memory_files){0};
}
