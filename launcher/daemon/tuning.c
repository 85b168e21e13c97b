#include "launcher/daemon/tuning.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/files/loader.h"
#include "launcher/files/needed.h"
#include "util/helper.h"

enum {
    TIMEOUT_MS = 10 * 1000,
    /* Each program takes a few milliseconds, one after another. */
    MOST_PROGRAMS = 16,
};

struct tuning {
    const struct local_job *local;
    struct executable *executable;
    struct helper *helper;
    void (*done)(void *owner);
    void *owner;
};

/* Writes each variable with its zero byte. */
static int find_variables(const void *argument, struct error *error)
{
    const struct tuning *tuning = argument;
    const struct executable *executable = tuning->executable;
    const char *own = executable->program->directory;
    AUTO_FREE char *directory = executable_resolve(tuning->local->job, own ? own : ".");
    AUTO(library_list_clear) struct library_list list = {0};
    loader_list_as_run(&list, executable->file, &executable->env, directory);
    struct blob *symbols = needed_symbols(executable->file);
    const struct linkage linkage = {executable->file, blob_span(symbols), &list.found};
    AUTO(env_clear) struct env changes = {0};
    wireup_tune_program(tuning->local->wireup, &linkage, &executable->env, &changes);
    blob_release(symbols);
    for (size_t i = 0; i < changes.entries.count; i++)
        fwrite(changes.entries.items[i], strlen(changes.entries.items[i]) + 1, 1, stdout);
    return fflush(stdout) == 0 ? 0 : FAIL_ERRNO(error, "cannot write");
}

static void on_done(void *owner, struct span output, const struct error *failure)
{
    const struct tuning *tuning = owner;
    for (size_t at = 0; !failure && at < output.size; at += strlen(output.data + at) + 1)
        env_put(&tuning->executable->env, output.data + at);
    tuning->done(tuning->owner);
}

struct tuning *tuning_start(const struct local_job *local, struct executable *executable,
                            void (*done)(void *owner), void *owner)
{
    /* A tool may run the program with other libraries, or in a container. */
    if (local->job->settings.debug.wrappers.count || local->job->program_count > MOST_PROGRAMS)
        return NULL;
    AUTO(words_clear) struct words needed = needed_libraries(executable->file);
    if (!wireup_wants_linkage(local->wireup, &needed))
        return NULL;
    struct tuning *tuning = xmalloc(sizeof *tuning);
    *tuning = (struct tuning){local, executable, NULL, done, owner};
    const struct helper_task task = {"the dynamic loader", find_variables, tuning, TIMEOUT_MS};
    tuning->helper =
        helper_start(local->host->loop, tree_context(local->tree)->reaper, &task, on_done, tuning);
    return tuning;
}

void tuning_destroy(struct tuning *tuning)
{
    if (tuning)
        helper_destroy(tuning->helper);
    free(tuning);
}
