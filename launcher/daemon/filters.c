#include "launcher/daemon/filters.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/daemon/descendants.h"
#include "util/alloc.h"
#include "util/proc_table.h"

enum {
    LOOK_MS = 100,
    /* A filter may wait for a server or a timer between two lines. */
    IDLE_MS = 1500,
    /* In all, for filters that neither compute nor take input. A monitor that wakes now and then
     * may have a pipe for its stdin, as from a here-document. */
    WAITING_MS = 4000,
    /* A process that computes for ever may also have a pipe for its stdin. */
    LONGEST_MS = 30 * 1000,
};

/* What one look at the leftovers finds. */
struct sample {
    size_t count;      /* of filters */
    uint64_t progress; /* changes when one uses the CPU, reads, writes, starts or ends */
    uint64_t unread;   /* bytes in their inputs */
    bool running;
    bool ended; /* one's input has no writer left */
};

struct filters {
    const struct filters_ops *ops;
    void *owner;
    bool spare;
    struct watch *look;
    uint64_t progress;
    uint64_t unread;
    uint64_t idle_ms;
    uint64_t waiting_ms;
    uint64_t spent_ms; /* without the time that the reader has taken */
};

static void note_input(struct sample *sample, int fds, const char *name)
{
    struct pollfd input = {openat(fds, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC), POLLIN, 0};
    if (input.fd < 0)
        return;
    int unread = 0;
    ioctl(input.fd, FIONREAD, &unread);
    poll(&input, 1, 0);
    close(input.fd);
    sample->unread += (unsigned)unread;
    sample->ended |= input.revents & POLLHUP;
}

/* Beyond stdin, only a named pipe counts: programs keep unnamed ones for their own use. The link
 * in /proc has the permissions with which the file was opened. */
static bool is_input(const struct filters *filters, int fds, const char *name)
{
    struct stat file;
    if (fstatat(fds, name, &file, 0) < 0)
        return false;
    /* ksh's and Node's pipes are sockets. */
    if (name[0] == '0')
        return S_ISSOCK(file.st_mode) ||
               (S_ISFIFO(file.st_mode) &&
                !filters->ops->is_rank_stdin(filters->owner, file.st_ino));
    char first;
    return S_ISFIFO(file.st_mode) && readlinkat(fds, name, &first, 1) == 1 && first == '/' &&
           fstatat(fds, name, &file, AT_SYMLINK_NOFOLLOW) == 0 && !(file.st_mode & S_IWUSR);
}

static bool reads_a_pipe(const struct filters *filters, pid_t pid, struct sample *sample)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
    DIR *fds = opendir(path);
    bool found = false;
    for (const struct dirent *file; fds && !found && (file = readdir(fds));) {
        found = is_input(filters, dirfd(fds), file->d_name);
        if (found)
            note_input(sample, dirfd(fds), file->d_name);
    }
    if (fds)
        closedir(fds);
    return found;
}

/* Sets a flag for each entry that is a filter. */
static struct sample find_filters(const struct filters *filters, const struct proc_table *table,
                                  bool *flags)
{
    struct sample sample = {0};
    for (size_t i = 0; i < table->count; i++) {
        const struct proc_entry *entry = &table->entries[i];
        flags[i] = reads_a_pipe(filters, entry->pid, &sample);
        for (size_t above = 0; above < i; above++)
            flags[i] |= flags[above] && table->entries[above].pid == entry->parent;
        if (!flags[i])
            continue;
        sample.count++;
        sample.running |= entry->running;
        sample.progress += (uint64_t)entry->pid + entry->cpu_ticks + proc_bytes_moved(entry->pid);
    }
    return sample;
}

/* Only a child's number cannot have passed to another process. Its own children become ours, and
 * are found by the next look. */
static void kill_others(const struct filters *filters, const struct proc_table *table,
                        const bool *flags)
{
    unsigned count = 0;
    for (size_t i = 0; i < table->count; i++) {
        const pid_t pid = table->entries[i].pid;
        int status;
        if (!flags[i] && has_child(P_PID, pid) && kill(pid, SIGKILL) == 0 &&
            waitpid(pid, &status, 0) > 0)
            count += WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    }
    if (count)
        filters->ops->killed(filters->owner, count);
}

static struct sample look(const struct filters *filters)
{
    if (!has_child(P_ALL, 0))
        return (struct sample){0};
    AUTO(proc_table_clear) struct proc_table table = proc_table_read();
    AUTO_FREE bool *flags = xcalloc(table.count + 1, sizeof *flags);
    const struct sample sample = find_filters(filters, &table, flags);
    if (sample.count && !filters->spare)
        kill_others(filters, &table, flags);
    /* A pipeline that is spared and still has its source is meant to run on. */
    return filters->spare && !sample.ended ? (struct sample){0} : sample;
}

static void on_look(void *owner)
{
    struct filters *filters = owner;
    const struct sample sample = look(filters);
    const bool held_up = filters->ops->is_held_up(filters->owner);
    const bool worked = sample.running || sample.progress != filters->progress;
    const bool waited = !sample.running && sample.unread == filters->unread && !held_up;
    filters->progress = sample.progress;
    filters->unread = sample.unread;
    filters->waiting_ms += waited ? LOOK_MS : 0;
    filters->idle_ms = worked || held_up ? 0 : filters->idle_ms + LOOK_MS;
    filters->spent_ms += held_up ? 0 : LOOK_MS;
    if (sample.count && filters->idle_ms < IDLE_MS && filters->waiting_ms < WAITING_MS &&
        filters->spent_ms < LONGEST_MS)
        timer_start(filters->look, LOOK_MS);
    else
        filters->ops->done(filters->owner);
}

struct filters *filters_await(struct event_base *loop, bool spare, const struct filters_ops *ops,
                              void *owner)
{
    const struct filters first = {.ops = ops, .owner = owner, .spare = spare};
    const struct sample sample = look(&first);
    if (!sample.count)
        return NULL;
    struct filters *filters = xmalloc(sizeof *filters);
    *filters = first;
    filters->progress = sample.progress;
    filters->look = timer_new(loop, on_look, filters);
    timer_start(filters->look, LOOK_MS);
    return filters;
}

void filters_destroy(struct filters *filters)
{
    if (filters)
        watch_destroy(filters->look);
    free(filters);
}
