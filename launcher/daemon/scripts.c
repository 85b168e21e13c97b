#include "launcher/daemon/scripts.h"

#include <paths.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/daemon/executable.h"
#include "launcher/sched/scheduler.h"
#include "util/channel.h"
#include "util/helper.h"

enum {
    LONGEST_LINE = 4096,
    /* A scheduler signals a job's hosts one after another. */
    OTHER_SIGNALS_MS = 2000,
};

struct script {
    struct scripts *scripts;
    const char *name;
    const char *command;
    /* Both stay open after its end, for what it has left running. */
    struct subprocess *process;
    struct channel *output;
    struct watch *deadline;
    bool started;
    bool over;
    char *failure;
};

struct scripts {
    struct tree *tree;
    struct job job;
    struct env env;
    struct rlimit files;
    struct watch *ended;
    struct script prologue;
    struct script epilogue;
};

static void show_line(const struct script *script, const char *line, size_t length)
{
    struct tree *tree = script->scripts->tree;
    tree_report(tree, MESSAGE_note, EVERY_JOB, "%s on %s: %.*s", script->name,
                tree_host_name(tree, tree_hosts(tree).first), (int)length, line);
}

static void show_output(const struct script *script, bool to_the_end)
{
    struct evbuffer *input = channel_input(script->output);
    size_t length;
    for (char *line; (line = evbuffer_readln(input, &length, EVBUFFER_EOL_CRLF)); free(line))
        show_line(script, line, length);
    length = evbuffer_get_length(input);
    if (length > (to_the_end ? 0 : LONGEST_LINE)) {
        show_line(script, span_of(input).data, length);
        evbuffer_drain(input, length);
    }
}

static void on_output(void *owner)
{
    show_output(owner, false);
}

/* `how` is NULL if it has succeeded. */
static void end(struct script *script, const char *how)
{
    struct scripts *scripts = script->scripts;
    if (script->over)
        return;
    script->over = true;
    if (script->deadline)
        watch_stop(script->deadline);
    if (script->output) {
        channel_poll(script->output);
        show_output(script, true);
    }
    AUTO_FREE char *tail = how && script->process ? subprocess_tail(script->process) : xstrdup("");
    if (how)
        script->failure = xasprintf("%s%s%s", how, *tail ? "; it said: " : "", tail);
    if (how && script == &scripts->epilogue)
        tree_send(scripts->tree, TO_HEAD, MESSAGE(EVERY_JOB, epilogue_failure, script->failure));
    watch_trigger(scripts->ended);
}

static void judge_exit(struct script *script)
{
    const int status = subprocess_wait_status(script->process);
    AUTO_FREE char *ending = process_describe_end(status);
    AUTO_FREE char *how = status ? xasprintf("it %s", ending) : NULL;
    end(script, how);
}

/* If it is the scheduler that has ended a prologue, the head stops the job and blames no host. */
static void on_ended(void *owner)
{
    struct script *script = owner;
    const int status = subprocess_wait_status(script->process);
    const int number =
        WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - STATUS_SIGNAL_BASE;
    if (number == SIGTERM && script == &script->scripts->prologue && scheduler_of_process())
        timer_start(script->deadline, OTHER_SIGNALS_MS);
    else
        judge_exit(script);
}

/* It does not wait for the script to die, which one that is stuck in a driver may never do. */
static void on_deadline(void *owner)
{
    struct script *script = owner;
    if (!subprocess_is_running(script->process)) {
        judge_exit(script);
        return;
    }
    AUTO_FREE char *how =
        xasprintf("it has not finished after %g s (--script-timeout)",
                  (double)script->scripts->job.settings.scripts.timeout_ms / 1000);
    subprocess_signal(script->process, SIGKILL);
    end(script, how);
}

static pid_t start_shell(void *owner, const struct subprocess_fds *fds, struct error *error)
{
    const struct script *script = owner;
    const struct scripts *scripts = script->scripts;
    char *argv[] = {_PATH_BSHELL, "-c", (char *)script->command, NULL};
    const struct program shell = {.argv = {argv, COUNT_OF(argv) - 1}};
    const bool in_batch_job = scheduler_of_process();
    struct process process = {
        .standard = {STDIN_FILENO, fds->socket, fds->errors},
        .extra = -1,
        /* A scheduler sends its signals to every process, and means them for the ranks. */
        .ignores_quit = in_batch_job,
        .ignores_usr = in_batch_job,
        .ignores_term = in_batch_job && script == &scripts->epilogue,
        .death_signal = SIGKILL,
        .files = scripts->files,
    };
    AUTO(executable_clear) struct executable executable = {0};
    if (executable_init(&executable, &scripts->job, &shell, &scripts->env, error) < 0)
        return -1;
    const pid_t pid = executable_start(&executable, &process, &(struct env){0}, &(int){0}, error);
    return pid > 0 ? pid : -1;
}

