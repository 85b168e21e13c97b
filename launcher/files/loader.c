#include "launcher/files/loader.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/channel.h"
#include "util/codec.h"
#include "util/fd.h"
#include "util/process.h"

/* The linker puts this symbol at the running executable's own header. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

bool elf_is_foreign(const ElfW(Ehdr) * header)
{
    return header->e_machine != own_header.e_machine ||
           header->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS];
}

struct elf_header elf_read_header(const char *path)
{
    struct elf_header result = {0};
    AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ElfW(Ehdr) header;
    if (fd < 0 || read(fd, &header, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return result;
    result.is_foreign = elf_is_foreign(&header);
    for (size_t i = 0; !result.is_foreign && i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        if (pread(fd, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) ==
                sizeof segment &&
            segment.p_type == PT_INTERP)
            (void)!pread(fd, result.loader, MIN(segment.p_filesz, sizeof result.loader - 1),
                         (off_t)segment.p_offset);
    }
    return result;
}

static void add_found(struct library_list *list, const char *directory, const char *path)
{
    AUTO_FREE char *whole = xasprintf("%s/%s", *path == '/' ? "" : directory, path);
    /* The kernel's vDSO is listed too. */
    if (access(whole, F_OK) < 0)
        return;
    char *name = strrchr(whole, '/');
    *name++ = '\0';
    AUTO_FREE char *real = realpath(whole, NULL);
    if (!real)
        return;
    AUTO_FREE char *file = xasprintf("%s/%s", real, name);
    const char *earlier = env_get(&list->found, name);
    if (!earlier)
        env_set(&list->found, name, "%s", file);
    else if (strcmp(earlier, file) != 0)
        words_add(&list->hidden, file);
}

/* A line is "\tNAME => PATH (ADDRESS)", "\tNAME => not found", a message, or if the name is also
 * the path, "\tPATH (ADDRESS)". */
static void take_line(struct library_list *list, const char *loader, const char *directory,
                      char *line)
{
    static const char arrow[] = " => ";
    if (*line != '\t') {
        words_add(&list->problems, line);
        return;
    }
    char *name = line + 1;
    char *path = strstr(name, arrow);
    if (path)
        *path = '\0';
    path = path ? path + strlen(arrow) : name;
    char *address = strrchr(path, '(');
    if (address)
        address[-1] = '\0';
    if (address && strcmp(name, loader) != 0)
        add_found(list, directory, path);
    else if (!address && path != name)
        words_add(&list->missing, name);
}

/* `variables` are the loader's, each before its value, which may be NULL. They end in NULL. */
static void trace(struct library_list *list, const char *loader, const char *path,
                  const char *const *variables, const char *directory)
{
    int ends[2];
    struct error error;
    /* musl's loader knows no such variable, and would run the program. */
    if (!*loader || strstr(loader, "musl") || pipe2(ends, O_CLOEXEC) < 0)
        return;
    AUTO(env_clear) struct env env = {0};
    env_put(&env, "LD_TRACE_LOADED_OBJECTS=1");
    for (; *variables; variables += 2) {
        if (variables[1])
            env_set(&env, variables[0], "%s", variables[1]);
    }
    AUTO(fd_close) int start = open(directory, O_PATH | O_CLOEXEC);
    struct process process = {.path = loader,
                              .argv = (char *[]){(char *)loader, (char *)path, NULL},
                              .envp = env.entries.items,
                              .standard = {STDIN_FILENO, ends[1], ends[1]},
                              .extra = -1,
                              .directory = start,
                              .death_signal = SIGKILL};
    getrlimit(RLIMIT_NOFILE, &process.files);
    const pid_t pid = process_start(&process, &error);
    if (pid == PROCESS_NOT_RUNNABLE)
        error_set_errno(&error, "its dynamic loader, %s", loader);
    close(ends[1]);
    AUTO(buffer_free) struct evbuffer *output = evbuffer_new();
    while (buffer_read(output, ends[0], PIPE_BUF) > 0)
        continue;
    close(ends[0]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    else
        words_add(&list->problems, error.text);
    for (char *line; (line = evbuffer_readln(output, NULL, EVBUFFER_EOL_LF)); free(line))
        take_line(list, loader, directory, line);
}

void loader_list(struct library_list *list, const char *path, const char *library_path,
                 const char *directory)
{
    const struct elf_header header = elf_read_header(path);
    trace(list, header.loader, path, (const char *[]){"LD_LIBRARY_PATH", library_path, NULL},
          directory);
}

/* Given a link, the loader would take $ORIGIN from where that lies, which exec does not. */
void loader_list_as_run(struct library_list *list, const char *path, const struct env *env,
                        const char *directory)
{
    const char *const variables[] = {"LD_LIBRARY_PATH", env_get(env, "LD_LIBRARY_PATH"),
                                     "LD_PRELOAD", env_get(env, "LD_PRELOAD"), NULL};
    const struct elf_header header = elf_read_header(path);
    AUTO_FREE char *real = realpath(path, NULL);
    if (real)
        trace(list, header.loader, real, variables, directory);
}

void loader_list_module(struct library_list *list, const char *path, const char *library_path)
{
    const struct elf_header own = elf_read_header("/proc/self/exe");
    trace(list, own.loader, path, (const char *[]){"LD_LIBRARY_PATH", library_path, NULL}, ".");
}

/* The loader lists what it is told to preload, and passes over what it cannot find. */
void loader_find(struct library_list *list, const struct words *names)
{
    AUTO_FREE char *preloads = words_join(names, ":");
    AUTO_FREE char *path = process_own_path();
    const struct elf_header own = elf_read_header("/proc/self/exe");
    if (path && names->count)
        trace(list, own.loader, path, (const char *[]){"LD_PRELOAD", preloads, NULL}, ".");
}

void library_list_clear(struct library_list *list)
{
    env_clear(&list->found);
    words_clear(&list->hidden);
    words_clear(&list->missing);
    words_clear(&list->problems);
}
