/* Writes the files that a host's ranks map to get their job's keys. */
#pragma once

#include "util/codec.h"

/* Ranks that have the old file keep it, and no rank sees a part of the new one. */
bool store_file_replace(const char *path, struct span bytes);

/* Files that are held in our memory. Zeroed is empty. */
struct memory_files {
    int *fds;
    size_t count;
};

/* Like store_file_replace, for a file that a rank cannot do without. If the file system is full,
 * the path becomes a link to our memory. */
bool store_file_provide(struct memory_files *memory, const char *path, struct span bytes);
void memory_files_clear(struct memory_files *memory);
