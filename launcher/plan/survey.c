#include "launcher/plan/survey.h"

#include <stdlib.h>
#include <string.h>

void rank_binding_describe(struct rank_binding *binding, const struct seat *seat)
{
    *binding = (struct rank_binding){
        .cpus = seat->cpus.range_count ? rankset_format(&seat->cpus) : NULL,
        .memory = seat->memory.range_count ? rankset_format(&seat->memory) : NULL,
        .gpus =
            seat->gpus.entries.count ? xstrdup(strchr(seat->gpus.entries.items[0], '=') + 1) : NULL,
    };
}

void rank_binding_clear(struct rank_binding *binding)
{
    free(binding->cpus);
    free(binding->memory);
    free(binding->gpus);
}

char *rank_binding_format(const struct rank_binding *binding)
{
    struct words parts = {0};
    if (binding->cpus)
        words_take(&parts, xasprintf("cpus %s", binding->cpus));
    if (binding->memory)
        words_take(&parts, xasprintf("memory %s", binding->memory));
    if (binding->gpus)
        words_take(&parts, xasprintf("gpus %s", binding->gpus));
    char *text = parts.count ? words_join(&parts, ", ") : xstrdup("none");
    words_clear(&parts);
    return text;
}

void survey_pack_answer(struct evbuffer *out, uint32_t node, const struct topology *topology,
                        const struct seat *seats, size_t count)
{
    pack_u32(out, node);
    for (size_t level = 0; level < LEVELS; level++)
        pack_u32(out, (uint32_t)topology_count(topology, level));
    for (size_t i = 0; i < count; i++) {
        struct rank_binding binding;
        rank_binding_describe(&binding, &seats[i]);
        pack_u32(out, seats[i].rank);
        pack_string(out, binding.cpus);
        pack_string(out, binding.memory);
        pack_string(out, binding.gpus);
        rank_binding_clear(&binding);
    }
}

bool survey_add_answer(struct survey *survey, const struct layout *layout, struct reader *in)
{
    if (!survey->hosts) {
        survey->hosts = xcalloc(layout->nodes.count, sizeof *survey->hosts);
        survey->ranks = xcalloc(layout->size, sizeof *survey->ranks);
        survey->rank_count = layout->size;
    }
    struct host_size *host = &survey->hosts[unpack_below(in, (uint32_t)layout->nodes.count)];
    for (size_t level = 0; level < LEVELS; level++)
        host->objects[level] = unpack_u32(in);
    while (in->rest.size) {
        struct rank_binding *binding = &survey->ranks[unpack_below(in, layout->size)];
        rank_binding_clear(binding);
        binding->cpus = unpack_optional(in);
        binding->memory = unpack_optional(in);
        binding->gpus = unpack_optional(in);
    }
    return ++survey->answers == layout->nodes.count;
}

void survey_clear(struct survey *survey)
{
    for (size_t rank = 0; rank < survey->rank_count; rank++)
        rank_binding_clear(&survey->ranks[rank]);
    free(survey->ranks);
    free(survey->hosts);
    *survey = (struct survey){0};
}
