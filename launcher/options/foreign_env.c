/* Other launchers' ways to set the ranks' variables, and Open MPI's parameters among them. */
#include <stdlib.h>
#include <string.h>

#include "launcher/options/foreign.h"
#include "launcher/options/foreign_variables.h"
#include "launcher/sched/host_variables.h"
#include "util/textfile.h"
#include "wireup/pmix/mca.h"

/* A file or a variable does not replace what is already set for all programs. */
static int export(const struct assigner *assigner, const char *option, const char *entry,
                  struct error *error)
{
    const bool yields = assigner->layer < LAYER_JOB_FILE;
    if (yields &&
        (env_get(&assigner->options->job.env, entry) || env_get(&assigner->common->run.env, entry)))
        return assigner->setting ? foreign_unused(assigner->setting, "overridden (--genv)") : 0;
    return assign_named(assigner, option, entry, error);
}

/* Ranks get the whole environment anyway, but a bare name also sends a variable that each host
 * would otherwise keep for itself, or that -envnone would hold back. */
static int export_matching(const struct assigner *assigner, const char *option, const char *text,
                           struct error *error)
{
    if (strchr(text, '='))
        return export(assigner, option, text, error);
    const struct words *entries = &assigner->env->entries;
    for (size_t i = 0; i < entries->count; i++) {
        if (strchr(entries->items[i], '=') &&
            env_matches(entries->items[i], (const char *const[]){text, NULL}) &&
            export(assigner, option, entries->items[i], error) < 0)
            return -1;
    }
    return 0;
}

static int export_each(const struct assigner *assigner, const char *list, const char *separators,
                       struct error *error)
{
    AUTO(words_clear) struct words items = {0};
    words_split(&items, list, separators);
    for (size_t i = 0; i < items.count; i++) {
        if (export_matching(assigner, "genv", items.items[i], error) < 0)
            return -1;
    }
    return 0;
}

int translate_export(const struct assigner *assigner, char *const *values, struct error *error)
{
    return export_matching(assigner, "env", values[0], error);
}

static int export_list(const struct assigner *assigner, const char *list, const char *delimiter,
                       struct error *error)
{
    AUTO(words_clear) struct words items = {0};
    words_split(&items, list, delimiter);
    /* The last of a name wins, and here the first to be set stays. */
    for (size_t i = items.count; i-- > 0;) {
        if (export_matching(assigner, "genv", items.items[i], error) < 0)
            return -1;
    }
    return 0;
}

int translate_export_list(const struct assigner *assigner, char *const *values, struct error *error)
{
    static const char name[] = "OMPI_MCA_mca_base_env_list_delimiter";
    const char *delimiter = mca_get(&assigner->options->job.env, assigner->env, name);
    return export_list(assigner, values[0], delimiter && *delimiter ? delimiter : ";", error);
}

int translate_file_exports(const struct assigner *assigner, char *const *values,
                           struct error *error)
{
    return export_list(assigner, values[0], ";", error);
}

/* PALS adds these to whatever else it passes on. */
int translate_pals_list(const struct assigner *assigner, char *const *values, struct error *error)
{
    return export_each(assigner, values[0], ",", error);
}

int translate_inheritance(const struct assigner *assigner, char *const *values, struct error *error)
{
    if (strcmp(values[0], "all") == 0)
        return 0;
    return strcmp(values[0], "none") == 0 ? assign_named(assigner, "genvlist", ",", error)
                                          : FAIL(error, "\"%s\" is not all or none", values[0]);
}

/* Lists all the variables that would be passed on, but those that `unwanted` matches. */
static int pass_on_others(const struct assigner *assigner, const char *option, const char *listed,
                          const char *unwanted, struct error *error)
{
    AUTO(words_clear) struct words wanted = {0};
    AUTO(words_clear) struct words excluded = {0};
    AUTO(words_clear) struct words names = {0};
    words_split(&wanted, listed ? listed : "*", ",");
    words_split(&excluded, unwanted, ",");
    const struct words *entries = &assigner->env->entries;
    for (size_t i = 0; i < entries->count; i++) {
        const char *entry = entries->items[i];
        /* A login's variable is listed by a pattern, as its name would send it elsewhere. */
        if (env_matches(entry, (const char *const *)wanted.items) &&
            !env_matches(entry, (const char *const *)excluded.items))
            words_take(&names, xasprintf("%.*s%s", (int)strcspn(entry, "="), entry,
                                         host_variables_of_login(entry) ? "=*" : ""));
    }
    AUTO_FREE char *list = words_join(&names, ",");
    return assign_named(assigner, option, *list ? list : ",", error);
}

int translate_exclusion(const struct assigner *assigner, char *const *values, struct error *error)
{
    const char *own = assigner->program->run.inherited;
    return pass_on_others(assigner, "envlist", own ? own : assigner->options->job.inherited,
                          values[0], error);
}

int translate_global_exclusion(const struct assigner *assigner, char *const *values,
                               struct error *error)
{
    return pass_on_others(assigner, "genvlist", assigner->options->job.inherited, values[0], error);
}

/* Adds to the front or the back of a variable, for all programs. */
static int extend(const struct assigner *assigner, const char *name, char separator,
                  const char *more, bool in_front, struct error *error)
{
    const char *old = mca_get(&assigner->options->job.env, assigner->env, name);
    AUTO_FREE char *entry = old && *old ? xasprintf("%s=%s%c%s", name, in_front ? more : old,
                                                    separator, in_front ? old : more)
                                        : xasprintf("%s=%s", name, more);
    /* With a file of programs the command line is read twice. */
    return assigner->again ? 0 : assign_named(assigner, "genv", entry, error);
}

