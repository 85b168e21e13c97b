#include "launcher/node/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "launcher/node/command.h"

char *outfile_path(const struct job *job, uint32_t rank, enum stream_kind kind)
{
    struct evbuffer *name = evbuffer_new();
    for (const char *at = job->request.settings.output_pattern; *at; at++) {
        const char mark = *at == '%' && at[1] ? *++at : '\0';
        if (mark == 'r')
            evbuffer_add_printf(name, "%u", rank);
        else if (mark == 'h')
            evbuffer_add_printf(name, "%s", layout_host_of(&job->layout, rank));
        else if (mark == 's')
            evbuffer_add_printf(name, "%s", kind == STREAM_OUT ? "stdout" : "stderr");
        else
            evbuffer_add(name, at, 1);
    }
    char *given = buffer_to_string(name);
    char *path = command_resolve(job, given);
    free(given);
    return path;
}

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, ACCESSPERMS);
        *slash = '/';
    }
}

int outfile_open(char *path, struct error *error)
{
    /* O_NONBLOCK, so that a FIFO without a reader is an error and not a hang. */
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int fd = open(path, flags, DEFFILEMODE);
    if (fd < 0 && errno == ENOENT) {
        make_parents(path);
        fd = open(path, flags, DEFFILEMODE);
    }
    return fd < 0 ? FAIL_ERRNO(error, "cannot create %s", path) : fd;
}

bool outfile_separates_streams(const struct job *job)
{
    const char *mark = strchr(job->request.settings.output_pattern, '%');
    while (mark && mark[1] && mark[1] != 's')
        mark = strchr(mark + 2, '%');
    return mark && mark[1];
}
