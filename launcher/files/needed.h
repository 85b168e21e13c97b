/* The libraries and symbols that an ELF file names. All of this blocks. */
#pragma once

#include "util/blob.h"
#include "util/words.h"

/* Those that it was linked with itself; none for any other kind of file. */
struct words needed_libraries(const char *file);

/* The names of the symbols that it imports or exports, each between two zero bytes. */
struct blob *needed_symbols(const char *file);

typedef bool needed_filter(const void *argument, const char *path);

/* A program that was linked with the path of a library that has no soname names it by that path,
 * and the loader searches for no name that has a slash. This has an ELF file name by their last
 * part those of such libraries that the filter accepts. Only offsets into its string table change,
 * and it keeps its mode and time. Other files are left alone. -1 with errno if it cannot be
 * written. */
int needed_drop_directories(const char *file, needed_filter *filter, const void *argument);
