/* PBS and Torque. Their TM library has no descriptor that can be polled, and in Torque's a poll
 * that does not block, or that a signal cuts short, breaks the connection. So a process of its own
 * spawns the daemons and waits for their obituaries. It collects all of them, because Torque would
 * hand the rest to the job's next client. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/agents/fleet.h"
#include "launcher/agents/tmlib.h"
#include "launcher/plan/allocation.h"
#include "launcher/tree/join.h"
#include "util/process.h"

struct task {
    const char *host;
    enum {
        TASK_OVER,
        TASK_SPAWNING,
        TASK_RUNNING,
        TASK_DYING, /* we have killed it, and no obituary will come */
    } state;
    unsigned id;
    int event;
    int status;
};

struct client {
    struct tm_library tm;
    const struct order *order;
    struct task *tasks;
    size_t pending;
};

static volatile sig_atomic_t told_to_stop;

static int prepare(struct settings *settings, const struct env *env, struct error *error)
{
    /* TM knows a node by its line in the file that PBS wrote, which is named after the job. */
    const char *file = env_get(env, "PBS_NODEFILE");
    if (strcmp(basename(file), env_get(env, "PBS_JOBID")) != 0)
        return FAIL(error, "TM cannot go by %s, which is not the PBS_NODEFILE that PBS made", file);
    if (settings->tm_library &&
        tm_library_load(&(struct tm_library){0}, settings->tm_library, error) < 0)
        return FAIL_WITHIN(error, "--tm-library: ");
    char *found = settings->tm_library ? xstrdup(settings->tm_library) : tm_library_find(env);
    if (!found)
        return FAIL(error, "found neither libpbs.so.0 nor libtorque.so.2 (see --tm-library)");
    const char *node = env_get(env, "PBS_NODENUM");
    if (strstr(basename(found), "torque") && node && strcmp(node, "0") != 0) {
        free(found);
        return FAIL(error, "Torque starts tasks only for the job's first node");
    }
    free(settings->tm_library);
    settings->tm_library = found;
    return 0;
}

PRINTF_LIKE(4, 5)
static void end_task(struct client *client, struct task *task, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *how = xvasprintf(format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "TM task on %s ended (%d): %s\n", task->host, status, how);
    free(how);
    task->state = TASK_OVER;
    client->pending--;
}

static void interpret(const char *line, struct news *news)
{
    int status = 0;
    int how = 0;
    if (sscanf(line, "TM task on %ms ended (%n%*d): %n", &news->hosts, &status, &how) == 1 && how) {
        news->kind = NEWS_ENDED;
        news->status = (int)strtol(line + status, NULL, 10);
        news->how = line + how;
    }
}

static void fail_task(struct client *client, struct task *task, const char *call, int code)
{
    end_task(client, task, -1, "%s failed: %s (%d)", call, tm_error_text(code), code);
}

/* The mom adds the variables that number a task, and ours would override them. */
static void spawn(struct client *client, struct task *task, int node)
{
    struct words command = {0};
    struct env env = {0};
    agent_add_caller(&command, client->order);
    words_add(&command, task->host);
    env_set(&env, JOIN_SECRET_VARIABLE, "%s", client->order->secret);
    const char *libraries = getenv("LD_LIBRARY_PATH");
    if (libraries)
        env_set(&env, "LD_LIBRARY_PATH", "%s", libraries);
    fleet_announce(client->order, "spawning", &command);
    task->state = TASK_SPAWNING;
    client->pending++;
    const int code = client->tm.spawn((int)command.count, command.items, env.entries.items, node,
                                      &task->id, &task->event);
    if (code)
        fail_task(client, task, "tm_spawn", code);
    env_clear(&env);
    words_clear(&command);
}

static int spawn_all(struct client *client, struct error *error)
{
    int *nodes;
    int count;
    const int code = client->tm.nodeinfo(&nodes, &count);
    if (code)
        return FAIL(error, "tm_nodeinfo failed: %s (%d)", tm_error_text(code), code);
    struct env env = {0};
    struct hosts hosts = {0};
    struct allocation allocation = {0};
    env_import(&env, environ);
    int result = allocation_read(&allocation, &hosts, AGENT_TM, &env, error);
    if (result == 0 && allocation.list.count != (size_t)count)
        result = FAIL(error, "TM has %d slots, but PBS_NODEFILE has %zu lines", count,
                      allocation.list.count);
    for (int line = count - 1; result == 0 && line >= 0; line--)
        allocation.list.mentions[line].host->node = line;
    for (size_t i = 0; result == 0 && i < client->order->hosts.count; i++) {
        struct task *task = &client->tasks[i];
        task->host = client->order->hosts.items[i];
        const int line = hosts_intern(&hosts, task->host)->node;
        if (line < 0)
            result = FAIL(error, "%s is no longer in PBS_NODEFILE", task->host);
        else
            spawn(client, task, nodes[line]);
    }
    allocation_clear(&allocation);
    hosts_clear(&hosts);
    env_clear(&env);
    return result;
}

