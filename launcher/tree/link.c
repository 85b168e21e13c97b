#include "launcher/tree/link.h"

#include <stdlib.h>
#include <string.h>

#include "util/channel.h"

static const char greeting[] = "rollcall daemon ready, version ";

enum {
    LONGEST_NOISE = 4096
};

struct link {
    struct event_base *loop;
    struct channel *channel; /* NULL until a caller has called */
    struct evbuffer *early;  /* what is sent until then */
    const struct link_ops *ops;
    void *owner;
    bool greeted;
    unsigned silent_beats;
    bool dispatching;
    bool doomed;
};

/* Takes one line. False if there is none. */
static bool await_greeting(struct link *link, struct evbuffer *input)
{
    size_t length;
    char *line = evbuffer_readln(input, &length, EVBUFFER_EOL_LF);
    if (!line) {
        if (evbuffer_get_length(input) > LONGEST_NOISE)
            evbuffer_drain(input, evbuffer_get_length(input) - LONGEST_NOISE);
        return false;
    }
    if (!starts_with(line, greeting)) {
        line[length] = '\n';
        link->ops->noise(link->owner, (struct span){line, length + 1});
    } else if (strcmp(line + strlen(greeting), LINK_VERSION) == 0) {
        link->greeted = true;
        channel_hold(link->channel, false);
        link->ops->greeted(link->owner);
    } else {
        struct error error;
        error_set(&error, "it has rollcall %.40s, and this is %s; see --daemon-path",
                  line + strlen(greeting), LINK_VERSION);
        link->ops->closed(link->owner, error.text);
    }
    free(line);
    return true;
}

static bool take_frame(struct link *link, struct evbuffer *input)
{
    struct frame frame = {0};
    const enum frame_scan scan = frame_peek(input, &frame);
    if (scan == FRAME_GARBLED)
        link->ops->closed(link->owner, "something other than the daemon wrote to the link");
    if (scan == FRAME_INCOMPLETE && frame.body.size)
        channel_expect(link->channel, frame_size(&frame));
    if (scan != FRAME_READY)
        return false;
    if (frame.type != FRAME_PING)
        link->ops->frame(link->owner, &frame);
    evbuffer_drain(input, frame_size(&frame));
    return true;
}

static void on_received(void *owner)
{
    struct link *link = owner;
    struct evbuffer *input = channel_input(link->channel);
    link->silent_beats = 0;
    link->dispatching = true;
    while (!link->doomed && (link->greeted ? take_frame(link, input) : await_greeting(link, input)))
        continue;
    link->dispatching = false;
    if (link->doomed)
        link_destroy(link);
}

static void on_flushed(void *owner)
{
    const struct link *link = owner;
    if (link->ops->flushed)
        link->ops->flushed(link->owner);
}

static void on_closed(void *owner)
{
    const struct link *link = owner;
    if (!link->greeted)
        link->ops->noise(link->owner, span_of(channel_input(link->channel)));
    link->ops->closed(link->owner, NULL);
}

static const struct channel_ops channel_ops = {on_received, on_flushed, on_closed};

static struct link *create(struct event_base *loop, int in, int out, const struct link_ops *ops,
                           void *owner)
{
    struct link *link = xmalloc(sizeof *link);
    *link = (struct link){
        .channel = channel_create(loop, in, out, &channel_ops, link),
        .ops = ops,
        .owner = owner,
    };
    return link;
}

struct link *link_to_caller(struct event_base *loop, const struct link_ops *ops, void *owner)
{
    struct link *link = xmalloc(sizeof *link);
    *link = (struct link){.loop = loop, .early = evbuffer_new(), .ops = ops, .owner = owner};
    return link;
}

void link_attach(struct link *link, int fd)
{
    link->channel = channel_create(link->loop, fd, fd, &channel_ops, link);
    channel_hold(link->channel, true);
    evbuffer_add_buffer(channel_output(link->channel), link->early);
}

struct link *link_to_child(struct event_base *loop, int fd, bool shared, const struct link_ops *ops,
                           void *owner)
{
    struct link *link = create(loop, fd, fd, ops, owner);
    channel_hold(link->channel, shared);
    return link;
}

struct link *link_to_parent(struct event_base *loop, int in, int out, const struct link_ops *ops,
                            void *owner)
{
    struct link *link = create(loop, in, out, ops, owner);
    link->greeted = true;
    evbuffer_add_printf(link_output(link), "\n%s%s\n", greeting, LINK_VERSION);
    return link;
}

void link_destroy(struct link *link)
{
    if (!link)
        return;
    link->doomed = true;
    if (link->dispatching)
        return;
    channel_destroy(link->channel);
    if (link->early)
        evbuffer_free(link->early);
    free(link);
}

struct evbuffer *link_output(struct link *link)
{
    return link->channel ? channel_output(link->channel) : link->early;
}

size_t link_backlog(const struct link *link)
{
    return link->channel ? channel_backlog(link->channel) : evbuffer_get_length(link->early);
}

void link_push(struct link *link)
{
    if (link && link->channel)
        channel_push(link->channel);
}

unsigned link_beat(struct link *link)
{
    if (!link->greeted)
        return 0;
    if (!link_backlog(link))
        frame_pack(&(struct frame){.type = FRAME_PING, .to = TO_NEIGHBOUR}, link_output(link));
    return ++link->silent_beats;
}
