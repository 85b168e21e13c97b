#include "wireup/pmix/segment_offer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "util/fd.h"

/* The versions whose sources have been compared with segment_format.c. */
static const char oldest_version[] = "5.0.2";
static const char too_new_version[] = "6.2";

static bool can_map_at_address(void)
{
    void *const wanted = (void *)(uintptr_t)SEGMENT_ADDRESS;
    void *const got = mmap(wanted, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (got != MAP_FAILED)
        munmap(got, 1);
    return sizeof got == sizeof(uint64_t) && got == wanted;
}

/* A client of the segment takes itself for a rank of the first program, and finds the hosts of its
 * own job's ranks only. */
bool segment_suits_job(const struct exchange_job *job)
{
    struct rlimit file_size;
    return job->program_count == 1 && job->parent == NOBODY &&
           getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur == RLIM_INFINITY &&
           can_map_at_address();
}

/* Empty if it cannot be read. */
static struct span map_file(const char *path)
{
    AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    const void *data = fstat(fd, &status) == 0
                           ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                           : MAP_FAILED;
    return data == MAP_FAILED ? (struct span){"", 0} : (struct span){data, (size_t)status.st_size};
}

static void unmap_file(const struct span *file)
{
    if (file->size)
        munmap((void *)file->data, file->size);
}

static const char *find(struct span bytes, const char *text)
{
    return memmem(bytes.data, bytes.size, text, strlen(text));
}

static bool has_our_layout(const char *libpmix)
{
    static const char name[] = "OpenPMIx ";
    /* A debugging build adds this number to every object. */
    static const uint64_t object_mark = 0xdeafbeeddeafbeed;
    AUTO(unmap_file) const struct span file = map_file(libpmix);
    const char *title = find(file, name);
    if (!title || memmem(file.data, file.size, &object_mark, sizeof object_mark))
        return false;
    title += strlen(name);
    AUTO_FREE char *version = xstrndup(title, (size_t)(file.data + file.size - title));
    return strverscmp(version, oldest_version) >= 0 && strverscmp(version, too_new_version) < 0;
}

/* Fortran has the names in either case. */
static bool meets_other_jobs(struct span symbols)
{
    static const char *const calls[] = {"MPI_Comm_spawn", "MPI_Comm_accept", "MPI_Comm_connect",
                                        "MPI_Comm_join",  "PMIx_Spawn",      "PMIx_Connect",
                                        "PMIx_Group"};
    const char *const end = symbols.data + symbols.size;
    for (const char *name = symbols.data, *zero; (zero = memchr(name, '\0', (size_t)(end - name)));
         name = zero + 1) {
        for (size_t i = 0; i < COUNT_OF(calls); i++) {
            if (strcasestr(name, calls[i]))
                return true;
        }
    }
    return false;
}

/* A client of the segment ignores PMIX_GET_REFRESH_CACHE, and finds PMIX_NODEID only for a rank.
 * Open MPI depends on neither. */
static bool may_get_other_values(const struct linkage *linkage)
{
    if (!find(linkage->symbols, "PMIx_Get"))
        return false;
    AUTO(unmap_file) const struct span file = map_file(linkage->file);
    return !file.size || find(file, "pmix.get.refresh") || find(file, "pmix.nodeid");
}

bool segment_suits_program(const struct linkage *linkage)
{
    const char *libpmix = env_get(linkage->libraries, "libpmix.so.2");
    return libpmix && has_our_layout(libpmix) && !meets_other_jobs(linkage->symbols) &&
           !may_get_other_values(linkage);
}
