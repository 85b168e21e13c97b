#include "launcher/daemon/file_receiver.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/daemon/jobdir.h"
#include "launcher/daemon/outfile.h"
#include "launcher/files/store.h"
#include "launcher/files/worker.h"
#include "launcher/model/pattern.h"
#include "launcher/overlay/request.h"

enum {
    /* Pieces that wait for the disk. Beyond this the parent gets no more credit. */
    MOST_BACKLOG = 4 * PIECE_SIZE,
};

static const char root_prefix[] = "/rollcall-files.";

struct file_receiver {
    struct tree *tree;
    const char *daemon_directory;
    struct watch *progressed;
    struct send_settings settings;
    char *working_directory;
    char *place;
    char *root;

    struct file_offer offer;
    struct request_id asked; /* its number is 0 once it is answered */
    struct worker *worker;   /* NULL unless files are being stored */
    bool has_begun;
    bool is_over;
    char *failure;
    struct store_result result;
};

static void answer(struct file_receiver *receiver, struct rankset entries)
{
    if (!receiver->asked.number)
        return;
    AUTO(rankset_clear) struct rankset self = {0};
    rankset_add(&self, tree_hosts(receiver->tree).first);
    request_reply(receiver->tree, receiver->asked,
                  &(struct file_needs){&(struct file_need){self, entries}, 1});
    receiver->asked.number = 0;
}

static void stop_worker(struct file_receiver *receiver)
{
    worker_destroy(receiver->worker);
    receiver->worker = NULL;
    tree_set_room(receiver->tree, true);
}

static void conclude(void *owner, const char *failure)
{
    struct file_receiver *receiver = owner;
    receiver->failure = failure ? xstrdup(failure) : NULL;
    receiver->is_over = true;
    stop_worker(receiver);
    answer(receiver, (struct rankset){0});
    watch_trigger(receiver->progressed);
}

static void on_record(void *owner, struct span record)
{
    struct file_receiver *receiver = owner;
    if (receiver->asked.number) {
        AUTO(rankset_clear) struct rankset wanted = {0};
        record_unpack(numbers_visit, &wanted, record, NO_BOUNDS);
        answer(receiver, wanted);
        return;
    }
    record_unpack(store_result_visit, &receiver->result, record, NO_BOUNDS);
    const struct words *warnings = &receiver->result.libraries.warnings;
    for (size_t i = 0; i < warnings->count; i++)
        tree_report(receiver->tree, MESSAGE_note, EVERY_JOB, "%s: %s",
                    tree_host_name(receiver->tree, tree_hosts(receiver->tree).first),
                    warnings->items[i]);
}

static void on_written(void *owner)
{
    tree_set_room(((struct file_receiver *)owner)->tree, true);
}

static int run_store(void *owner, struct error *error)
{
    const struct file_receiver *receiver = owner;
    const struct store_order order = {&receiver->offer.manifest, &receiver->settings,
                                      receiver->place, receiver->root, receiver->working_directory};
    /* A try that has ended early leaves some of the files. */
    if (receiver->has_begun)
        jobdir_remove(receiver->root);
    umask(S_IRWXG | S_IRWXO);
    return store_run(&order, STDIN_FILENO, STDOUT_FILENO, error);
}

static void take_offer(struct file_receiver *receiver, const struct message *message)
{
    static const struct worker_ops ops = {run_store, on_record, on_written, conclude};
    receiver->asked = request_id_of(message);
    if (receiver->is_over) {
        answer(receiver, (struct rankset){0});
        return;
    }
    stop_worker(receiver);
    record_clear(file_offer_visit, &receiver->offer);
    record_clear(store_result_visit, &receiver->result);
    if (!request_read_arguments(receiver->tree, message, &receiver->offer))
        return;
    jobdir_adopt(receiver->daemon_directory, receiver->root);
    const struct agent_context *context = tree_context(receiver->tree);
    receiver->worker = worker_create(context->loop, context->reaper, &ops, receiver);
    receiver->has_begun = true;
}

void file_receiver_deliver(struct file_receiver *receiver, const struct message *message)
{
    if (!receiver)
        return;
    const struct file_data *data = &message->file_data;
    if (message->type == MESSAGE_request && message->request.kind == REQUEST_FILES) {
        take_offer(receiver, message);
    } else if (message->type == MESSAGE_finish) {
        stop_worker(receiver);
    } else if (message->type == MESSAGE_file_data && receiver->worker &&
               data->round == receiver->offer.round &&
               rankset_has(&data->hosts, tree_hosts(receiver->tree).first)) {
        if (worker_send(receiver->worker, data->piece) > MOST_BACKLOG)
            tree_set_room(receiver->tree, false);
    }
}

bool file_receiver_is_over(const struct file_receiver *receiver)
{
    return receiver->is_over;
}

bool file_receiver_holds(const struct file_receiver *receiver, const char *path)
{
    return receiver && starts_with(path, receiver->root);
}

static void replace(char **text, char *by)
{
    free(*text);
    *text = by;
}

/* A rank that spawns may name what is in its own host's folder. */
static void relocate(const struct file_receiver *receiver, char **path)
{
    const char *root = strstr(*path, root_prefix);
    const char *rest = root ? strchr(root + 1, '/') : NULL;
    if (rest)
        replace(path, xasprintf("%s%s", receiver->root, rest));
}

