#include "launcher/console/console.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/console/page.h"
#include "launcher/console/reader.h"
#include "launcher/head/head.h"
#include "util/writer.h"

enum {
    MOST_BACKLOG = 1024 * 1024,
    /* Once the user wants the job gone, a reader that takes nothing for this long is left behind.
     */
    STUCK_MS = 500,
    /* Before we stop on Ctrl-Z, the order to stop the ranks has to get out. */
    SUSPEND_POLL_MS = 5,
    SUSPEND_POLLS = 400,
};

/* A file that we write to. If stdout and stderr are the same one, they share a sink. */
struct sink {
    struct page page;
    struct writer *writer;
};

struct console {
    struct event_base *loop;
    struct head *head;
    bool label;
    struct sink sinks[STREAM_KINDS];
    struct sink *sink_for[STREAM_KINDS];
    struct evbuffer *text;
    struct stdin_reader *reader;
    int signals;
    struct watch *signalled;
    struct watch *stuck;
    struct watch *suspend;
    int suspend_polls;
    bool finished;
};

static size_t backlog(const struct console *console)
{
    return writer_backlog(console->sinks[STREAM_OUT].writer) +
           writer_backlog(console->sinks[STREAM_ERR].writer);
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
    error_set(&error, "cannot write to %s: %s", fd == STDOUT_FILENO ? "stdout" : "stderr",
              strerror(cause));
    /* A reader that has seen enough, as in `mpiexec ... | head`, is no cause for a message. */
    if (cause == EPIPE)
        head_fail(console->head, STATUS_SIGNAL_BASE + SIGPIPE, NULL);
    else
        head_fail(console->head, STATUS_OUR_ERROR, error.text);
}

static void on_output(void *owner, uint32_t rank, enum stream_kind kind, struct span text)
{
    struct console *console = owner;
    struct sink *sink = console->sink_for[kind];
    page_add_output(&sink->page, rank, kind, console->label, text, console->text);
    writer_add(sink->writer, kind == STREAM_OUT ? STDOUT_FILENO : STDERR_FILENO, console->text);
    if (backlog(console) >= MOST_BACKLOG)
        head_set_room(console->head, false);
}

static void on_message(void *owner, const char *text)
{
    struct console *console = owner;
    struct sink *sink = console->sink_for[STREAM_ERR];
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
    for (int kind = STREAM_KINDS - 1; kind >= 0; kind--) {
        if (!writer_is_stuck(console->sinks[kind].writer))
            continue;
        writer_abandon(console->sinks[kind].writer);
        on_message(console, "the output is not being read; dropping the rest of it");
    }
    timer_start(console->stuck, STUCK_MS);
    on_written(console);
}

static void on_hurry(void *owner)
{
    const struct console *console = owner;
    if (watch_is_pending(console->stuck))
        return;
    for (size_t kind = 0; kind < STREAM_KINDS; kind++)
        writer_is_stuck(console->sinks[kind].writer);
    timer_start(console->stuck, STUCK_MS);
}

static void on_finished(void *owner)
{
    struct console *console = owner;
    console->finished = true;
    on_written(console);
}

static void on_suspend(void *owner)
{
    struct console *console = owner;
    if (!head_is_flushed(console->head) && ++console->suspend_polls < SUSPEND_POLLS) {
        timer_start(console->suspend, SUSPEND_POLL_MS);
        return;
    }
    /* Stop by the signal that we were sent, so that the shell sees what it expects. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    head_signal(console->head, SIGCONT);
}

static void on_signal(void *owner)
{
    struct console *console = owner;
    const int number = signals_next(console->signals);
    if (number == SIGCHLD) {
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
    static const int numbers[] = {SIGCHLD, SIGINT,  SIGTERM, SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
    sigset_t wanted;
    sigemptyset(&wanted);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&wanted, numbers[i]);
    /* Under nohup it stays ignored. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) < 0 || hangup.sa_handler != SIG_IGN)
        sigaddset(&wanted, SIGHUP);
    signals_block();
    if ((console->signals = signals_open(&wanted, error)) < 0)
        return -1;
    console->signalled = watch_create(console->loop, console->signals, EV_READ, on_signal, console);
    watch_start(console->signalled);
    return 0;
}

static void open_sinks(struct console *console)
{
    static const struct writer_ops ops = {on_written, on_write_failure};
    struct stat out;
    struct stat err;
    const bool same = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
                      out.st_dev == err.st_dev && out.st_ino == err.st_ino;
    for (size_t kind = 0; kind < STREAM_KINDS; kind++) {
        console->sinks[kind].writer = writer_create(console->loop, &ops, console);
        console->sink_for[kind] = &console->sinks[same ? STREAM_OUT : kind];
    }
}

int console_complain(const struct error *error)
{
    struct evbuffer *text = evbuffer_new();
    page_add_message(&(struct page){0}, error->text, text);
    evbuffer_write(text, STDERR_FILENO);
    evbuffer_free(text);
    return STATUS_OUR_ERROR;
}

int console_run(const struct plan *plan)
{
    static const struct head_client client = {on_output, on_message, on_want_input, on_hurry,
                                              on_finished};
    struct error error;
    struct console console = {.loop = loop_create(&error),
                              .label = plan->job.request.settings.label};
    if (!console.loop)
        return console_complain(&error);
    console.text = evbuffer_new();
    console.reader = stdin_reader_create(console.loop, on_input, &console);
    console.stuck = timer_new(console.loop, on_stuck_check, &console);
    console.suspend = timer_new(console.loop, on_suspend, &console);
    open_sinks(&console);

    int status = STATUS_OUR_ERROR;
    if (watch_signals(&console, &error) == 0)
        console.head = head_create(console.loop, plan, &client, &console, &error);
    if (console.head)
        event_base_dispatch(console.loop);
    if (!console.head || head_conclude(console.head, &status, &error) < 0)
        console_complain(&error);

    head_destroy(console.head);
    for (size_t kind = 0; kind < STREAM_KINDS; kind++)
        writer_destroy(console.sinks[kind].writer);
    stdin_reader_destroy(console.reader);
    watch_destroy(console.signalled);
    watch_destroy(console.stuck);
    watch_destroy(console.suspend);
    evbuffer_free(console.text);
    event_base_free(console.loop);
    return status;
}