/* The first value is NAME[SEPARATOR]. */
static int extend_named(const struct assigner *assigner, char *const *values, bool in_front,
                        struct error *error)
{
    const size_t length = strcspn(values[0], "[=");
    const char *rest = values[0] + length;
    if (!length || strlen(rest) != 3 || rest[0] != '[' || rest[2] != ']')
        return FAIL(error, "\"%s\" is not a name and its separator, as in PATH[:]", values[0]);
    AUTO_FREE char *name = xstrndup(values[0], length);
    return extend(assigner, name, rest[1], values[1], in_front, error);
}

int translate_prepend(const struct assigner *assigner, char *const *values, struct error *error)
{
    return extend_named(assigner, values, true, error);
}

int translate_append(const struct assigner *assigner, char *const *values, struct error *error)
{
    return extend_named(assigner, values, false, error);
}

/* Open MPI's is where it is installed. In other launchers it is a label or a flag. */
int translate_prefix(const struct assigner *assigner, char *const *values, struct error *error)
{
    if (*values[0] != '/')
        return FAIL(error, "not supported; only Open MPI's meaning is, with an absolute path. "
                           "For labels, use --label-pattern");
    AUTO_FREE char *programs = xasprintf("%s/bin", values[0]);
    AUTO_FREE char *libraries = xasprintf("%s/lib", values[0]);
    return extend(assigner, "PATH", ':', programs, true, error) < 0
               ? -1
               : extend(assigner, "LD_LIBRARY_PATH", ':', libraries, true, error);
}

void foreign_request(const struct assigner *assigner, const char *name, const char *value)
{
    const enum layer layer =
        assigner->layer == LAYER_COMMAND_LINE ? LAYER_PARAMETER : assigner->layer;
    foreign_variables_offer(assigner->options,
                            (struct foreign_setting){.name = (char *)name,
                                                     .value = (char *)value,
                                                     .origin = (char *)assigner->origin,
                                                     .layer = layer,
                                                     .requested = true});
}

static int set_parameter(const struct assigner *assigner, const char *project, char *const *values,
                         struct error *error)
{
    AUTO_FREE char *variable = xasprintf("%s_MCA_%s", project, values[0]);
    AUTO_FREE char *entry = xasprintf("%s=%s", variable, values[1]);
    foreign_request(assigner, variable, values[1]);
    return assign_named(assigner, "genv", entry, error);
}

/* Open MPI 4 takes off the double quotes around a value. */
int translate_mca(const struct assigner *assigner, char *const *values, struct error *error)
{
    const char *text = values[1];
    const char *closing = *text == '"' ? strchr(text + 1, '"') : NULL;
    AUTO_FREE char *value =
        closing && !closing[1] ? xstrndup(text + 1, strlen(text) - 2) : xstrdup(text);
    return set_parameter(assigner, "OMPI", (char *[]){values[0], value}, error);
}

int translate_prte_mca(const struct assigner *assigner, char *const *values, struct error *error)
{
    return set_parameter(assigner, "PRTE", values, error);
}

int translate_pmix_mca(const struct assigner *assigner, char *const *values, struct error *error)
{
    return set_parameter(assigner, "PMIX", values, error);
}

static int take_tune_line(void *owner, char *line, struct error *error)
{
    struct mca_lines *file = owner;
    return mca_read_line(file, MCA_OPENMPI, line)
               ? 0
               : FAIL(error, "expected `name = value`, `--mca name value` or `-x NAME`");
}

/* Ranks get its parameters as variables, so their hosts need not have the file. */
static int read_tune_file(struct assigner assigner, const char *path, struct error *error)
{
    assigner.layer = LAYER_VARIABLE;
    assigner.origin = path;
    struct mca_lines file = {0};
    int result = textfile_read(path, CONFIG_MOST_MIB, take_tune_line, &file, error);
    for (size_t i = 0; result == 0 && i < file.parameters.entries.count; i++) {
        const char *entry = file.parameters.entries.items[i];
        AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
        if (!env_get(&assigner.options->job.env, name))
            foreign_request(&assigner, name, entry + strlen(name) + 1);
        result = export(&assigner, "genv", entry, error);
    }
    for (size_t i = file.exports.count; result == 0 && i-- > 0;)
        result = export_matching(&assigner, "genv", file.exports.items[i], error);
    env_clear(&file.parameters);
    words_clear(&file.exports);
    return result;
}

/* Of several files the first wins. Intel's option of this name is for its library alone. */
int translate_tune(const struct assigner *assigner, char *const *values, struct error *error)
{
    const char *suffix = strrchr(values[0], '.');
    if (assigner->options->job.dialect == DIALECT_INTEL || (suffix && strcmp(suffix, ".dat") == 0))
        return assign_formatted(assigner, "genv", error, "I_MPI_TUNING_BIN=%s", values[0]);
    AUTO(words_clear) struct words paths = {0};
    words_split(&paths, values[0], ",:");
    for (size_t i = 0; !assigner->again && i < paths.count; i++) {
        if (read_tune_file(*assigner, paths.items[i], error) < 0)
            return -1;
    }
    return 0;
}
