#include "launcher/request/request.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/request/options.h"

static void *record_for(const struct option *option, struct request *request,
                        struct program *program)
{
    return option->scope == SCOPE_LAUNCH ? (void *)&request->settings : program;
}

static int set_from_variable(const struct option *option, void *record, const struct env *env,
                             const char *variable, struct error *error)
{
    const char *text = variable ? env_get(env, variable) : NULL;
    if (text && *text && option_set(option, record, text, error) < 0)
        return FAIL_WITHIN(error, "%s: ", variable);
    return 0;
}

/* What holds before the command line is read. `common` takes the per-program options. */
static int set_defaults(struct request *request, struct program *common, const struct env *env,
                        struct error *error)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < option_count; i++) {
        const struct option *option = &options[i];
        void *record = record_for(option, request, common);
        char *variable = option->flags & OPTION_NO_VARIABLE ? NULL : option_variable(option);
        if ((option->fallback && option_set(option, record, option->fallback, error) < 0) ||
            set_from_variable(option, record, env, option->variable, error) < 0 ||
            set_from_variable(option, record, env, variable, error) < 0)
            result = -1;
        free(variable);
    }
    return result;
}

static int refuse_unknown(const char *word, const char *name, struct error *error)
{
    const int length = (int)strcspn(word, "=");
    char *nearest = option_nearest(name);
    if (nearest)
        error_set(error, "unknown option %.*s; did you mean %s%s?", length, word,
                  nearest[1] ? "--" : "-", nearest);
    else
        error_set(error, "unknown option %.*s; `mpiexec.rollcall --help all` lists them", length,
                  word);
    free(nearest);
    return -1;
}

/* Returns how many words the option takes up. */
static int parse_option(struct request *request, struct program *program, char *const *argv,
                        struct error *error)
{
    const char *word = argv[0];
    const char *spelling = word + (word[1] == '-' ? 2 : 1);
    const char *equals = strchr(spelling, '=');
    char *name = xstrndup(spelling, strcspn(spelling, "="));
    const struct option *option = option_find(name);
    if (!option)
        refuse_unknown(word, name, error);
    free(name);
    if (!option)
        return -1;

    const bool takes_next = option->value && !equals;
    if (takes_next && !argv[1])
        return FAIL(error, "%s needs a value: %s", word, option->value);
    const char *text = equals ? equals + 1 : takes_next ? argv[1] : "yes";
    if (option_set(option, record_for(option, request, program), text, error) < 0)
        return FAIL_WITHIN(error, "%.*s: ", (int)strcspn(word, "="), word);
    return 1 + takes_next;
}

/* Reads options, a program and its arguments. Returns where it stopped: at `:` or at the end. */
static char *const *parse_program(struct request *request, struct program *program,
                                  char *const *argv, struct error *error)
{
    while (*argv && (*argv)[0] == '-' && (*argv)[1]) {
        if (strcmp(*argv, "--") == 0) {
            argv++;
            break;
        }
        const int used = parse_option(request, program, argv, error);
        if (used < 0)
            return NULL;
        argv += used;
    }
    for (; *argv && strcmp(*argv, ":") != 0; argv++)
        words_add(&program->argv, *argv);
    return argv;
}

static void inherit(struct program *program, const struct program *common, bool first)
{
    if (!program->count)
        program->count = common->count;
    if (!program->hosts.count && first)
        words_extend(&program->hosts, &common->hosts);
    if (!program->directory && common->directory)
        program->directory = xstrdup(common->directory);
    if (!program->path && common->path)
        program->path = xstrdup(common->path);
    struct env merged = {0};
    env_merge(&merged, &common->env);
    env_merge(&merged, &program->env);
    env_clear(&program->env);
    program->env = merged;
}

static int parse_programs(struct request *request, const struct program *common, char *const *argv,
                          struct error *error)
{
    do {
        APPEND(request->programs, request->program_count, (struct program){0});
        struct program *program = &request->programs[request->program_count - 1];
        if (!(argv = parse_program(request, program, argv, error)))
            return -1;
        if (request->settings.help && program->argv.count)
            request->help_topic = xstrdup(program->argv.items[0]);
        if (request->settings.help || request->settings.version)
            return 0;
        if (!program->argv.count && (*argv || request->program_count > 1))
            return FAIL(error, "no program on one side of \":\"");
        if (!program->argv.count)
            return FAIL(error, "no program to run; `mpiexec.rollcall --help` shows the usage");
        inherit(program, common, request->program_count == 1);
    } while (*argv++);
    return 0;
}

int request_parse(struct request *request, char *const *argv, const struct env *env,
                  struct error *error)
{
    struct program common = {0};
    *request = (struct request){0};
    int result = set_defaults(request, &common, env, error);
    if (result == 0)
        result = parse_programs(request, &common, argv, error);
    if (result == 0)
        result = backend_check_settings(&request->settings.backend, error);
    options_clear(SCOPE_PROGRAM, &common);
    return result;
}

void request_clear(struct request *request)
{
    for (size_t i = 0; i < request->program_count; i++) {
        options_clear(SCOPE_PROGRAM, &request->programs[i]);
        words_clear(&request->programs[i].argv);
    }
    options_clear(SCOPE_LAUNCH, &request->settings);
    free(request->programs);
    free(request->help_topic);
    *request = (struct request){0};
}