static char *path_of(const struct file_receiver *receiver, uint32_t entry)
{
    AUTO_FREE char *name = manifest_path(&receiver->offer.manifest, entry);
    return xasprintf("%s/%s", receiver->root, name);
}

/* No shell on the launch host can expand this, since each host has another path. */
static void expand_folder(const struct file_receiver *receiver, char **path)
{
    static const char variable[] = "$ROLLCALL_FILES";
    const char *rest = starts_with(*path, variable) ? *path + strlen(variable) : NULL;
    AUTO_FREE char *files = path_of(receiver, ENTRY_OF_FILES);
    if (rest && (!*rest || *rest == '/'))
        replace(path, xasprintf("%s%s", files, rest));
}

static void apply_to_program(const struct file_receiver *receiver, const struct job *job,
                             size_t number, const struct env *env)
{
    const struct manifest *manifest = &receiver->offer.manifest;
    const struct library_setup *libraries = &receiver->result.libraries;
    struct program *program = &job->programs[number];
    char **command = &program->argv.items[0];
    relocate(receiver, command);
    if (program->directory) {
        relocate(receiver, &program->directory);
        expand_folder(receiver, &program->directory);
    }
    for (size_t i = 0; i < manifest->program_count; i++) {
        if (job->spawn ? strcmp(*command, manifest->programs[i].command) == 0 : i == number)
            replace(command, path_of(receiver, manifest->programs[i].entry));
    }
    if (!libraries->directories.count)
        return;
    const char *users = env_get(&program->env, "LD_LIBRARY_PATH");
    AUTO_FREE char *search =
        libraries_search_path(libraries, users ? users : env_get(env, "LD_LIBRARY_PATH"));
    env_set(&program->env, "LD_LIBRARY_PATH", "%s", search);
}

static int refuse_relative_output(const struct job *job, enum stream_kind kind, struct error *error)
{
    const char *pattern = outfile_pattern(&job->settings, kind);
    if (!pattern || *pattern == '/' || !pattern_has(pattern, 'r'))
        return 0;
    return FAIL(error,
                "there is no %s, so the output files %s would be removed with the job's copies; "
                "give them an absolute path",
                job->directory, pattern);
}

int file_receiver_apply(const struct file_receiver *receiver, struct known_job *known,
                        struct env *env, struct error *error)
{
    if (receiver->failure)
        return FAIL(error, "%s", receiver->failure);
    struct job *job = &known->job;
    AUTO_FREE char *files = path_of(receiver, ENTRY_OF_FILES);
    env_set(env, "ROLLCALL_FILES", "%s", files);
    if (receiver->result.lacks_working_directory) {
        if (refuse_relative_output(job, STREAM_OUT, error) < 0 ||
            refuse_relative_output(job, STREAM_ERR, error) < 0)
            return -1;
        replace(&job->directory, xstrdup(files));
        env_set(env, "PWD", "%s", files);
    }
    for (size_t i = 0; i < job->program_count; i++) {
        apply_to_program(receiver, job, i, env);
        const char *own = job->programs[i].directory;
        known->programs[i].directory = own ? own : job->directory;
    }
    return 0;
}

/* Not the daemon's own directory, which is in memory and often noexec. */
static const char *choose_place(const struct tree_settings *settings)
{
    const char *temporary = getenv("TMPDIR");
    if (settings->send_directory)
        return settings->send_directory;
    return temporary && *temporary == '/' && access(temporary, W_OK) == 0 ? temporary : "/tmp";
}

struct file_receiver *file_receiver_create(struct tree *tree, const struct job *job,
                                           const char *daemon_directory, struct watch *progressed)
{
    if (!send_is_wanted(&job->settings.send) || job->settings.dry_run)
        return NULL;
    const char *place = choose_place(tree_context(tree)->settings);
    struct file_receiver *receiver = xmalloc(sizeof *receiver);
    *receiver = (struct file_receiver){
        .tree = tree,
        .daemon_directory = daemon_directory,
        .progressed = progressed,
        .working_directory = xstrdup(job->directory),
        .place = xstrdup(place),
    };
    record_copy(send_settings_visit, &receiver->settings, &job->settings.send);
    /* Other users can see the name of the daemon's directory, and could take one made from it. */
    struct jobdir_name name = {"rollcall.XXXXXX"};
    struct error error;
    if (jobdir_choose_name(&name, &error) < 0)
        conclude(receiver, error.text);
    receiver->root = xasprintf("%s%s%s", place, root_prefix, strchr(name.text, '.') + 1);
    return receiver;
}

void file_receiver_destroy(struct file_receiver *receiver)
{
    if (!receiver)
        return;
    worker_destroy(receiver->worker);
    /* Again, because something may have emptied /dev/shm meanwhile. */
    if (receiver->has_begun && access(receiver->root, F_OK) == 0)
        jobdir_adopt(receiver->daemon_directory, receiver->root);
    record_clear(send_settings_visit, &receiver->settings);
    record_clear(file_offer_visit, &receiver->offer);
    record_clear(store_result_visit, &receiver->result);
    free(receiver->working_directory);
    free(receiver->place);
    free(receiver->root);
    free(receiver->failure);
    free(receiver);
}
