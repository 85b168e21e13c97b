#include "launcher/tree/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/channel.h"
#include "util/fd.h"
#include "util/process.h"

enum {
    /* The link's end and the agent's exit come in either order. The words come with the exit. */
    LAST_WORDS_MS = 1000,
    /* Time for a keeper to clean up, or for ssh to close its connection. */
    AGENT_EXIT_MS = 5000,
    KEPT_BYTES = 2048,
    QUOTED_LINES = 3,
};

enum child_state {
    CHILD_LIVE,
    CHILD_FADING,  /* the link has closed or the agent has exited, but not both */
    CHILD_CLOSING, /* its fate is told, and the agent has yet to exit */
    CHILD_OVER,
};

struct child {
    const struct child_ops *ops;
    void *tag;
    const struct settings *settings;
    char *host;
    char *agent_name;
    enum child_state state;
    bool greeted;
    bool shares_link;
    bool expected;
    pid_t pid;    /* 0 once reaped */
    bool pooled;  /* its keeper is a pool's child, and the complaints have yet to close */
    char *ending; /* how the agent ended, or why it did not start */
    struct link *link;
    struct channel *complaints;
    struct evbuffer *words; /* the last of what the agent and the login have said */
    struct watch *timer;
};

static void keep_words(void *owner, struct span text)
{
    struct child *child = owner;
    evbuffer_add(child->words, text.data, text.size);
    if (evbuffer_get_length(child->words) > KEPT_BYTES)
        evbuffer_drain(child->words, evbuffer_get_length(child->words) - KEPT_BYTES);
    if (!child->settings->verbose)
        return;
    char *copy = xstrndup(text.data, text.size);
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));) {
        char *note = xasprintf("%s says: %s", child->host, line);
        if (*line)
            child->ops->note(child->tag, note);
        free(note);
    }
    free(copy);
}

static void on_complaint(void *owner)
{
    struct child *child = owner;
    struct evbuffer *input = channel_input(child->complaints);
    keep_words(child, span_of(input));
    evbuffer_drain(input, evbuffer_get_length(input));
}

static void on_complaints_closed(void *owner)
{
    struct child *child = owner;
    channel_destroy(child->complaints);
    child->complaints = NULL;
    if (child->pooled && !child->link)
        watch_trigger(child->timer);
    child->pooled = false;
}

static bool is_running(const struct child *child)
{
    return child->pid || child->pooled;
}

/* The last few lines, joined. */
static char *last_words(struct child *child)
{
    if (child->complaints)
        channel_poll(child->complaints);
    const struct span kept = span_of(child->words);
    char *text = xstrndup(kept.data, kept.size);
    struct words lines = {0};
    words_split(&lines, text, "\r\n");
    const size_t skipped = lines.count > QUOTED_LINES ? lines.count - QUOTED_LINES : 0;
    char *joined = words_join(
        &(struct words){skipped ? lines.items + skipped : lines.items, lines.count - skipped},
        " | ");
    words_clear(&lines);
    free(text);
    return joined;
}

static char *explain(struct child *child, const char *why)
{
    char *words = last_words(child);
    const char *cause = why ? why : *words ? "" : child->ending ? child->ending : "its link closed";
    char *text = xasprintf("%s %s: %s%s%s",
                           child->greeted ? "lost the daemon on" : "cannot start a daemon on",
                           child->host, cause, *cause && *words ? "; it said: " : "", words);
    free(words);
    return text;
}

static void close_link(struct child *child)
{
    link_destroy(child->link);
    child->link = NULL;
}

static void wind_up(struct child *child)
{
    close_link(child);
    child->state = CHILD_CLOSING;
    if (is_running(child))
        timer_start(child->timer, AGENT_EXIT_MS);
    else
        watch_trigger(child->timer);
}

static void lose(struct child *child, char *text)
{
    /* A keeper blocks this signal. It ends by itself, when it sees the link close. */
    if (child->pid)
        kill(-child->pid, SIGTERM);
    wind_up(child);
    child->ops->lost(child->tag, text);
    free(text);
}

void child_drop(struct child *child, const char *why)
{
    if (child->state < CHILD_CLOSING)
        lose(child, why ? explain(child, why) : xstrdup(""));
}

static void fade(struct child *child)
{
    child->state = CHILD_FADING;
    if (child->link || is_running(child))
        timer_start(child->timer, LAST_WORDS_MS);
    else
        lose(child, explain(child, NULL));
}

static void on_timer(void *owner)
{
    struct child *child = owner;
    if (child->state == CHILD_LIVE) {
        char *why = xasprintf("no answer after %g s (--startup-timeout)",
                              (double)child->settings->startup_timeout_ms / 1000);
        child_drop(child, why);
        free(why);
    } else if (child->state == CHILD_FADING) {
        lose(child, explain(child, NULL));
    } else if (child->pid) {
        kill(-child->pid, SIGKILL);
    } else if (child->state != CHILD_OVER) {
        child->pooled = false;
        if (child->complaints)
            channel_poll(child->complaints);
        on_complaints_closed(child);
        child->state = CHILD_OVER;
        child->ops->over(child->tag);
    }
}

