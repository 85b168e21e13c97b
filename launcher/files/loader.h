/* What an executable needs in order to run, as its own header and the dynamic loader tell it. */
#pragma once

#include <limits.h>
#include <link.h>

#include "util/env.h"
#include "util/error.h"

struct elf_header {
    bool is_foreign;       /* it is for another processor than we are */
    char loader[PATH_MAX]; /* empty if it names none */
};

struct elf_header elf_read_header(const char *path);
bool elf_is_foreign(const ElfW(Ehdr) * header);

struct library_list {
    struct env found;      /* each library's file name, with its absolute path as the value */
    struct words hidden;   /* paths of those that have the name of one in `found` */
    struct words missing;  /* names */
    struct words problems; /* what the loader has said, such as that a symbol version is missing */
};

/* Adds what glibc's loader would load with a program, as ldd does; none of it runs.
 * `library_path` may be NULL. Relative paths start in `directory`. It blocks. */
void loader_list(struct library_list *list, const char *path, const char *library_path,
                 const char *directory);
void loader_list_module(struct library_list *list, const char *path, const char *library_path);

/* Like loader_list, for a program that is about to run in this environment. */
void loader_list_as_run(struct library_list *list, const char *path, const struct env *env,
                        const char *directory);

/* Like loader_list, for these libraries of the system's own, with no search path. */
void loader_find(struct library_list *list, const struct words *names);
void library_list_clear(struct library_list *list);
