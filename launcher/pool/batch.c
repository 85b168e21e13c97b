#include "launcher/pool/batch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/pool/progress.h"
#include "launcher/pool/start.h"
#include "launcher/pool/tasks.h"
#include "util/fd.h"
#include "util/loop.h"
#include "util/process.h"

enum {
    /* Tasks for so many times the pool's slots are launched, so that it has some to choose from. */
    BACKLOG = 2,
    REDRAW_MS = 1000,
};

struct launch {
    struct task *task;
    pid_t pid;
};

struct batch {
    const struct batch_options *options;
    char *directory;
    struct tasks tasks;
    int log;
    struct session session;
    struct progress progress;
    uint64_t slots;
    size_t next;
    struct launch *launches; /* room for one for each task */
    size_t launch_count;
    uint64_t slots_asked;
    int status; /* of what has cut the batch short, or 0 */
};

static uint64_t slots_for(const struct batch *batch, const struct task *task)
{
    return task->ranks ? MIN(task->ranks, batch->slots) : batch->slots;
}

static char *output_of(const struct batch *batch, const struct task_result *result)
{
    return xasprintf("%s/%u.out", batch->directory, result->number);
}

static void signal_all(const struct batch *batch, int number)
{
    for (size_t i = 0; i < batch->launch_count; i++)
        kill(batch->launches[i].pid, number);
}

/* Tasks that are running go on to their end. */
static void give_up(struct batch *batch, const struct error *error)
{
    if (!batch->status)
        progress_say("%s", error->text);
    batch->status = batch->status ? batch->status : STATUS_OUR_ERROR;
}

static int launch(struct batch *batch, struct task *task, struct error *error)
{
    struct words command = {0};
    words_add(&command, batch->options->launcher);
    words_take(&command, xasprintf("--pool=%s", batch->session.address.name));
    words_split_quoted(&command, task->result.arguments);
    char *path = output_of(batch, &task->result);
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int output = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    /* If we are killed, nothing may run on unrecorded beside the --resume that follows. */
    struct process process = {
        .path = command.items[0],
        .argv = command.items,
        .envp = environ,
        .standard = {input, output, output},
        .extra = -1,
        .directory = -1,
        .death_signal = SIGKILL,
    };
    getrlimit(RLIMIT_NOFILE, &process.files);
    const pid_t pid =
        output < 0 ? FAIL_ERRNO(error, "cannot write %s", path) : process_start(&process, error);
    if (pid == PROCESS_NOT_RUNNABLE)
        error_set_errno(error, "cannot run %s", process.path);
    if (pid > 0) {
        batch->launches[batch->launch_count++] = (struct launch){task, pid};
        batch->slots_asked += slots_for(batch, task);
    }
    fd_close(&output);
    fd_close(&input);
    free(path);
    words_clear(&command);
    return pid > 0 ? 0 : -1;
}

static void launch_more(struct batch *batch)
{
    struct error error;
    while (!batch->status && batch->next < batch->tasks.count &&
           batch->slots_asked < BACKLOG * batch->slots) {
        struct task *task = &batch->tasks.all[batch->next++];
        if (!task->done && launch(batch, task, &error) < 0)
            give_up(batch, &error);
    }
}

static void record(struct batch *batch, struct task *task, int wait_status)
{
    struct task_result *result = &task->result;
    result->status =
        (uint32_t)(WIFSIGNALED(wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(wait_status)
                                            : WEXITSTATUS(wait_status));
    result->ended = (uint32_t)time(NULL);
    /* One that was cut short along with the batch has no result. */
    if (result->status && batch->status > STATUS_SIGNAL_BASE)
        return;
    struct error error;
    if (batch->log >= 0 && tasklog_append(batch->log, result) < 0) {
        error_set_errno(&error, "cannot write %s/log", batch->directory);
        give_up(batch, &error);
        /* Another record would be joined to what was written of this one. */
        fd_close(&batch->log);
    }
    batch->progress.succeeded += result->status == 0;
    batch->progress.failed += result->status != 0;
    char *path = output_of(batch, &task->result);
    if (result->status)
        progress_say("%s:%u: failed with status %u; see %s", batch->options->file, task->line,
                     result->status, path);
    free(path);
}

static void reap(struct batch *batch)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (size_t i = 0; i < batch->launch_count; i++) {
            struct task *task = batch->launches[i].task;
            if (batch->launches[i].pid != pid)
                continue;
            batch->launches[i] = batch->launches[--batch->launch_count];
            batch->slots_asked -= slots_for(batch, task);
            record(batch, task, status);
            break;
        }
    }
}

