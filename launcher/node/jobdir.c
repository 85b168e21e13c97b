#include "launcher/node/jobdir.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/words.h"

/* The name of a symbolic link whose target is to be removed along with it. */
static const char adopted[] = "rollcall-adopted.";

static bool is_private(const char *directory)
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
    const char *const places[] = {is_private(outer) ? outer : NULL, "/dev/shm", "/tmp",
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

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    char target[PATH_MAX] = "";
    if (type == FTW_SL && starts_with(path + place->base, adopted) &&
        readlink(path, target, sizeof target - 1) > 0)
        unlink(target);
    remove(path);
    return 0;
}

void jobdir_remove(const char *directory)
{
    enum {
        OPEN_LEVELS = 8
    };
    if (rmdir(directory) < 0)
        nftw(directory, remove_entry, OPEN_LEVELS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
