#include "launcher/pool/batchjob.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/codec.h"
#include "util/textfile.h"

/* Under LSF and Grid Engine the elements of an array share an id. */
static const struct scheduler {
    const char *id;
    const char *element;
    const char *proof; /* JOB_ID is too common a name to mean Grid Engine by itself */
} schedulers[] = {
    {"SLURM_JOB_ID", NULL, NULL},
    {"PBS_JOBID", NULL, NULL},
    {"LSB_JOBID", "LSB_JOBINDEX", NULL},
    {"JOB_ID", "SGE_TASK_ID", "SGE_ROOT"},
};

static const struct scheduler *find_scheduler(const struct env *env)
{
    for (const struct scheduler *each = schedulers; each < schedulers + COUNT_OF(schedulers);
         each++) {
        const char *id = env_get(env, each->id);
        if (id && *id && (!each->proof || env_get(env, each->proof)))
            return each;
    }
    return NULL;
}

char *batchjob_name(const struct env *env)
{
    const struct scheduler *scheduler = find_scheduler(env);
    if (!scheduler)
        return NULL;
    const char *id = env_get(env, scheduler->id);
    const char *element = scheduler->element ? env_get(env, scheduler->element) : NULL;
    uint32_t index;
    char *name = element && parse_count(element, UINT32_MAX, &index) && index
                     ? xasprintf("%s.%u", id, index)
                     : xstrdup(id);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return name;
}

/* With a null byte at each end. Empty if it cannot be read. */
static struct evbuffer *read_about(pid_t pid, const char *file)
{
    char *path = xasprintf("/proc/%d/%s", pid, file);
    struct evbuffer *text = textfile_load(path, 16, &(struct error){{0}});
    text = text ? text : evbuffer_new();
    evbuffer_prepend(text, "", 1);
    evbuffer_add(text, "", 1);
    free(path);
    return text;
}

static pid_t parent_of(pid_t pid)
{
    static const char field[] = "\nPPid:";
    struct evbuffer *status = read_about(pid, "status");
    const char *found = strstr(span_of(status).data + 1, field);
    const pid_t parent = found ? (pid_t)strtol(found + strlen(field), NULL, 10) : 0;
    evbuffer_free(status);
    return parent;
}

static bool has_variable(pid_t pid, const char *name, const char *value)
{
    char *entry = xasprintf("%c%s=%s", '\0', name, value);
    struct evbuffer *environment = read_about(pid, "environ");
    const bool found = evbuffer_search(environment, entry, strlen(entry + 1) + 2, NULL).pos >= 0;
    evbuffer_free(environment);
    free(entry);
    return found;
}

pid_t batchjob_script(const struct env *env)
{
    const struct scheduler *scheduler = find_scheduler(env);
    pid_t script = 0;
    for (pid_t pid = getppid(); scheduler && pid > 1; pid = parent_of(pid)) {
        if (has_variable(pid, scheduler->id, env_get(env, scheduler->id)))
            script = pid;
    }
    return script;
}