static void on_frame(void *owner, const struct frame *frame)
{
    struct child *child = owner;
    /* An agent that has exited may have left plenty to read. */
    if (child->state == CHILD_FADING)
        timer_start(child->timer, LAST_WORDS_MS);
    if (frame->type == FRAME_DONE)
        wind_up(child);
    else
        child->ops->frame(child->tag, frame);
}

static void on_link_closed(void *owner, const char *why)
{
    struct child *child = owner;
    if (why) {
        child_drop(child, why);
    } else {
        close_link(child);
        fade(child);
    }
}

static void on_greeted(void *owner)
{
    struct child *child = owner;
    if (child->complaints && child->shares_link)
        channel_poll(child->complaints);
    if (child->shares_link)
        evbuffer_drain(child->words, evbuffer_get_length(child->words));
    child->greeted = true;
    if (child->state == CHILD_LIVE)
        watch_stop(child->timer);
}

bool child_reaped(struct child *child, pid_t pid, int wait_status)
{
    if (child->pid != pid)
        return false;
    char *how = process_describe_end(wait_status);
    child->ending = xasprintf("%s %s", child->agent_name, how);
    child->pid = 0;
    free(how);
    if (child->state == CHILD_CLOSING)
        watch_trigger(child->timer);
    else
        fade(child);
    return true;
}

static const struct link_ops link_ops = {on_frame, on_link_closed, NULL, keep_words, on_greeted};

static int start_agent(struct child *child, struct event_base *loop, const struct agent *agent,
                       struct launch *launch, struct error *error)
{
    static const struct channel_ops complaint_ops = {on_complaint, NULL, on_complaints_closed};
    int link[2] = {-1, -1};
    int complaints[2] = {-1, -1};
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0 ||
        pipe2(complaints, O_CLOEXEC) < 0) {
        error_set_errno(error, "cannot make a link");
    } else {
        launch->link = link[1];
        launch->complaints = complaints[1];
        pid = agent->start(launch, error);
    }
    fd_close(&link[1]);
    fd_close(&complaints[1]);
    if (pid < 0) {
        fd_close(&link[0]);
        fd_close(&complaints[0]);
        return -1;
    }
    fd_set_nonblocking(link[0]);
    fd_set_nonblocking(complaints[0]);
    child->pid = pid;
    child->pooled = pid == 0;
    if (child->pooled)
        child->ending = xstrdup("the pool has gone");
    child->link = link_to_child(loop, link[0], agent->shares_link, &link_ops, child);
    child->complaints = channel_create(loop, complaints[0], -1, &complaint_ops, child);
    return 0;
}

static struct child *create(struct event_base *loop, const struct settings *settings,
                            const char *login, const struct child_ops *ops, void *tag)
{
    const char *at = strrchr(login, '@');
    struct child *child = xmalloc(sizeof *child);
    *child = (struct child){
        .ops = ops,
        .tag = tag,
        .settings = settings,
        .host = xstrdup(at ? at + 1 : login),
        .words = evbuffer_new(),
        .timer = timer_new(loop, on_timer, child),
    };
    return child;
}

struct child *child_expect(struct event_base *loop, const struct settings *settings,
                           const char *host, const struct child_ops *ops, void *tag)
{
    struct child *child = create(loop, settings, host, ops, tag);
    child->expected = child->shares_link = true;
    child->link = link_to_caller(loop, &link_ops, child);
    return child;
}

bool child_adopt(struct child *child, const char *host, int fd)
{
    if (!child->expected || !child->link || strcasecmp(child->host, host) != 0)
        return false;
    child->expected = false;
    link_attach(child->link, fd);
    if (child->settings->startup_timeout_ms)
        timer_start(child->timer, child->settings->startup_timeout_ms);
    return true;
}

struct child *child_start(struct event_base *loop, const struct agent *agent, struct launch *launch,
                          const struct child_ops *ops, void *tag)
{
    struct child *child = create(loop, launch->settings, launch->login, ops, tag);
    child->shares_link = agent->shares_link;
    struct error error;
    if (start_agent(child, loop, agent, launch, &error) < 0) {
        child->ending = xstrdup(error.text);
        child->state = CHILD_FADING;
        watch_trigger(child->timer);
    } else if (launch->settings->startup_timeout_ms) {
        timer_start(child->timer, launch->settings->startup_timeout_ms);
    }
    child->agent_name = xstrdup(launch->command.count ? launch->command.items[0] : "its keeper");
    return child;
}

void child_destroy(struct child *child)
{
    if (!child)
        return;
    link_destroy(child->link);
    channel_destroy(child->complaints);
    watch_destroy(child->timer);
    evbuffer_free(child->words);
    free(child->ending);
    free(child->agent_name);
    free(child->host);
    free(child);
}

struct link *child_link(const struct child *child)
{
    return child->link;
}

bool child_is_starting(const struct child *child)
{
    return child->state == CHILD_LIVE && child->shares_link && !child->greeted;
}
