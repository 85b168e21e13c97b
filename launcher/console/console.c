#include "launcher/console/console.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/console/page.h"
#include "launcher/console/reader.h"
#include "launcher/head/head.h"
#include "launcher/node/outfile.h"
#include "launcher/request/pattern.h"
#include "util/fd.h"
#include "util/writer.h"

enum {
    MOST_BACKLOG = 1024 * 1024,
    /* Once the user wants the job gone, a reader that takes nothing for this long is left behind.
     */
    STUCK_MS = 1000,
    /* Before we stop on Ctrl-Z, the order to stop the ranks has to get out. */
    SUSPEND_POLL_MS = 5,
    SUSPEND_POLLS = 400,
    /* timeout(1) signals its child and then its group, which is not a second Ctrl-C. */
    ECHO_MS = 20,
};

/* The ranks' two streams, and our own messages. */
enum {
    MESSAGES = STREAM_KINDS,
    DESTINATIONS
};

/* A file that we write to. Destinations that are the same file share a sink. */
struct sink {
    struct page page;
    struct writer *writer;
};

struct console {
    struct event_base *loop;
    struct head *head;
    const struct job *job;
    int fds[DESTINATIONS];
    struct sink sinks[DESTINATIONS];
    struct sink *sink_for[DESTINATIONS];
    struct evbuffer *text;
    struct stdin_reader *reader;
    int signals;
    struct watch *signalled;
    struct watch *stuck;
    struct watch *suspend;
    int suspend_polls;
    struct watch *echo;
    bool ctrl_c;
    bool finished;
};

static size_t backlog(const struct console *console)
{
    size_t total = 0;
    for (size_t i = 0; i < DESTINATIONS; i++)
        total += writer_backlog(console->sinks[i].writer);
    return total;
}

static void on_written(void *owner)
{
    const struct console *console = owner;
    head_set_room(console->head, backlog(console) < MOST_BACKLOG);
    if (console->finished && backlog(console) == 0)
        event_base_loopbreak(console->loop);
}

static void on_write_failure(void *owner, int fd, int cause)
{
    const struct console *console = owner;
    struct error error;
    const enum stream_kind kind = fd == console->fds[STREAM_OUT] ? STREAM_OUT : STREAM_ERR;
    const char *name = fd == STDOUT_FILENO ? "stdout"
                       : fd == STDERR_FILENO
                           ? "stderr"
                           : outfile_pattern(&console->job->request.settings, kind);
    error_set(&error, "cannot write to %s: %s", name, strerror(cause));
    /* A reader that has seen enough, as in `mpiexec ... | head`, is no cause for a message. */
    if (cause == EPIPE)
        head_fail(console->head, STATUS_SIGNAL_BASE + SIGPIPE, NULL);
    else
        head_fail(console->head, STATUS_OUR_ERROR, error.text);
}

static void on_output(void *owner, const struct job *job, uint32_t rank, enum stream_kind kind,
                      struct span text)
{
    struct console *console = owner;
    struct sink *sink = console->sink_for[kind];
    const char *pattern = console->job->request.settings.label_pattern;
    char *label = pattern
                      ? pattern_expand(pattern, job->spawn, &job->layout, rank, kind == STREAM_ERR)
                      : NULL;
    page_add_output(&sink->page, job->id + rank, kind, label, text, console->text);
    writer_add(sink->writer, console->fds[kind], console->text);
    free(label);
    if (backlog(console) >= MOST_BACKLOG)
        head_set_room(console->head, false);
}

static void on_message(void *owner, const char *text)
{
    struct console *console = owner;
    struct sink *sink = console->sink_for[MESSAGES];
    page_add_message(&sink->page, text, console->text);
    writer_add(sink->writer, STDERR_FILENO, console->text);
}

static void on_input(void *owner, struct span piece, int cause)
{
    const struct console *console = owner;
    struct error error;
    if (cause) {
        error_set(&error, "cannot read stdin: %s", strerror(cause));
        head_fail(console->head, STATUS_OUR_ERROR, error.text);
    } else {
        head_input(console->head, piece);
    }
}

static void on_want_input(void *owner)
{
    const struct console *console = owner;
    struct error error;
    if (stdin_reader_ask(console->reader, &error) < 0)
        head_fail(console->head, STATUS_OUR_ERROR, error.text);
}

static void on_stuck_check(void *owner)
{
    struct console *console = owner;
    for (int kind = DESTINATIONS - 1; kind >= 0; kind--) {
        if (!writer_is_stuck(console->sinks[kind].writer))
            continue;
        writer_abandon(console->sinks[kind].writer);
        on_message(console, "the output is not being read; dropping the rest of it");
    }
    timer_start(console->stuck, STUCK_MS);
    on_written(console);
}

static void on_hurry(void *owner, uint64_t patience_ms)
{
    const struct console *console = owner;
    for (size_t kind = 0; kind < DESTINATIONS; kind++)
        writer_watch_progress(console->sinks[kind].writer);
    timer_start(console->stuck, patience_ms + STUCK_MS);
}

