#include "launcher/daemon/activity.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/daemon/executable.h"
#include "launcher/daemon/local_job.h"
#include "util/fd.h"
#include "util/helper.h"
#include "util/procfs.h"

enum {
    SCAN_MS = 10 * 1000
};

struct activity {
    struct local_job *local;
    struct request_id request;
    uint64_t output_size; /* at the last request */
    /* A hash of the watched files' names, sizes and times. Their times are only compared with
     * earlier ones, since a file server has a clock of its own. */
    uint64_t files;
    struct helper *scan; /* NULL unless one is under way */
};

static void hash_matches(uint64_t *hash, const char *pattern)
{
    AUTO(globfree) glob_t matches = {0};
    glob(pattern, GLOB_BRACE | GLOB_TILDE, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        const char *path = matches.gl_pathv[i];
        struct stat status;
        if (stat(path, &status) < 0)
            continue;
        /* NFS gives attributes from its cache, up to a minute old, until the file is opened. */
        int fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_NONBLOCK) : -1;
        if (fd >= 0)
            fstat(fd, &status);
        fd_close(&fd);
        hash_bytes(hash, path, strlen(path));
        hash_bytes(hash, &status.st_size, sizeof status.st_size);
        hash_bytes(hash, &status.st_mtim, sizeof status.st_mtim);
    }
}

static void hash_files(uint64_t *hash, const struct words *patterns, const char *directory)
{
    const bool entered = chdir(directory) == 0;
    for (size_t i = 0; i < patterns->count; i++) {
        if (entered || *patterns->items[i] == '/')
            hash_matches(hash, patterns->items[i]);
    }
}

static int scan_files(const void *argument, struct error *error)
{
    const struct job *job = argument;
    const struct words *patterns = &job->settings.debug.watched_files;
    uint64_t hash = HASH_START;
    hash_files(&hash, patterns, job->directory);
    ARRAY_FOREACH (const struct program, program, job->programs, job->program_count) {
        AUTO_FREE char *own = program->directory ? executable_directory(job, program) : NULL;
        if (own)
            hash_files(&hash, patterns, own);
    }
    return write(STDOUT_FILENO, &hash, sizeof hash) < 0 ? FAIL_ERRNO(error, "cannot answer") : 0;
}

/* Ranks may have been stopped behind our back, as by a scheduler that suspends the job. */
static bool has_running_rank(const struct local_job *local)
{
    for (uint32_t i = 0; i < local->known->info.local_size; i++) {
        const pid_t pid = ranks_pid(local->ranks, i);
        AUTO_FREE char *status = pid ? procfs_read(pid, "status") : NULL;
        if (status && !strstr(status, "\nState:\tT"))
            return true;
    }
    return false;
}

static void reply(const struct activity *activity, bool active)
{
    const struct local_job *local = activity->local;
    const uint32_t host = tree_hosts(local->tree).first;
    struct activity_reply answer = {0};
    if (active)
        rankset_add(&answer.active, host);
    if (has_running_rank(local))
        rankset_add(&answer.running, host);
    request_reply(local->tree, activity->request, &answer);
    record_clear(activity_reply_visit, &answer);
}

/* A file system that does not answer shows no life. */
static void on_scanned(void *owner, struct span output, const struct error *failure)
{
    struct activity *activity = owner;
    const uint64_t before = activity->files;
    if (!failure && output.size == sizeof activity->files)
        memcpy(&activity->files, output.data, output.size);
    helper_destroy(activity->scan);
    activity->scan = NULL;
    reply(activity, activity->files != before);
}

void activity_answer(struct activity **state, struct local_job *local, struct request_id request)
{
    struct activity *activity = *state = *state ? *state : xcalloc(1, sizeof *activity);
    activity->local = local;
    activity->request = request;
    const uint64_t output_size = streams_total_size(local->streams);
    const bool active = output_size != activity->output_size ||
                        streams_are_held_up(local->streams) || local->stage < LOCAL_RUN;
    activity->output_size = output_size;
    if (active || !local->job->settings.debug.watched_files.count) {
        reply(activity, active);
    } else if (!activity->scan) {
        const struct agent_context *context = tree_context(local->tree);
        const struct helper_task task = {"the look at files", scan_files, local->job, SCAN_MS};
        activity->scan = helper_start(context->loop, context->reaper, &task, on_scanned, activity);
    }
}

void activity_destroy(struct activity *activity)
{
    if (activity)
        helper_destroy(activity->scan);
    free(activity);
}
