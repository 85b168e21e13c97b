#include "util/textfile.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/channel.h"
#include "util/codec.h"
#include "util/fd.h"

static int read_all(const char *path, unsigned most_mib, struct evbuffer *text, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd;
    const size_t most = (size_t)most_mib << 20;
    while (got >= 0 && evbuffer_get_length(text) <= most &&
           (got = buffer_read(text, fd, 60 * 1024)) > 0)
        continue;
    fd_close(&fd);
    if (got < 0)
        return FAIL_ERRNO(error, "%s", path);
    if (got > 0)
        return FAIL(error, "%s: the file is larger than the limit of %u MiB", path, most_mib);
    const struct span all = span_of(text);
    if (memchr(all.data, '\0', all.size))
        return FAIL(error, "%s: the file is not plain text; if it is UTF-16, save it as UTF-8",
                    path);
    return 0;
}

static int take_lines(const char *path, char *text, textfile_line_fn *take, void *owner,
                      struct error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    for (unsigned number = 1; *text; number++) {
        char *line = text;
        char *end = line + strcspn(line, "\r\n");
        text = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        if (take(owner, line, error) < 0)
            return FAIL_WITHIN(error, "%s:%u: ", path, number);
    }
    return 0;
}

int textfile_read(const char *path, unsigned most_mib, textfile_line_fn *take, void *owner,
                  struct error *error)
{
    struct evbuffer *text = evbuffer_new();
    int result = read_all(path, most_mib, text, error);
    if (result == 0) {
        evbuffer_add(text, "", 1);
        result = take_lines(path, (char *)evbuffer_pullup(text, -1), take, owner, error);
    }
    evbuffer_free(text);
    return result;
}