static void on_finished(void *owner)
{
    struct console *console = owner;
    console->finished = true;
    on_written(console);
}

static void suffer(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
}

static void on_suspend(void *owner)
{
    struct console *console = owner;
    if (!head_is_flushed(console->head) && ++console->suspend_polls < SUSPEND_POLLS) {
        timer_start(console->suspend, SUSPEND_POLL_MS);
        return;
    }
    /* Stop by the signal that we were sent, so that the shell sees what it expects. */
    suffer(SIGTSTP);
    head_signal(console->head, SIGCONT);
}

static void on_signal(void *owner)
{
    struct console *console = owner;
    bool from_terminal = false;
    const int number = signals_next_with_origin(console->signals, &from_terminal);
    if (number == SIGINT) {
        console->ctrl_c |= from_terminal;
        if (from_terminal || !watch_is_pending(console->echo))
            head_signal(console->head, SIGINT);
        timer_start(console->echo, ECHO_MS);
    } else if (number == SIGCHLD) {
        head_reap(console->head);
    } else if (number == SIGTSTP) {
        head_signal(console->head, SIGSTOP);
        console->suspend_polls = 0;
        timer_start(console->suspend, 0);
    } else if (number == SIGCONT && watch_is_pending(console->suspend)) {
        watch_stop(console->suspend);
        head_signal(console->head, SIGCONT);
    } else if (number && number != SIGCONT) {
        head_signal(console->head, number);
    }
}

static int watch_signals(struct console *console, struct error *error)
{
    static const int numbers[] = {SIGCHLD, SIGINT,  SIGTERM, SIGQUIT, SIGALRM,
                                  SIGXCPU, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
    sigset_t wanted;
    sigemptyset(&wanted);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&wanted, numbers[i]);
    signals_add_hangup(&wanted);
    signals_block();
    if ((console->signals = signals_open(&wanted, error)) < 0)
        return -1;
    console->signalled = watch_create(console->loop, console->signals, EV_READ, on_signal, console);
    watch_start(console->signalled);
    return 0;
}

static int open_sinks(struct console *console, struct error *error)
{
    static const struct writer_ops ops = {on_written, on_write_failure};
    const struct settings *settings = &console->job->request.settings;
    for (size_t i = 0; i < DESTINATIONS; i++) {
        const char *path = i < MESSAGES && !settings->dry_run ? outfile_pattern(settings, i) : NULL;
        console->fds[i] = i == STREAM_OUT ? STDOUT_FILENO : STDERR_FILENO;
        if (path && !pattern_has(path, 'r') && (console->fds[i] = outfile_open(path, error)) < 0)
            return -1;
        size_t same = 0;
        while (!fd_same_file(console->fds[same], console->fds[i]))
            same++;
        console->sinks[i].writer = writer_create(console->loop, &ops, console);
        console->sink_for[i] = &console->sinks[same];
    }
    return 0;
}

int console_complain(const struct error *error)
{
    struct evbuffer *text = evbuffer_new();
    page_add_message(&(struct page){0}, error->text, text);
    evbuffer_write(text, STDERR_FILENO);
    evbuffer_free(text);
    return STATUS_OUR_ERROR;
}

int console_run(const struct plan *plan, struct survey *survey)
{
    static const struct head_client client = {on_output, on_message, on_want_input, on_hurry,
                                              on_finished};
    struct error error;
    struct console console = {.loop = loop_create(&error), .job = &plan->job};
    if (!console.loop)
        return console_complain(&error);
    console.text = evbuffer_new();
    console.reader = stdin_reader_create(console.loop, on_input, &console);
    console.stuck = timer_new(console.loop, on_stuck_check, &console);
    console.suspend = timer_new(console.loop, on_suspend, &console);
    console.echo = timer_new(console.loop, NULL, NULL);
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);

    int status = STATUS_OUR_ERROR;
    if (open_sinks(&console, &error) == 0 && watch_signals(&console, &error) == 0)
        console.head = head_create(console.loop, plan, survey, &client, &console, &error);
    if (console.head)
        event_base_dispatch(console.loop);
    if (!console.head || head_conclude(console.head, &status, &error) < 0)
        console_complain(&error);

    head_destroy(console.head);
    for (size_t kind = 0; kind < DESTINATIONS; kind++)
        writer_destroy(console.sinks[kind].writer);
    stdin_reader_destroy(console.reader);
    watch_destroy(console.signalled);
    watch_destroy(console.stuck);
    watch_destroy(console.suspend);
    watch_destroy(console.echo);
    evbuffer_free(console.text);
    event_base_free(console.loop);
    /* A shell ends its loop on Ctrl-C only if the command dies of it. $? is 130 either way. */
    if (console.ctrl_c && status == STATUS_SIGNAL_BASE + SIGINT)
        suffer(SIGINT);
    /* After a survey there is more to do, and it may block. */
    if (survey && console.signalled) {
        close(console.signals);
        sigprocmask(SIG_SETMASK, &mask, NULL);
    }
    return status;
}
