/* A TM library whose tasks tests/testbed/tm-mom really starts. It has OpenPBS's ways, or with
 * -DTORQUE, Torque's. It adds a line to the job's file "lapses" for each thing that a client does
 * that the real one would punish. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef TORQUE
static const bool torque = true;
#else
static const bool torque = false;
#endif

enum {
    NO_EVENT = 17001,
    NOT_CONNECTED = 17002,
    BAD_ENVIRONMENT = 17005,
    NOT_FOUND = 17006,
    BAD_INIT = 17007,
    MOST_TASKS = 64,
};

static struct task {
    unsigned *id; /* the client's, which is written only when the event is polled */
    int *status;
    int obituary; /* -1 while it runs */
    int spawn_event;
    int obit_event;
    int kill_event;
} tasks[MOST_TASKS];

static int task_count;
static int last_event;
static int answers = -1;
static bool initialized;

static const char *job_file(const char *format, unsigned number)
{
    static char path[PATH_MAX];
    const int length = snprintf(path, sizeof path, "%s/", getenv("TM_MOCK_JOB"));
    snprintf(path + length, sizeof path - length, format, number);
    return path;
}

static void write_all(const char *format, unsigned number, char *const *texts, char end)
{
    FILE *file = fopen(job_file(format, number), "ae");
    for (; file && *texts; texts++)
        fprintf(file, "%s%c", *texts, end);
    if (!file || fclose(file) != 0)
        abort();
}

static void note_lapse(char *text)
{
    write_all("lapses", 0, (char *[]){text, NULL}, '\n');
}

static void request(const char *format, unsigned task, int number)
{
    char line[100];
    snprintf(line, sizeof line, format, task, number, getpid());
    write_all("requests", 0, (char *[]){line, NULL}, '\n');
}

static unsigned id_of(const struct task *task)
{
    return (unsigned)getpid() * MOST_TASKS + (unsigned)(task - tasks);
}

static struct task *find(unsigned id)
{
    const unsigned place = id - id_of(tasks);
    return place < (unsigned)task_count ? &tasks[place] : NULL;
}

static int disconnect(void)
{
    close(answers);
    answers = -1;
    return NOT_CONNECTED;
}

int tm_init(void *unused, void *roots)
{
    static const char *const needed[] = {"PBS_JOBID",   "PBS_JOBCOOKIE", "PBS_NODENUM",
                                         "PBS_TASKNUM", "PBS_MOMPORT",   NULL};
    (void)unused;
    if (initialized)
        return BAD_INIT;
    for (const char *const *name = needed; *name; name++) {
        if (!getenv(*name))
            return BAD_ENVIRONMENT;
    }
    mkfifo(job_file("client.%u", getpid()), 0666);
    answers = open(job_file("client.%u", getpid()), O_RDWR);
    memset(roots, 0, 24 + sizeof(void *));
    initialized = true;
    return 0;
}

int tm_nodeinfo(int **nodes, int *count)
{
    static int ids[MOST_TASKS];
    FILE *file = fopen(job_file("nodes", 0), "re");
    *count = 0;
    for (char line[300]; fgets(line, sizeof line, file); ++*count)
        ids[*count] = *count;
    fclose(file);
    *nodes = ids;
    return 0;
}

int tm_spawn(int argc, char **argv, char **envp, int node, unsigned *id, int *event)
{
    if (answers < 0)
        return NOT_CONNECTED;
    const char *own_node = getenv("PBS_NODENUM");
    bool hangs = !own_node || strcmp(own_node, "0") != 0;
    for (int i = 0; i < argc; i++)
        hangs |= !*argv[i];
    struct task *task = &tasks[task_count++];
    *task = (struct task){.id = id, .obituary = -1, .spawn_event = *event = ++last_event};
    if (torque && hangs) {
        note_lapse("a spawn that is never answered");
        return 0;
    }
    write_all("%u.argv", id_of(task), argv, '\0');
    write_all("%u.env", id_of(task), envp, '\0');
    request("spawn %u %d client.%d", id_of(task), node);
    return 0;
}

int tm_obit(unsigned id, int *status, int *event)
{
    struct task *task = find(id);
    if (!task)
        return NOT_FOUND;
    task->status = status;
    task->obit_event = *event = ++last_event;
    return 0;
}

int tm_kill(unsigned id, int signal, int *event)
{
    struct task *task = find(id);
    if (!task || answers < 0)
        return task ? NOT_CONNECTED : NOT_FOUND;
    request("kill %u %d", id, signal);
    task->kill_event = *event = ++last_event;
    return 0;
}

static int take(int *event)
{
    const int taken = *event;
    *event = 0;
    return taken;
}

static int ready_event(void)
{
    for (struct task *task = tasks; task < tasks + task_count; task++) {
        if (task->kill_event)
            return take(&task->kill_event);
        if (task->obit_event && task->obituary >= 0) {
            *task->status = task->obituary;
            return take(&task->obit_event);
        }
    }
    return 0;
}

/* Returns the event, if the answer is to a spawn. */
static int read_answer(int *event_error)
{
    char line[100] = "";
    for (char *next = line; read(answers, next, 1) == 1 && *next != '\n';)
        next++;
    char *rest;
    struct task *task = find(strtoul(strchr(line, ' '), &rest, 10));
    if (*line == 'e') {
        task->obituary = atoi(rest);
        return 0;
    }
    *task->id = id_of(task);
    *event_error = atoi(rest);
    return take(&task->spawn_event);
}

int tm_poll(int unused, int *event, int wait, int *event_error)
{
    (void)unused;
    *event_error = 0;
    if (torque && unlink(job_file("uncollected", 0)) == 0) {
        disconnect();
        return NO_EVENT;
    }
    while (answers >= 0 && !(*event = ready_event())) {
        const int idle_ms = torque ? 1000 : 0;
        const int ready = poll(&(struct pollfd){answers, POLLIN, 0}, 1, wait ? -1 : idle_ms);
        if (ready == 0 && torque)
            note_lapse("a poll that does not wait");
        if (ready <= 0)
            return torque ? disconnect() : 0;
        if ((*event = read_answer(event_error)))
            break;
    }
    return answers < 0 ? NOT_CONNECTED : 0;
}

int tm_finalize(void)
{
    for (struct task *task = tasks; task < tasks + task_count; task++) {
        if (take(&task->obit_event) && answers >= 0) {
            note_lapse("an obituary that was not collected");
            write_all("uncollected", 0, (char *[]){NULL}, '\0');
        }
    }
    disconnect();
    initialized = false;
    return 0;
}
