/* Reads the sources of a request, from the weakest to the strongest. */
#include "launcher/request/request.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/request/arguments.h"
#include "launcher/request/config.h"
#include "launcher/request/settle.h"

struct program *request_add_program(struct request *request)
{
    APPEND(request->programs, request->program_count, (struct program){0});
    return &request->programs[request->program_count - 1];
}

void program_clear(struct program *program)
{
    options_clear(SCOPE_PROGRAM, program);
    words_clear(&program->argv);
    words_clear(&program->globs);
}

void request_clear(struct request *request)
{
    for (size_t i = 0; i < request->program_count; i++)
        program_clear(&request->programs[i]);
    options_clear(SCOPE_LAUNCH, &request->settings);
    provenance_clear(request);
    free(request->programs);
    words_clear(&request->rsh_command);
    free(request->help_topic);
    *request = (struct request){0};
}

static const struct option *option_for_our_variable(const char *variable)
{
    for (const struct option *option = options; option < options + option_count; option++) {
        if (!option->type || option->flags & OPTION_COMMAND_LINE_ONLY)
            continue;
        char *name = option_variable(option);
        const bool same = strcmp(name, variable) == 0;
        free(name);
        if (same)
            return option;
    }
    return NULL;
}

static int read_variables(struct assigner *assigner, enum layer layer, struct error *error)
{
    static const char *const ours[] = {"ROLLCALL_*", NULL};
    static const char *const theirs[] = {"MPIEXEC_*",  "HYDRA_*",    "I_MPI_*",
                                         "OMPI_MCA_*", "PRTE_MCA_*", NULL};
    const struct words *entries = &assigner->env->entries;
    int result = 0;
    assigner->layer = layer;
    for (size_t i = 0; result == 0 && i < entries->count; i++) {
        char *equals = strchr(entries->items[i], '=');
        if (!equals || !equals[1] ||
            !env_matches(entries->items[i], layer == LAYER_VARIABLE ? ours : theirs))
            continue;
        char *name = xstrndup(entries->items[i], (size_t)(equals - entries->items[i]));
        const struct option *option = layer == LAYER_VARIABLE ? option_for_our_variable(name)
                                                              : option_for_foreign_variable(name);
        assigner->origin = name;
        if (option && assign(assigner, option, (char *[]){equals + 1}, error) < 0)
            result = FAIL_WITHIN(error, "%s: ", name);
        free(name);
    }
    return result;
}

/* All that holds before the command line is read. */
static int read_defaults(struct assigner *assigner, struct error *error)
{
    assigner->request->provenance = xcalloc(option_count, sizeof(struct provenance));
    assigner->origin = "default";
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->fallback &&
            assign(assigner, option, (char *[]){(char *)option->fallback}, error) < 0)
            return -1;
    }
    if (config_read_defaults(assigner, error) < 0 ||
        read_variables(assigner, LAYER_FOREIGN_VARIABLE, error) < 0)
        return -1;
    return read_variables(assigner, LAYER_VARIABLE, error);
}

static int read_command_line(struct assigner *assigner, char *const *argv, struct error *error)
{
    assigner->layer = LAYER_COMMAND_LINE;
    assigner->origin = "command line";
    return arguments_parse(assigner, argv, error);
}

static void override(struct program *program, const struct program *overrides, bool first)
{
    struct program merged = {.argv = program->argv, .globs = program->globs};
    merged.capital_n = overrides->capital_n ? overrides->capital_n : program->capital_n;
    options_inherit(SCOPE_PROGRAM, &merged, overrides, 0);
    options_inherit(SCOPE_PROGRAM, &merged, program, 0);
    /* The programs go through the one list in turn, and do not each start at its top. */
    if (overrides->hosts.count && !first)
        words_clear(&merged.hosts);
    options_clear(SCOPE_PROGRAM, program);
    *program = merged;
}

/* With a file of programs the command line has none, and its options override the file's. It was
 * read to learn of the file, and is read again after it. */
static int read_program_file(struct assigner *assigner, char *const *argv, struct error *error)
{
    struct request *request = assigner->request;
    const struct settings *settings = &request->settings;
    if (request->programs[0].argv.count ||
        !!settings->job_file + !!settings->config_file + !!settings->osc_file > 1)
        return FAIL(error, "give the programs in one way: on the command line, or with one of "
                           "--job, --configfile and -config");
    program_clear(&request->programs[--request->program_count]);
    assigner->program = assigner->common;
    assigner->layer = LAYER_JOB_FILE;
    char *path = xstrdup(settings->job_file   ? settings->job_file
                         : settings->osc_file ? settings->osc_file
                                              : settings->config_file);
    assigner->origin = path;
    const int result = settings->job_file   ? config_read_job(assigner, path, error)
                       : settings->osc_file ? arguments_read_osc_file(request, path, error)
                                            : arguments_read_file(assigner, path, error);
    free(path);
    if (result < 0 || read_command_line(assigner, argv, error) < 0)
        return -1;
    struct program *overrides = &request->programs[--request->program_count];
    if (settings->osc_file) {
        request->rank_cap = overrides->count;
        overrides->count = 0;
    }
    for (size_t i = 0; i < request->program_count; i++)
        override(&request->programs[i], overrides, i == 0);
    program_clear(overrides);
    return 0;
}

static void fill_in_programs(struct request *request, struct program *common)
{
    if (request->settings.osc_file)
        common->count = 0;
    /* In a job file each program stands by itself. */
    for (size_t i = 1; !request->settings.job_file && i < request->program_count; i++)
        options_inherit(SCOPE_PROGRAM, &request->programs[i], &request->programs[i - 1],
                        OPTION_STICKY);
    for (size_t i = 0; i < request->program_count; i++) {
        struct program *program = &request->programs[i];
        /* A program without hosts goes on with the list of the one before it. */
        const bool goes_on = i > 0 && !program->hosts.count;
        options_inherit(SCOPE_PROGRAM, program, common, 0);
        if (goes_on)
            words_clear(&program->hosts);
    }
}

static int read_all(struct assigner *assigner, char *const *argv, struct error *error)
{
    struct request *request = assigner->request;
    const struct settings *settings = &request->settings;
    /* --help must work with a broken file of defaults, whose error recommends it. */
    const bool sound = read_defaults(assigner, error) == 0;
    if (read_command_line(assigner, argv, error) < 0 || (!sound && !settings->help))
        return -1;
    const struct words *first = &request->programs[0].argv;
    if (settings->help && first->count)
        request->help_topic = xstrdup(first->items[0]);
    if (settings->help || settings->version)
        return 0;
    if ((settings->job_file || settings->config_file || settings->osc_file) &&
        read_program_file(assigner, argv, error) < 0)
        return -1;
    if (!request->programs[0].argv.count && !settings->show_config && !settings->server)
        return FAIL(error, "no program to run; `mpiexec.rollcall --help` shows the usage");
    fill_in_programs(request, assigner->common);
    return request_settle(request, error);
}

int request_parse(struct request *request, char *const *argv, const struct env *env,
                  struct error *error)
{
    /* Takes the per-program options that are not given for a program. */
    struct program common = {0};
    *request = (struct request){0};
    const int result = read_all(
        &(struct assigner){.request = request, .program = &common, .common = &common, .env = env},
        argv, error);
    program_clear(&common);
    return result;
}
