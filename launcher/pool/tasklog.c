#include "launcher/pool/tasklog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/textfile.h"

#define TITLE "rollcall task log, version "

static const char header[] = TITLE "1\n";

enum {
    MOST_MIB = 1024
};

static bool parse_result(struct task_result *result, char *line)
{
    uint32_t *const numbers[] = {&result->number, &result->status, &result->ended, &result->copy};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const char *field = strsep(&line, "\t");
        if (!line || !parse_count(field, i == 0 ? INT32_MAX : UINT32_MAX, numbers[i]))
            return false;
    }
    result->arguments = xstrdup(line);
    return true;
}

int tasklog_parse(struct tasklog *log, struct span bytes, struct error *error)
{
    if (memcmp(bytes.data, header, MIN(bytes.size, strlen(header))) != 0)
        return memcmp(bytes.data, TITLE, MIN(bytes.size, strlen(TITLE))) == 0
                   ? FAIL(error, "this log is from another version of rollcall")
                   : FAIL(error, "this is not a log of `rollcall batch`");
    if (bytes.size < strlen(header))
        return 0;
    log->whole = strlen(header);
    for (const char *end; (end = memchr(bytes.data + log->whole, '\n', bytes.size - log->whole));) {
        const size_t length = (size_t)(end - bytes.data) - log->whole;
        char *line = xstrndup(bytes.data + log->whole, length);
        struct task_result result;
        if (strlen(line) == length && parse_result(&result, line))
            APPEND(log->results, log->count, result);
        else
            log->damaged++;
        free(line);
        log->whole += length + 1;
    }
    return 0;
}

void tasklog_clear(struct tasklog *log)
{
    for (size_t i = 0; i < log->count; i++)
        free(log->results[i].arguments);
    free(log->results);
    *log = (struct tasklog){0};
}

static int cut_to(int fd, size_t size)
{
    if (ftruncate(fd, (off_t)size) < 0)
        return -1;
    return size || dprintf(fd, "%s", header) > 0 ? 0 : -1;
}

static int take_up(struct tasklog *log, int fd, const char *path, struct error *error)
{
    /* Some cluster file systems have no locks. */
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return FAIL(error, "%s is in use by another `rollcall batch`", path);
    struct evbuffer *text = textfile_load(path, MOST_MIB, error);
    if (!text)
        return -1;
    const int result = tasklog_parse(log, span_of(text), error);
    evbuffer_free(text);
    if (result < 0)
        return FAIL_WITHIN(error, "%s: ", path);
    return cut_to(fd, log->whole) < 0 ? FAIL_ERRNO(error, "cannot write %s", path) : 0;
}

int tasklog_open(struct tasklog *log, const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        return FAIL_ERRNO(error, "cannot write %s", path);
    if (take_up(log, fd, path, error) < 0)
        fd_close(&fd);
    return fd;
}

int tasklog_append(int fd, const struct task_result *result)
{
    const int written = dprintf(fd, "%u\t%u\t%u\t%u\t%s\n", result->number, result->status,
                                result->ended, result->copy, result->arguments);
    return written < 0 ? -1 : 0;
}

int tasklog_forget(int fd)
{
    return cut_to(fd, 0);
}
