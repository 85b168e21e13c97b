#include "launcher/request/settle.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/request/assign.h"
#include "launcher/request/placement.h"
#include "wireup/wireup.h"

/* Of two options that say the same thing, the one from the stronger source holds. */
static bool yields_to(const struct request *request, const char *name, const char *other)
{
    return provenance_of(request, name)->layer < provenance_of(request, other)->layer;
}

/* Forgets an option's value, if another that says the same comes from a stronger source. */
static void give_way(struct request *request, const char *name, const char *other)
{
    const struct option *option = option_find(name);
    const bool launch = option->scope == SCOPE_LAUNCH;
    for (size_t i = 0; yields_to(request, name, other) && i < request->program_count; i++)
        value_clear(option->type->storage, option_field(option, launch ? (void *)&request->settings
                                                                       : &request->programs[i]));
}

static int settle_capital_n(struct request *request, struct error *error)
{
    const struct settings *settings = &request->settings;
    const struct assigner assigner = {
        .request = request, .layer = LAYER_COMMAND_LINE, .origin = "-N"};
    int result = 0;
    for (size_t i = 0; result == 0 && i < request->program_count; i++) {
        struct program *program = &request->programs[i];
        char *text = xasprintf("%u", program->capital_n);
        if (program->capital_n && settings->dialect == DIALECT_HYDRA)
            program->count = program->capital_n;
        else if (program->capital_n && provenance_of(request, "ppn")->layer == LAYER_COMMAND_LINE &&
                 settings->ranks_per_host != program->capital_n)
            result =
                FAIL(error, "-N %s: ranks for each host hold for all programs, and are already %u",
                     text, settings->ranks_per_host);
        else if (program->capital_n)
            result = assign_named(&assigner, "ppn", text, error);
        free(text);
    }
    return result;
}

static int settle_dialect(struct request *request, struct error *error)
{
    struct settings *settings = &request->settings;
    if (settings->dialect == DIALECT_ANY)
        return 0;
    const bool hydra = settings->dialect == DIALECT_HYDRA;
    if (settings->offer == OFFER_AUTO)
        settings->offer = hydra ? OFFER_PMI : OFFER_LAZY_PMIX;
    const struct assigner assigner = {.request = request, .origin = "--dialect"};
    const char *habit = hydra ? "run-on" : "unbuffered";
    return provenance_of(request, habit)->origin ? 0 : assign_named(&assigner, habit, "yes", error);
}

/* Two of OSC's values for --comm name no backend. */
static void settle_comm(struct request *request)
{
    struct settings *settings = &request->settings;
    char **name = &settings->backend.name;
    if (!*name || backend_find(*name))
        return;
    const bool none = strcasecmp(*name, "none") == 0;
    if (settings->offer == OFFER_AUTO || yields_to(request, "pmi", "comm"))
        settings->offer = none ? OFFER_NONE : OFFER_PMI;
    settings->run_on |= none;
    free(*name);
    *name = NULL;
}

static void settle_agent(struct request *request)
{
    struct settings *settings = &request->settings;
    const struct words *command = &request->rsh_command;
    if (command->count < 2 || strcmp(command->items[0], settings->agent_exec) != 0)
        return;
    struct words all = {0};
    words_extend(&all, &(struct words){command->items + 1, command->count - 1});
    words_extend(&all, &settings->agent_args);
    words_clear(&settings->agent_args);
    settings->agent_args = all;
}

static void settle_label(struct request *request)
{
    struct settings *settings = &request->settings;
    if (!settings->label)
        give_way(request, "label-pattern", "label");
    const bool tags = request->openmpi_tags && settings->dialect == DIALECT_OPENMPI;
    if (settings->label && !settings->label_pattern)
        settings->label_pattern = xstrdup(tags ? "[1,%r]<%s>:" : "[%r] ");
}

static int settle_mapping(struct request *request, struct error *error)
{
    struct settings *settings = &request->settings;
    struct mapping mapping;
    if (mapping_parse(&mapping, settings->map_by, error) < 0)
        return -1;
    if (mapping.per_object)
        give_way(request, "map-by", "ppn");
    if (mapping.cpus)
        give_way(request, "cpus-per-rank", "map-by");
    if (!settings->map_by)
        mapping = (struct mapping){.level = LEVEL_SLOT};
    if (mapping.oversubscribe && !yields_to(request, "map-by", "oversubscribe"))
        settings->oversubscribe = mapping.oversubscribe;
    settings->no_local |= mapping.no_local;
    if (mapping.per_object && settings->ranks_per_host && !yields_to(request, "ppn", "map-by") &&
        (mapping.level != LEVEL_HOST || mapping.per_object != settings->ranks_per_host))
        return FAIL(error, "--ppn and --map-by %s both say how many ranks a host gets",
                    settings->map_by);
    if (mapping.per_object)
        settings->ranks_per_host = mapping.level == LEVEL_HOST ? mapping.per_object : 0;
    for (size_t i = 0; i < request->program_count; i++) {
        struct program *program = &request->programs[i];
        program->cpus = program->cpus ? program->cpus : mapping.cpus;
        /* To ask for a part of the host, and not for binding to it, would have no effect. */
        const bool local_memory = program->memory && strcasecmp(program->memory, "local") == 0;
        const enum level level = program->cpus
                                     ? (mapping.level == LEVEL_THREAD ? LEVEL_THREAD : LEVEL_CORE)
                                 : mapping.level < LEVEL_HOST ? mapping.level
                                 : local_memory               ? LEVEL_NUMA
                                                              : LEVEL_SLOT;
        if (!program->bind_to && level != LEVEL_SLOT && !settings->rankfile)
            program->bind_to = xstrdup(level_name(level));
    }
    return 0;
}

/* A rank file leaves these nothing to decide. It does override defaults for them. */
static int check_rankfile(const struct request *request, struct error *error)
{
    static const char *const rivals[] = {"ppn",     "map-by",        "rank-by", "host-count",
                                         "nolocal", "cpus-per-rank", "bind-to"};
    for (size_t i = 0; request->settings.rankfile && i < COUNT_OF(rivals); i++) {
        const struct provenance *rival = provenance_of(request, rivals[i]);
        if (rival->origin && !yields_to(request, rivals[i], "rankfile") &&
            strcasecmp(rival->values.items[0], "none") != 0)
            return FAIL(error, "--%s cannot be honoured with --rankfile, which places every rank",
                        rivals[i]);
    }
    return 0;
}

int request_settle(struct request *request, struct error *error)
{
    struct settings *settings = &request->settings;
    if (settings->json && !settings->dry_run)
        return FAIL(error,
                    "--json goes with --dry-run; --report FILE gives a job's result as JSON");
    static const char *const rivals[][2] = {
        {"host", "hostfile"},
        {"host", "rankfile"},
        {"envlist", "genvlist"},
        {"outfile-pattern", "output-pattern"},
        {"errfile-pattern", "output-pattern"},
    };
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        give_way(request, rivals[i][0], rivals[i][1]);
    settings->no_pool &= !yields_to(request, "no-pool", "pool");
    settle_comm(request);
    settle_agent(request);
    settle_label(request);
    if (settle_dialect(request, error) < 0 || settle_capital_n(request, error) < 0 ||
        check_rankfile(request, error) < 0 || settle_mapping(request, error) < 0)
        return -1;
    return backend_check_settings(&settings->backend, error);
}
