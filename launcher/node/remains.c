#include "launcher/node/remains.h"

#include <glob.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/node/jobdir.h"

/* Ranks can see the name, so it gives nothing of the secret away. */
static char *mark_in(const struct secret *secret, const char *directory)
{
    static const char purpose[] = "directory";
    uint64_t digest[HMAC_SIZE / sizeof(uint64_t)];
    secret->hmac->sign((struct span){secret->text, SECRET_LENGTH},
                       (struct span){purpose, sizeof purpose}, (uint8_t *)digest);
    return xasprintf("%s/launch.%016" PRIx64, directory, digest[0]);
}

void remains_mark(const struct secret *secret, const char *directory)
{
    char *mark = mark_in(secret, directory);
    mknod(mark, S_IFREG | S_IRUSR, 0);
    free(mark);
}

void remains_remove(const struct secret *secret)
{
    char *pattern = mark_in(secret, "{/dev/shm,/tmp}/rollcall.*");
    glob_t marks = {0};
    glob(pattern, GLOB_BRACE, NULL, &marks);
    for (size_t i = 0; i < marks.gl_pathc; i++) {
        const char *directory = dirname(marks.gl_pathv[i]);
        struct stat status;
        if (lstat(directory, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid())
            jobdir_remove(directory);
    }
    globfree(&marks);
    free(pattern);
}
