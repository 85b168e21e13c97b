#include "launcher/node/seating.h"

#include <stdlib.h>

#include "launcher/plan/gpus.h"
#include "launcher/plan/survey.h"
#include "util/module.h"

struct seating {
    struct seat *seats;   /* by local rank; NULL if nothing is bound */
    struct rankset *cpus; /* the seats' own, side by side */
    size_t count;
};

static void report(struct tree *tree, const struct job *job, const struct seat *seat,
                   const struct topology *topology)
{
    struct rank_binding binding;
    rank_binding_describe(&binding, seat);
    char *words = rank_binding_format(&binding);
    char *picture = bind_draw(seat, topology);
    char *spawn = job->spawn ? xasprintf(" of spawn %u", job->spawn) : xstrdup("");
    tree_say(tree, FRAME_NOTE, "rank %u%s on %s: %s %s", seat->rank, spawn,
             layout_host_of(&job->layout, seat->rank), picture,
             binding.cpus || binding.memory || binding.gpus ? words : "not bound");
    free(spawn);
    free(picture);
    free(words);
    rank_binding_clear(&binding);
}

static int seat_all(struct seating *seating, struct tree *tree, const struct job *job,
                    uint32_t node, const struct env *env, struct error *error)
{
    const struct settings *settings = &job->request.settings;
    bool gpus = false;
    for (size_t i = 0; i < seating->count; i++)
        gpus |= bind_wants_gpus(job_program_of(job, seating->seats[i].rank));
    const struct topology_module *hwloc = module_load("topology", error);
    if (!hwloc)
        return -1;
    struct topology topology = {0};
    taken_import(&topology.taken);
    const bool seated =
        hwloc->load(&topology, gpus, settings->dry_run, error) == 0 &&
        bind_cpus(seating->seats, seating->count, job, &topology, error) == 0 &&
        (!gpus || bind_gpus(seating->seats, seating->count, job, &topology, env, error) == 0);
    for (size_t i = 0; seated && settings->report_bindings && i < seating->count; i++)
        report(tree, job, &seating->seats[i], &topology);
    if (seated && settings->dry_run) {
        struct evbuffer *body = evbuffer_new();
        survey_pack_answer(body, node, &topology, seating->seats, seating->count);
        tree_send(tree, FRAME_SURVEY, job->id, TO_HEAD, body);
    }
    taken_clear(&topology.taken);
    hwloc->clear(&topology);
    return seated ? 0 : -1;
}

struct seating *seating_create(struct tree *tree, const struct job *job,
                               const struct exchange_job *view, const struct env *env,
                               struct error *error)
{
    struct seating *seating = xcalloc(1, sizeof *seating);
    if (!job->request.settings.dry_run && !bind_is_wanted(job))
        return seating;
    seating->count = view->local_size;
    seating->seats = xcalloc(seating->count, sizeof *seating->seats);
    for (size_t i = 0; i < seating->count; i++)
        seating->seats[i].rank = view->local_ranks[i];
    if (seat_all(seating, tree, job, view->node, env, error) < 0) {
        seating_destroy(seating);
        return NULL;
    }
    seating->cpus = xcalloc(seating->count, sizeof *seating->cpus);
    for (size_t i = 0; i < seating->count; i++)
        seating->cpus[i] = seating->seats[i].cpus;
    return seating;
}

void seating_destroy(struct seating *seating)
{
    if (!seating)
        return;
    for (size_t i = 0; i < seating->count; i++)
        seat_clear(&seating->seats[i]);
    free(seating->seats);
    free(seating->cpus);
    free(seating);
}

const struct rankset *seating_cpus(const struct seating *seating)
{
    return seating->cpus;
}

static struct process_mask mask_of(const struct rankset *set)
{
    enum {
        WORD_BITS = 8 * sizeof(unsigned long)
    };
    if (!set->range_count)
        return (struct process_mask){0};
    const uint32_t end = set->ranges[set->range_count - 1].end;
    /* set_mempolicy ignores a mask's last bit, so there is always one to spare. */
    const size_t words = end / WORD_BITS + 1;
    unsigned long *bits = xcalloc(words, sizeof *bits);
    for (uint32_t bit = 0; bit < end; bit++)
        bits[bit / WORD_BITS] |= (unsigned long)rankset_has(set, bit) << bit % WORD_BITS;
    return (struct process_mask){bits, words * sizeof *bits};
}

void seating_prepare_rank(const struct seating *seating, uint32_t local_rank,
                          struct rank_setup *setup)
{
    if (!seating->seats)
        return;
    const struct seat *seat = &seating->seats[local_rank];
    setup->binding =
        (struct process_binding){mask_of(&seat->cpus), mask_of(&seat->memory), seat->interleaved};
    env_merge(&setup->env, &seat->gpus);
}
