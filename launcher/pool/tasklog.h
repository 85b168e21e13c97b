/* The record that `rollcall batch` keeps: a line that names the version, and then a line for each
 * task that has ended. Its fields, between tabs, are those of struct task_result in order. */
#ifndef LAUNCHER_POOL_TASKLOG_H
#define LAUNCHER_POOL_TASKLOG_H

#include "util/codec.h"
#include "util/error.h"

struct task_result {
    uint32_t number; /* names its output file */
    uint32_t status;
    uint32_t ended; /* in seconds since 1970 */
    uint32_t copy;  /* how many earlier lines of the file have the same arguments */
    char *arguments;
};

/* Zeroed is empty. */
struct tasklog {
    struct task_result *results;
    size_t count;
    size_t damaged; /* lines that were skipped */
    size_t whole;   /* bytes, without a last line that was cut short */
};

/* Fails only if the bytes are no log of this version. Clear it afterwards in any case. */
int tasklog_parse(struct tasklog *log, struct span bytes, struct error *error);
void tasklog_clear(struct tasklog *log);

/* Creates or reads the file, and returns a descriptor that holds its lock and appends to it. */
int tasklog_open(struct tasklog *log, const char *path, struct error *error);

/* Both leave the cause of a failure in errno. */
int tasklog_append(int fd, const struct task_result *result);
int tasklog_forget(int fd);

#endif