static void take_event(struct client *client, struct task *task, int code)
{
    if (task->state == TASK_DYING) {
        end_task(client, task, -1, "we killed it");
    } else if (code) {
        fail_task(client, task, task->state == TASK_SPAWNING ? "tm_spawn" : "tm_obit", code);
    } else if (task->state == TASK_SPAWNING) {
        task->state = TASK_RUNNING;
        if ((code = client->tm.obit(task->id, &task->status, &task->event)))
            fail_task(client, task, "tm_obit", code);
    } else if (task->status == TM_EXEC_FAILED) {
        end_task(client, task, -1, "PBS could not run %s there; see --daemon-path",
                 client->order->settings->daemon_path);
    } else if (task->status > TM_SIGNAL_BASE) {
        end_task(client, task, -1, "it was killed by %s",
                 signal_name(task->status - TM_SIGNAL_BASE));
    } else {
        end_task(client, task, task->status, "it exited with status %d", task->status);
    }
}

/* Tasks outlive their client. `broken` says that the signal has cost us the connection. */
static void kill_all(struct client *client, bool broken)
{
    if (broken) {
        client->tm.finalize();
        client->tm.init(NULL, &(struct tm_roots){0});
    }
    for (size_t i = 0; i < client->order->hosts.count; i++) {
        struct task *task = &client->tasks[i];
        int event;
        const bool killed =
            task->state == TASK_RUNNING && client->tm.kill(task->id, SIGKILL, &event) == 0;
        if (killed && broken) {
            task->state = TASK_DYING;
            task->event = event;
        } else if (!killed && task->state != TASK_OVER) {
            end_task(client, task, -1, "we gave up on it");
        }
    }
}

/* Rings again, in case it came just before the poll. */
static void on_alarm(int number)
{
    (void)number;
    told_to_stop = true;
    alarm(1);
}

static void allow_alarm(int how)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    sigprocmask(how, &wanted, NULL);
}

static int collect(struct client *client, struct error *error)
{
    allow_alarm(SIG_UNBLOCK);
    while (client->pending) {
        int event = TM_NO_EVENT;
        int event_code = 0;
        const int code = client->tm.poll(TM_NO_EVENT, &event, true, &event_code);
        for (size_t i = 0; !code && event != TM_NO_EVENT && i < client->order->hosts.count; i++) {
            if (client->tasks[i].state != TASK_OVER && client->tasks[i].event == event) {
                take_event(client, &client->tasks[i], event_code);
                break;
            }
        }
        if (told_to_stop) {
            allow_alarm(SIG_BLOCK);
            told_to_stop = false;
            kill_all(client, code != 0);
        } else if (code) {
            return FAIL(error, "tm_poll failed: %s (%d)", tm_error_text(code), code);
        }
    }
    return 0;
}

static int serve(const struct order *order, struct error *error)
{
    struct client client = {.order = order};
    if (tm_library_load(&client.tm, order->settings->tm_library, error) < 0)
        return -1;
    const int code = client.tm.init(NULL, &(struct tm_roots){0});
    if (code)
        return FAIL(error, "tm_init failed: %s (%d); --agent ssh does without TM",
                    tm_error_text(code), code);
    client.tasks = xcalloc(order->hosts.count, sizeof *client.tasks);
    const int result = spawn_all(&client, error) < 0 ? -1 : collect(&client, error);
    client.tm.finalize();
    free(client.tasks);
    return result;
}

static pid_t start_all(const struct order *order, struct error *error)
{
    const pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? FAIL_ERRNO(error, "cannot create a process") : pid;
    process_rename("rollcall-tm");
    if (serve(order, error) == 0)
        _exit(0);
    dprintf(STDERR_FILENO, "%s\n", error->text);
    _exit(STATUS_OUR_ERROR);
}

const struct agent tm_agent = {
    .name = "tm",
    .prepare = prepare,
    .start_all = start_all,
    .interpret = interpret,
    .stop_signal = SIGALRM,
};
