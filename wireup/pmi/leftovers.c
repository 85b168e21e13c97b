#include "wireup/pmi/leftovers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void leftovers_expect(const struct exchange *exchange)
{
    /* MPICH 5 uses the 32-bit FNV-1a hash of the job's name. */
    uint32_t hash = 2166136261U;
    for (const char *letter = exchange->job->name; *letter; letter++)
        hash = (hash ^ (unsigned char)*letter) * 16777619U;
    static const char *const kinds[] = {"shm", "vci"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char *path = xasprintf("/dev/shm/mpich_%s_%x_%u", kinds[i], hash, exchange->job->node);
        exchange->ops->remove_later(exchange->owner, path);
        free(path);
    }
}

static void notice_path(const struct exchange *exchange, const char *path)
{
    static const char *const stems[] = {"/dev/shm/mpich_shar_tmp", "/dev/shm/Intel_MPI_"};
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        if (starts_with(path, stems[i]) && !strchr(path + strlen(stems[i]), '/'))
            exchange->ops->remove_later(exchange->owner, path);
    }
}

void leftovers_notice(const struct exchange *exchange, const char *value)
{
    notice_path(exchange, value);
    /* Most builds put it in hexadecimal. */
    if (strncasecmp(value, "2F", 2) != 0)
        return;
    char path[64] = "";
    for (size_t i = 0; i + 1 < sizeof path && isxdigit((unsigned char)value[0]) && value[1]; i++) {
        path[i] = (char)strtol((char[]){value[0], value[1], '\0'}, NULL, 16);
        value += 2;
    }
    notice_path(exchange, path);
}
