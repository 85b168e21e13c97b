#include "launcher/node/jobdir.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/words.h"

/* The name of a symbolic link whose target is to be removed along with it. */
static const char adopted[] = "rollcall-adopted.";

bool jobdir_is_private(const char *directory)
{
    struct stat status;
    return directory && lstat(directory, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

char *jobdir_create(struct error *error)
{
    /* An enclosing job kills our keeper along with the rest, so its keeper must be able to clean
     * up for ours. TMPDIR comes last, because it may be on a network file system. */
    const char *outer = getenv(JOBDIR_VARIABLE);
    const char *const places[] = {jobdir_is_private(outer) ? outer : NULL, "/dev/shm", "/tmp",
                                  getenv("TMPDIR")};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!places[i] || *places[i] != '/')
            continue;
        char *path = xasprintf("%s/rollcall.XXXXXX", places[i]);
        const mode_t mask = umask(S_IRWXG | S_IRWXO);
        const bool made = mkdtemp(path);
        umask(mask);
        if (made)
            return path;
        error_set_errno(error, "cannot make a job directory in /dev/shm, /tmp or TMPDIR");
        free(path);
    }
    return NULL;
}

void jobdir_adopt(const char *directory, const char *file)
{
    char *link = xasprintf("%s/%s%s", directory, adopted, basename(file));
    (void)!symlink(file, link);
    free(link);
}

/* Follows no link, and stays on the job's file system. */
static void remove_entry(int parent, const char *name, dev_t device)
{
    struct stat status;
    char target[PATH_MAX] = "";
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (starts_with(name, adopted) && readlinkat(parent, name, target, sizeof target - 1) > 0)
        unlink(target);
    if (S_ISDIR(status.st_mode) && status.st_dev == device) {
        /* A rank may have left it read-only. */
        (void)!fchmodat(parent, name, S_IRWXU, 0);
        DIR *entries =
            fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        for (const struct dirent *entry; entries && (entry = readdir(entries));) {
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_entry(dirfd(entries), entry->d_name, device);
        }
        if (entries)
            closedir(entries);
    }
    unlinkat(parent, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}

void jobdir_remove(const char *directory)
{
    struct stat status;
    if (rmdir(directory) < 0 && lstat(directory, &status) == 0 && status.st_uid == geteuid())
        remove_entry(AT_FDCWD, directory, status.st_dev);
}
