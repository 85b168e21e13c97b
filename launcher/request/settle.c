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

static void settle_dialect(struct request *request)
{
    struct settings *settings = &request->settings;
    for (size_t i = 0; i < request->program_count; i++) {
        struct program *program = &request->programs[i];
        if (program->capital_n)
            *(settings->dialect == DIALECT_HYDRA ? &program->count : &settings->ranks_per_host) =
                program->capital_n;
    }
    if (settings->dialect == DIALECT_HYDRA && !provenance_of(request, "run-on")->origin)
        settings->run_on = true;
    if (settings->dialect == DIALECT_OPENMPI && !provenance_of(request, "unbuffered")->origin)
        settings->unbuffered = true;
    if (settings->dialect != DIALECT_ANY && settings->offer == OFFER_AUTO)
        settings->offer = settings->dialect == DIALECT_HYDRA ? OFFER_PMI : OFFER_LAZY_PMIX;
}

/* Two of OSC's values for --comm name no backend. */
static void settle_comm(struct settings *settings)
{
    char **name = &settings->backend.name;
    if (!*name || backend_find(*name))
        return;
    const bool none = strcasecmp(*name, "none") == 0;
    if (settings->offer == OFFER_AUTO)
        settings->offer = none ? OFFER_NONE : OFFER_PMI;
    settings->run_on |= none;
    free(*name);
    *name = NULL;
}

static void settle_label(struct request *request)
{
    struct settings *settings = &request->settings;
    if (!settings->label && yields_to(request, "label-pattern", "label")) {
        free(settings->label_pattern);
        settings->label_pattern = NULL;
    }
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
    if (mapping.oversubscribe && !yields_to(request, "map-by", "oversubscribe"))
        settings->oversubscribe = mapping.oversubscribe;
    settings->no_local |= mapping.no_local;
    if (mapping.per_object && settings->ranks_per_host && !yields_to(request, "ppn", "map-by") &&
        !yields_to(request, "map-by", "ppn") &&
        (mapping.level != LEVEL_HOST || mapping.per_object != settings->ranks_per_host))
        return FAIL(error, "--ppn and --map-by %s both say how many ranks a host gets",
                    settings->map_by);
    if (mapping.per_object && !yields_to(request, "map-by", "ppn"))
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

int request_settle(struct request *request, struct error *error)
{
    struct settings *settings = &request->settings;
    if (settings->json && !settings->dry_run)
        return FAIL(error,
                    "--json goes with --dry-run; --report FILE gives a job's result as JSON");
    /* Hosts from a weaker source would otherwise have to be in the file. */
    if (yields_to(request, "host", "hostfile") || yields_to(request, "host", "rankfile"))
        words_clear(&request->programs[0].hosts);
    settle_comm(settings);
    settle_dialect(request);
    settle_label(request);
    if (settle_mapping(request, error) < 0)
        return -1;
    return backend_check_settings(&settings->backend, error);
}
