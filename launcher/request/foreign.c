#include "launcher/request/foreign.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/request/assign.h"
#include "util/process.h"

/* Takes over the text. */
static int assign_made(const struct assigner *assigner, const char *name, char *text,
                       struct error *error)
{
    const int result = assign_named(assigner, name, text, error);
    free(text);
    return result;
}

int translate_capital_n(const struct assigner *assigner, char *const *values, struct error *error)
{
    return rank_count_type.parse(&assigner->program->capital_n, values[0], NULL, error);
}

int translate_per_socket(const struct assigner *assigner, char *const *values, struct error *error)
{
    return assign_made(assigner, "map-by", xasprintf("ppr:%s:socket", values[0]), error);
}

/* SCore's HOSTSxRANKS. */
int translate_score_nodes(const struct assigner *assigner, char *const *values, struct error *error)
{
    const size_t length = strcspn(values[0], "xX");
    if (assign_made(assigner, "host-count", xstrndup(values[0], length), error) < 0)
        return -1;
    return assign_named(assigner, "ppn", values[0][length] ? values[0] + length + 1 : "1", error);
}

/* Ranks get the whole environment anyway, but this also sends a variable that each host would
 * otherwise keep for itself, or that -envnone would hold back. */
int translate_export(const struct assigner *assigner, char *const *values, struct error *error)
{
    if (strchr(values[0], '='))
        return assign_named(assigner, "env", values[0], error);
    const struct words *entries = &assigner->env->entries;
    for (size_t i = 0; i < entries->count; i++) {
        if (strchr(entries->items[i], '=') &&
            env_matches(entries->items[i], (const char *const[]){values[0], NULL}) &&
            assign_named(assigner, "env", entries->items[i], error) < 0)
            return -1;
    }
    return 0;
}

static int set_parameter(const struct assigner *assigner, const char *project, char *const *values,
                         struct error *error)
{
    char *variable = xasprintf("%s_MCA_%s", project, values[0]);
    int result = assign_made(assigner, "genv", xasprintf("%s=%s", variable, values[1]), error);
    if (result == 0)
        result = assign_foreign_variable(assigner, variable, values[1], error);
    free(variable);
    return result;
}

int translate_prte_mca(const struct assigner *assigner, char *const *values, struct error *error)
{
    return set_parameter(assigner, "PRTE", values, error);
}

int translate_pmix_mca(const struct assigner *assigner, char *const *values, struct error *error)
{
    return set_parameter(assigner, "PMIX", values, error);
}

int translate_mca(const struct assigner *assigner, char *const *values, struct error *error)
{
    /* Open MPI 5 hands its launcher's keys on under that launcher's prefix. */
    char *variable = xasprintf("PRTE_MCA_%s", values[0]);
    const int result = assign_foreign_variable(assigner, variable, values[1], error);
    free(variable);
    return result < 0 ? -1 : set_parameter(assigner, "OMPI", values, error);
}

int translate_launcher(const struct assigner *assigner, char *const *values, struct error *error)
{
    const char *name = values[0];
    if (strcmp(name, "rsh") == 0 && !assigner->request->settings.agent_exec &&
        assign_named(assigner, "agent-exec", "rsh", error) < 0)
        return -1;
    name = strcmp(name, "rsh") == 0    ? "ssh"
           : strcmp(name, "fork") == 0 ? "local"
           : strcmp(name, "pbs") == 0  ? "tm"
                                       : name;
    return assign_named(assigner, "agent", name, error);
}

/* Open MPI's is a command with arguments, and perhaps others after colons to fall back on. */
int translate_rsh_agent(const struct assigner *assigner, char *const *values, struct error *error)
{
    const char *search = env_get(assigner->env, "PATH");
    struct words *command = &assigner->request->rsh_command;
    struct words choices = {0};
    words_split(&choices, values[0], ":");
    bool found = false;
    for (size_t i = 0; !found && i < choices.count; i++) {
        words_clear(command);
        words_split(command, choices.items[i], " ");
        const char *name = command->count ? command->items[0] : "";
        char *path = process_find(name, search ? search : "", AT_FDCWD);
        found = path || (strchr(name, '/') && access(name, X_OK) == 0);
        free(path);
    }
    words_clear(&choices);
    return assign_named(assigner, "agent-exec", command->count ? command->items[0] : "", error);
}

int translate_cpu_bind(const struct assigner *assigner, char *const *values, struct error *error)
{
    static const char verbose[] = "verbose";
    const char *text = values[0];
    if (starts_with(text, verbose) && strchr(",", text[strlen(verbose)])) {
        text += strlen(verbose) + (text[strlen(verbose)] == ',');
        if (assign_named(assigner, "report-bindings", "yes", error) < 0)
            return -1;
        if (!*text)
            return 0;
    }
    return assign_named(assigner, "bind-to", text, error);
}

int translate_tag(const struct assigner *assigner, char *const *values, struct error *error)
{
    assigner->request->openmpi_tags = true;
    return assign_named(assigner, "label", values[0], error);
}

int translate_timestamp(const struct assigner *assigner, char *const *values, struct error *error)
{
    (void)values;
    return assign_named(assigner, "label-pattern", "[%r] %t ", error);
}

int translate_output_directory(const struct assigner *assigner, char *const *values,
                               struct error *error)
{
    struct evbuffer *pattern = evbuffer_new();
    for (const char *at = values[0]; *at; at++)
        evbuffer_add_printf(pattern, *at == '%' ? "%%%c" : "%c", *at);
    evbuffer_add_printf(pattern, "%s1/rank.%%r/%%s", *values[0] ? "/" : "");
    return assign_made(assigner, "output-pattern", buffer_to_string(pattern), error);
}

int translate_output(const struct assigner *assigner, char *const *values, struct error *error)
{
    struct words words = {0};
    words_split(&words, values[0], ",");
    int result = 0;
    for (size_t i = 0; result == 0 && i < words.count; i++) {
        char *word = words.items[i];
        if (strcasecmp(word, "tag") == 0)
            result = translate_tag(assigner, (char *[]){"yes"}, error);
        else if (strcasecmp(word, "timestamp") == 0)
            result = translate_timestamp(assigner, NULL, error);
        else
            result = FAIL(error,
                          "\"%s\" is not supported, only tag and timestamp; see "
                          "--label-pattern and --output-pattern",
                          word);
    }
    words_clear(&words);
    return result;
}

/* OSC's ranks then wrote straight to the PBS job's output, which is where ours goes too. */
int translate_no_stdout(const struct assigner *assigner, char *const *values, struct error *error)
{
    (void)values;
    return env_get(assigner->env, "PBS_JOBID")
               ? 0
               : assign_named(assigner, "outfile-pattern", "/dev/null", error);
}

int translate_fault_tolerance(const struct assigner *assigner, char *const *values,
                              struct error *error)
{
    const bool wanted = strcmp(values[0], "ulfm") == 0 || strcmp(values[0], "mpi") == 0;
    if (wanted && assign_named(assigner, "genv", "OMPI_MCA_mpi_ft_enable=1", error) < 0)
        return -1;
    return assign_named(assigner, "keep-going", wanted ? "yes" : values[0], error);
}
