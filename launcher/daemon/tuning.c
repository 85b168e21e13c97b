#include "launcher/daemon/tuning.h"

#include <stdlib.h>
#include <unistd.h>

#include "launcher/files/loader.h"
#include "launcher/files/needed.h"
#include "util/fd.h"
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

static int find_variables(const void *argument, struct error *error)
{
    const struct tuning *tuning = argument;
    const struct executable *executable = tuning->executable;
    AUTO_FREE char *directory = executable_directory(tuning->local->job, executable->program);
    AUTO(library_list_clear) struct library_list list = {0};
    loader_list_as_run(&list, executable->file, &executable->env, directory);
    struct blob *symbols = needed_symbols(executable->file);
    const struct linkage linkage = {executable->file, blob_span(symbols), &list.found};
    AUTO(env_clear) struct env changes = {0};
    wireup_tune_program(tuning->local->wireup, &linkage, &executable->env, &changes);
    blob_release(symbols);
    AUTO(buffer_free) struct evbuffer *packed = evbuffer_new();
    record_pack(words_visit, &changes.entries, packed);
    return fd_write_all(STDOUT_FILENO, span_of(packed)) < 0 ? FAIL_ERRNO(error, "cannot write") : 0;
}

static void on_done(void *owner, struct span output, const struct error *failure)
{
    const struct tuning *tuning = owner;
    AUTO(env_clear) struct env changes = {0};
    if (!failure && record_unpack(words_visit, &changes.entries, output, NO_BOUNDS))
        env_merge(&tuning->executable->env, &changes);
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
