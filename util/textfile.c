#include "util/textfile.h"

#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/channel.h"
#include "util/codec.h"
#include "util/fd.h"

struct evbuffer *textfile_load(const char *path, unsigned most_mib, struct error *error)
{
    struct evbuffer *text = evbuffer_new();
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd;
    const size_t most = (size_t)most_mib << 20;
    while (got >= 0 && evbuffer_get_length(text) <= most &&
           (got = buffer_read(text, fd, 60 * 1024)) > 0)
        continue;
    fd_close(&fd);
    if (got == 0)
        return text;
    if (got < 0)
        error_set_errno(error, "%s", path);
    else
        error_set(error, "%s: the file is larger than the limit of %u MiB", path, most_mib);
    evbuffer_free(text);
    return NULL;
}

/* Windows PowerShell saves UTF-16. False if that is what it claims to be and is not. */
static bool convert_utf16(struct evbuffer *text)
{
    struct span in = span_of(text);
    if (in.size < 2 || (memcmp(in.data, "\xff\xfe", 2) != 0 && memcmp(in.data, "\xfe\xff", 2) != 0))
        return true;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    size_t room = 2 * in.size;
    char *utf8 = xmalloc(room);
    char *end = utf8;
    const bool converted = iconv(converter, (char **)&in.data, &in.size, &end, &room) != (size_t)-1;
    evbuffer_drain(text, evbuffer_get_length(text));
    evbuffer_add(text, utf8, (size_t)(end - utf8));
    iconv_close(converter);
    free(utf8);
    return converted;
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
    struct evbuffer *text = textfile_load(path, most_mib, error);
    if (!text)
        return -1;
    const bool converted = convert_utf16(text);
    evbuffer_add(text, "", 1);
    char *all = (char *)evbuffer_pullup(text, -1);
    const int result = converted && strlen(all) + 1 == evbuffer_get_length(text)
                           ? take_lines(path, all, take, owner, error)
                           : FAIL(error, "%s: the file is not text", path);
    evbuffer_free(text);
    return result;
}