static bool run(struct script *script)
{
    static const struct subprocess_ops process_ops = {.start = start_shell, .ended = on_ended};
    static const struct channel_ops output_ops = {on_output, NULL, on_output};
    if (script->started || !script->command)
        return script->over || !script->command;
    script->started = true;
    const struct agent_context *context = tree_context(script->scripts->tree);
    const uint64_t timeout_ms = script->scripts->job.settings.scripts.timeout_ms;
    struct error error;
    int socket;
    script->deadline = timer_new(context->loop, on_deadline, script);
    script->process =
        subprocess_create(context->loop, context->reaper, &process_ops, script, &socket, &error);
    if (script->process)
        script->output = channel_create(context->loop, socket, -1, &output_ops, script);
    else
        end(script, error.text);
    if (script->process && timeout_ms)
        timer_start(script->deadline, timeout_ms);
    return script->over;
}

struct scripts *scripts_create(struct tree *tree, const struct job *job, const struct env *env,
                               struct watch *ended)
{
    struct scripts *scripts = xmalloc(sizeof *scripts);
    *scripts = (struct scripts){.tree = tree, .files = tree_context(tree)->files, .ended = ended};
    record_copy(job_visit, &scripts->job, job);
    env_import(&scripts->env, env->entries.items);
    env_set(&scripts->env, "ROLLCALL_RESTART_COUNT", "%u", job->restart_count);
    const struct script_settings *settings = &scripts->job.settings.scripts;
    scripts->prologue = (struct script){scripts, "prologue", .command = settings->prologue};
    scripts->epilogue = (struct script){scripts, "epilogue", .command = settings->epilogue};
    return scripts;
}

static void script_clear(struct script *script)
{
    if (subprocess_is_running(script->process))
        subprocess_signal(script->process, SIGKILL);
    subprocess_destroy(script->process);
    channel_destroy(script->output);
    watch_destroy(script->deadline);
    free(script->failure);
    *script =
        (struct script){script->scripts, script->name, script->command, .started = script->started};
}

void scripts_leave_tree(struct scripts *scripts)
{
    if (!scripts)
        return;
    script_clear(&scripts->prologue);
    script_clear(&scripts->epilogue);
    scripts->tree = NULL;
}

void scripts_destroy(struct scripts *scripts)
{
    if (!scripts)
        return;
    scripts_leave_tree(scripts);
    job_clear(&scripts->job);
    env_clear(&scripts->env);
    free(scripts);
}

bool scripts_run_prologue(struct scripts *scripts)
{
    return run(&scripts->prologue);
}

bool scripts_run_epilogue(struct scripts *scripts, int job_status)
{
    env_set(&scripts->env, "ROLLCALL_JOB_STATUS", "%d", job_status);
    return run(&scripts->epilogue);
}

bool scripts_owe_epilogue(const struct scripts *scripts)
{
    return scripts && scripts->epilogue.command && !scripts->epilogue.started;
}

static int run_and_wait(const void *script, struct error *error)
{
    const struct subprocess_fds fds = {.socket = STDOUT_FILENO, .errors = STDERR_FILENO};
    const pid_t pid = start_shell((void *)script, &fds, error);
    return pid < 0 || waitpid(pid, NULL, 0) < 0 ? -1 : 0;
}

void scripts_run_epilogue_alone(struct scripts *scripts)
{
    const uint64_t timeout_ms = scripts->job.settings.scripts.timeout_ms;
    const struct helper_task task = {"the epilogue", run_and_wait, &scripts->epilogue,
                                     timeout_ms ? timeout_ms : UINT32_MAX};
    AUTO(buffer_free) struct evbuffer *output = evbuffer_new();
    env_set(&scripts->env, "ROLLCALL_JOB_STATUS", "%d", STATUS_OUR_ERROR);
    helper_run(&task, output, &(struct error){{0}});
}

static void cancel(struct script *script)
{
    if (subprocess_is_running(script->process)) {
        subprocess_signal(script->process, SIGKILL);
        end(script, NULL);
    }
    script->started = script->over = true;
}

void scripts_cancel_prologue(struct scripts *scripts)
{
    cancel(&scripts->prologue);
}

void scripts_cancel_epilogue(struct scripts *scripts)
{
    cancel(&scripts->epilogue);
}

void scripts_cut_epilogue_short(struct scripts *scripts)
{
    struct script *script = &scripts->epilogue;
    const char *cause =
        script->started
            ? "it has not finished in the time that the scheduler leaves a job at its end"
            : "it was not run, as the ranks took all the time that the scheduler leaves a job at "
              "its end";
    if (subprocess_is_running(script->process))
        subprocess_signal(script->process, SIGKILL);
    script->started = true;
    end(script, cause);
}

const char *scripts_prologue_failure(const struct scripts *scripts)
{
    return scripts->prologue.failure;
}
