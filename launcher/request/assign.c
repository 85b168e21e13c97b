#include "launcher/request/assign.h"

#include <stdlib.h>
#include <string.h>

#include "util/json.h"

/* An option for the whole launch that is given for two programs would lose one of its values. */
static bool contradicts(const struct assigner *assigner, const struct option *option,
                        const struct provenance *earlier, const char *text)
{
    return option->scope == SCOPE_LAUNCH && option->type->repeats == REPEAT_REPLACES &&
           assigner->layer >= LAYER_JOB_FILE && earlier->layer == assigner->layer &&
           earlier->program != assigner->request->program_count &&
           strcmp(earlier->values.items[0], text) != 0;
}

/* A program's own variable beats --genv's, but not from a weaker source. */
static void displace(const struct assigner *assigner, const char *assignment)
{
    const struct request *request = assigner->request;
    char *name = xstrndup(assignment, strcspn(assignment, "="));
    env_unset(&assigner->common->env, name);
    const bool over_a_job_file =
        request->settings.job_file && assigner->layer == LAYER_COMMAND_LINE;
    for (size_t i = 0; over_a_job_file && i + 1 < request->program_count; i++)
        env_unset(&request->programs[i].env, name);
    free(name);
}

static int assign_ours(const struct assigner *assigner, const struct option *option,
                       const char *text, struct error *error)
{
    struct request *request = assigner->request;
    struct provenance *provenance = &request->provenance[option - options];
    void *record = option->scope == SCOPE_LAUNCH ? (void *)&request->settings : assigner->program;
    if (contradicts(assigner, option, provenance, text))
        return FAIL(error, "it holds for all programs, and is already \"%s\"",
                    provenance->values.items[0]);
    const bool afresh = provenance->layer != assigner->layer;
    if (afresh && option->type->repeats == REPEAT_ADDS)
        value_clear(option->type->storage, option_field(option, record));
    if (option->type->parse(option_field(option, record), text, option->value, error) < 0)
        return -1;
    if (option->type->repeats == REPEAT_REPLACES ||
        (afresh && option->type->repeats == REPEAT_ADDS))
        words_clear(&provenance->values);
    if (option_field(option, record) == &request->settings.env)
        displace(assigner, text);
    words_add(&provenance->values, text);
    free(provenance->origin);
    provenance->origin = xstrdup(assigner->origin);
    provenance->layer = assigner->layer;
    provenance->program = request->program_count;
    return 0;
}

int assign_named(const struct assigner *assigner, const char *name, const char *text,
                 struct error *error)
{
    return assign_ours(assigner, option_find(name), text, error);
}

/* `meaning` is assignments of ours, separated by spaces. */
static int assign_meaning(const struct assigner *assigner, const char *meaning, struct error *error)
{
    struct words assignments = {0};
    words_split(&assignments, meaning, " ");
    int result = 0;
    for (size_t i = 0; result == 0 && i < assignments.count; i++) {
        char *text = assignments.items[i];
        const char *name = strsep(&text, "=");
        result = assign_named(assigner, name, text, error);
    }
    words_clear(&assignments);
    return result;
}

int assign(const struct assigner *assigner, const struct option *option, char *const *values,
           struct error *error)
{
    /* A launch from inside a rank stays on its host unless it names others itself. */
    if (option->flags & OPTION_NAMES_HOSTS && assigner->layer < LAYER_VARIABLE &&
        env_get(assigner->env, "ROLLCALL_RANK"))
        return 0;
    if (option->refusal)
        return FAIL(error, "not supported; %s", option->refusal);
    if (option->type)
        return assign_ours(assigner, option, values[0], error);
    bool wanted = true;
    if (!option->value && flag_type.parse(&wanted, values[0], NULL, error) < 0)
        return -1;
    if (!wanted)
        return 0;
    return option->means ? assign_meaning(assigner, option->means, error)
                         : option->translate(assigner, values, error);
}

int assign_foreign_variable(const struct assigner *assigner, const char *variable, const char *text,
                            struct error *error)
{
    const struct option *option = option_for_foreign_variable(variable);
    return option && *text ? assign(assigner, option, (char *[]){(char *)text}, error) : 0;
}

const struct provenance *provenance_of(const struct request *request, const char *name)
{
    return &request->provenance[option_find(name) - options];
}

void provenance_clear(struct request *request)
{
    for (size_t i = 0; request->provenance && i < option_count; i++) {
        words_clear(&request->provenance[i].values);
        free(request->provenance[i].origin);
    }
    free(request->provenance);
    request->provenance = NULL;
}

static void print_scalar(const char *text, FILE *out)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._";
    if (*text && !text[strspn(text, plain)])
        fputs(text, out);
    else
        json_write_string(out, text);
}

void provenance_print(const struct request *request, FILE *out)
{
    for (size_t i = 0; i < option_count; i++) {
        const struct option *option = &options[i];
        const struct provenance *provenance = &request->provenance[i];
        if (!option->type || option->flags & OPTION_COMMAND_LINE_ONLY)
            continue;
        const bool list = provenance->values.count && option->type->repeats != REPEAT_REPLACES;
        fprintf(out, "%s: %s", option->name, list ? "[" : "");
        for (size_t j = 0; j < provenance->values.count; j++) {
            fputs(j ? ", " : "", out);
            print_scalar(provenance->values.items[j], out);
        }
        if (!provenance->origin)
            fputs(option->type == &flag_type ? "no" : "~", out);
        fprintf(out, "%s  # %s\n", list ? "]" : "",
                provenance->origin ? provenance->origin : "default");
    }
}