static void take_signal(struct batch *batch, int number)
{
    if (number == SIGCHLD) {
        reap(batch);
    } else if (number == SIGUSR1 || number == SIGUSR2) {
        signal_all(batch, number);
    } else if (number) {
        if (batch->status <= STATUS_SIGNAL_BASE)
            progress_say("interrupted by %s; stopping the tasks", signal_name(number));
        batch->status = STATUS_SIGNAL_BASE + number;
        signal_all(batch, number);
    }
}

static int open_signals(struct error *error)
{
    static const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t wanted;
    sigemptyset(&wanted);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&wanted, numbers[i]);
    signals_add_hangup(&wanted);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    return signals_open(&wanted, error);
}

static int run_tasks(struct batch *batch, struct error *error)
{
    struct pollfd watched[] = {{open_signals(error), POLLIN, 0}, {batch->session.fd, POLLIN, 0}};
    if (watched[0].fd < 0)
        return -1;
    for (size_t i = 0; i < batch->session.offer.count; i++)
        batch->slots += batch->session.offer.hosts[i].slots;
    batch->launches = xcalloc(batch->tasks.count, sizeof *batch->launches);
    for (launch_more(batch); batch->launch_count; launch_more(batch)) {
        progress_draw(&batch->progress);
        poll(watched, COUNT_OF(watched), REDRAW_MS);
        if (watched[1].revents) {
            error_set(error, "pool %s has ended", batch->session.address.name);
            give_up(batch, error);
            watched[1].fd = -1;
        }
        take_signal(batch, signals_next(watched[0].fd));
    }
    close(watched[0].fd);
    return 0;
}

/* Only those that the log names, since the directory may hold files of the user's. */
static void remove_outputs(const struct batch *batch, const struct tasklog *log)
{
    for (size_t i = 0; i < log->count; i++) {
        char *path = output_of(batch, &log->results[i]);
        unlink(path);
        free(path);
    }
}

static int recall(struct batch *batch, struct tasklog *log, const char *path, struct error *error)
{
    const struct batch_options *options = batch->options;
    if (mkdir(batch->directory, 0777) < 0 && errno != EEXIST)
        return FAIL_ERRNO(error, "cannot make %s (--results)", batch->directory);
    if ((batch->log = tasklog_open(log, path, error)) < 0)
        return -1;
    if (options->restart) {
        remove_outputs(batch, log);
        tasklog_clear(log);
        if (tasklog_forget(batch->log) < 0)
            return FAIL_ERRNO(error, "cannot write %s", path);
    }
    if (log->count && !options->resume)
        return FAIL(error,
                    "%s has an earlier run's results; --resume keeps them, and --restart does not",
                    batch->directory);
    if (log->damaged)
        progress_say("%s: skipped %zu damaged line%s", path, log->damaged,
                     log->damaged > 1 ? "s" : "");
    tasks_recall(&batch->tasks, log);
    batch->progress = (struct progress){.total = batch->tasks.count, .began = time(NULL)};
    for (size_t i = 0; i < batch->tasks.count; i++)
        batch->progress.skipped += batch->tasks.all[i].done;
    return 0;
}

static int prepare(struct batch *batch, const struct env *env, struct error *error)
{
    const struct batch_options *options = batch->options;
    if (env_get(env, "ROLLCALL_RANK"))
        return FAIL(error, "a batch cannot run inside a rank, whose launches use no pool");
    if (options->resume && options->restart)
        return FAIL(error, "give either --resume or --restart");
    if (!options->results && strcmp(options->file, "-") == 0)
        return FAIL(error, "tasks from stdin need --results DIR");
    if (tasks_read(&batch->tasks, options->file, env, error) < 0)
        return -1;
    struct tasklog log = {0};
    char *path = xasprintf("%s/log", batch->directory);
    const int result = recall(batch, &log, path, error);
    tasklog_clear(&log);
    free(path);
    return result;
}

int batch_run(const struct batch_options *options, struct request *request, const struct env *env,
              struct error *error)
{
    struct batch batch = {
        .options = options,
        .directory =
            options->results ? xstrdup(options->results) : xasprintf("%s.results", options->file),
        .log = -1,
    };
    int result = prepare(&batch, env, error);
    const bool has_work = batch.progress.skipped < batch.progress.total;
    if (result == 0 && has_work)
        result = start_in_background(&batch.session, request, env, true, error);
    if (result == 0 && has_work)
        result = run_tasks(&batch, error);
    session_close(&batch.session, "rollcall", -1);
    if (result == 0) {
        progress_summarize(&batch.progress, batch.directory);
        result = batch.status ? batch.status : batch.progress.failed > 0;
    }
    fd_close(&batch.log);
    free(batch.launches);
    tasks_clear(&batch.tasks);
    free(batch.directory);
    return result;
}
