#include "launcher/files/needed.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/files/loader.h"
#include "util/fd.h"

enum {
    MOST_ENTRIES = 1 << 16,
    LONGEST_STRINGS = 1 << 30,
};

struct elf_file {
    int fd;
    ElfW(Ehdr) header;
    ElfW(Dyn) * entries; /* of the dynamic section */
    size_t entry_count;
    off_t dynamic; /* these three are offsets in the file; -1 for a table that it lacks */
    off_t strings;
    off_t versions; /* the list of the symbol versions that it needs, by library */
    size_t strings_size;
    needed_filter *filter;
    const void *argument;
};

static bool read_at(const struct elf_file *elf, void *to, size_t size, off_t offset)
{
    return pread(elf->fd, to, size, offset) == (ssize_t)size;
}

/* `segments` has the file's own number of them. */
static off_t offset_of_address(const struct elf_file *elf, const ElfW(Phdr) * segments,
                               ElfW(Addr) address)
{
    ARRAY_FOREACH (const ElfW(Phdr), segment, segments, elf->header.e_phnum) {
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return (off_t)(segment->p_offset + address - segment->p_vaddr);
    }
    return -1;
}

static void read_dynamic(struct elf_file *elf, const ElfW(Phdr) * segment)
{
    const size_t room = MIN(segment->p_filesz / sizeof *elf->entries, MOST_ENTRIES);
    elf->dynamic = (off_t)segment->p_offset;
    elf->entries = xcalloc(room, sizeof *elf->entries);
    if (!read_at(elf, elf->entries, room * sizeof *elf->entries, elf->dynamic))
        return;
    while (elf->entry_count < room && elf->entries[elf->entry_count].d_tag != DT_NULL)
        elf->entry_count++;
}

static void find_tables(struct elf_file *elf)
{
    const size_t count = elf->header.e_phnum;
    AUTO_FREE ElfW(Phdr) *segments = xcalloc(count, sizeof *segments);
    if (!read_at(elf, segments, count * sizeof *segments, (off_t)elf->header.e_phoff))
        return;
    for (size_t i = 0; i < count && !elf->entries; i++) {
        if (segments[i].p_type == PT_DYNAMIC)
            read_dynamic(elf, &segments[i]);
    }
    ARRAY_FOREACH (const ElfW(Dyn), entry, elf->entries, elf->entry_count) {
        if (entry->d_tag == DT_STRTAB)
            elf->strings = offset_of_address(elf, segments, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_VERNEED)
            elf->versions = offset_of_address(elf, segments, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_STRSZ)
            elf->strings_size = entry->d_un.d_val;
    }
}

/* A file that is not ELF for our processor has no tables. */
static struct elf_file elf_open(const char *file, int flags)
{
    struct elf_file elf = {
        .fd = open(file, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), .strings = -1, .versions = -1};
    if (read_at(&elf, &elf.header, sizeof elf.header, 0) &&
        memcmp(elf.header.e_ident, ELFMAG, SELFMAG) == 0 && !elf_is_foreign(&elf.header))
        find_tables(&elf);
    return elf;
}

static void elf_close(struct elf_file *elf)
{
    fd_close(&elf->fd);
    free(elf->entries);
}

static bool read_name(const struct elf_file *elf, size_t place, char name[PATH_MAX])
{
    const ssize_t got = pread(elf->fd, name, PATH_MAX - 1, (off_t)((size_t)elf->strings + place));
    name[MAX(got, 0)] = '\0';
    return got > 0;
}

struct words needed_libraries(const char *file)
{
    AUTO(elf_close) struct elf_file elf = elf_open(file, O_RDONLY);
    struct words names = {0};
    char name[PATH_MAX];
    ARRAY_FOREACH (const ElfW(Dyn), entry, elf.entries, elf.entry_count) {
        if (elf.strings >= 0 && entry->d_tag == DT_NEEDED &&
            read_name(&elf, entry->d_un.d_val, name))
            words_add(&names, name);
    }
    return names;
}

struct blob *needed_symbols(const char *file)
{
    AUTO(elf_close) struct elf_file elf = elf_open(file, O_RDONLY);
    struct blob *names = blob_create(MIN(elf.strings_size, LONGEST_STRINGS));
    if (!read_at(&elf, names->data, names->size, elf.strings))
        names->size = 0;
    return names;
}

/* How much to drop from the start of the name at this place in the string table. */
static size_t directory_length(const struct elf_file *elf, size_t place)
{
    char path[PATH_MAX];
    const char *slash = read_name(elf, place, path) ? strrchr(path, '/') : NULL;
    return slash && elf->filter(elf->argument, path) ? (size_t)(slash + 1 - path) : 0;
}

static int edit_dynamic(const struct elf_file *elf)
{
    for (size_t i = 0; i < elf->entry_count; i++) {
        ElfW(Dyn) entry = elf->entries[i];
        const off_t at = elf->dynamic + (off_t)(i * sizeof entry);
        const size_t length =
            entry.d_tag == DT_NEEDED ? directory_length(elf, entry.d_un.d_val) : 0;
        entry.d_un.d_val += length;
        if (length && pwrite(elf->fd, &entry, sizeof entry, at) < 0)
            return -1;
    }
    return 0;
}

/* The loader aborts if this list names a library otherwise than the dynamic section does. */
static int edit_versions(const struct elf_file *elf)
{
    ElfW(Verneed) need;
    for (off_t at = elf->versions; read_at(elf, &need, sizeof need, at); at += need.vn_next) {
        const size_t length = directory_length(elf, need.vn_file);
        need.vn_file += length;
        if (length && pwrite(elf->fd, &need, sizeof need, at) < 0)
            return -1;
        if (!need.vn_next)
            break;
    }
    return 0;
}

int needed_drop_directories(const char *file, needed_filter *filter, const void *argument)
{
    struct stat status;
    if (stat(file, &status) < 0 || chmod(file, S_IRUSR | S_IWUSR) < 0)
        return -1;
    AUTO(elf_close) struct elf_file elf = elf_open(file, O_RDWR);
    const int fd = elf.fd;
    elf.filter = filter;
    elf.argument = argument;
    if (fd < 0 || (elf.strings >= 0 && (edit_dynamic(&elf) < 0 || edit_versions(&elf) < 0)) ||
        futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim}) < 0)
        return -1;
    return fchmod(fd, status.st_mode & ACCESSPERMS);
}
