#include "launcher/node/jobdir.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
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

enum {
    PLACES = 4
};

/* NULL if that place is not to be used. */
static char *path_in(size_t place, const struct jobdir_name *name)
{
    /* An enclosing job kills our keeper along with the rest, so its keeper must be able to clean
     * up for ours. TMPDIR comes last, because it may be on a network file system. */
    const char *const places[PLACES] = {getenv(JOBDIR_VARIABLE), "/dev/shm", "/tmp",
                                        getenv("TMPDIR")};
    const char *parent = places[place];
    const bool usable = parent && *parent == '/' && (place > 0 || jobdir_is_private(parent));
    return usable ? xasprintf("%s/%s", parent, name->text) : NULL;
}

int jobdir_choose_name(struct jobdir_name *name, struct error *error)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return FAIL_ERRNO(error, "cannot get random bytes to name the job's directory");
    *name = (struct jobdir_name){"rollcall.XXXXXX"};
    for (char *at = strchr(name->text, 'X'); *at; at++, random /= strlen(letters))
        *at = letters[random % strlen(letters)];
    return 0;
}

char *jobdir_create(const struct jobdir_name *name, struct error *error)
{
    for (size_t place = 0; place < PLACES; place++) {
        char *path = path_in(place, name);
        if (!path)
            continue;
        const mode_t mask = umask(S_IRWXG | S_IRWXO);
        const bool made = mkdir(path, S_IRWXU) == 0;
        umask(mask);
        if (made)
            return path;
        error_set_errno(error, "cannot make a job directory in /dev/shm, /tmp or TMPDIR");
        free(path);
    }
    return NULL;
}

char *jobdir_find(const struct jobdir_name *name)
{
    for (size_t place = 0; place < PLACES; place++) {
        char *path = path_in(place, name);
        struct stat status;
        if (path && lstat(path, &status) == 0 && status.st_uid == geteuid())
            return path;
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
