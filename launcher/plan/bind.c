#include "launcher/plan/bind.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/plan/rankfile.h"

/* Where a rank has been put: from this place in the topology's list of CPUs. */
struct claim {
    size_t first;
    size_t turn; /* for --rank-by: how many ranks were in its object before it */
    struct rankset cpus;
};

struct binder {
    const struct job *job;
    const struct topology *topology;
    bool *taken; /* by place in the list; it lasts from one program to the next */
    struct error *error;
};

/* How one program's ranks are dealt out: `width` units each, from the domains in turn. */
struct deal {
    enum level unit;
    enum level domain;
    enum level widen_to;
    uint32_t width;
    uint32_t per_domain; /* 0 for one at a time */
    bool may_share;
};

/* The end of the object that the CPU is in. */
static size_t end_of(const struct topology *topology, size_t cpu, enum level level)
{
    do
        cpu++;
    while (cpu < topology->cpu_count && !topology_starts_object(topology, cpu, level));
    return cpu;
}

static size_t start_of(const struct topology *topology, size_t cpu, enum level level)
{
    while (!topology_starts_object(topology, cpu, level))
        cpu--;
    return cpu;
}

/* No rank has the unit, and no other job has any of what a rank there would be bound to. */
static bool is_free(const struct binder *binder, const struct deal *deal, size_t unit)
{
    const struct topology *topology = binder->topology;
    const size_t end = end_of(topology, unit, deal->unit);
    if (memchr(binder->taken + unit, true, end - unit))
        return false;
    if (!topology->taken.cpus.range_count)
        return true;
    const size_t wide_end = end_of(topology, end - 1, deal->widen_to);
    for (size_t cpu = start_of(topology, unit, deal->widen_to); cpu < wide_end; cpu++) {
        if (rankset_has(&topology->taken.cpus, topology->cpus[cpu].number))
            return false;
    }
    return true;
}

/* Takes the first free units of the domain that starts at `first`, if it has enough. */
static bool claim_in(struct binder *binder, const struct deal *deal, size_t first,
                     struct claim *claim)
{
    const struct topology *topology = binder->topology;
    const size_t end = end_of(topology, first, deal->domain);
    uint32_t free_units = 0;
    for (size_t unit = first; unit < end && free_units < deal->width;
         unit = end_of(topology, unit, deal->unit))
        free_units += is_free(binder, deal, unit);
    if (free_units < deal->width)
        return false;
    for (size_t unit = first; free_units > 0; unit = end_of(topology, unit, deal->unit)) {
        const size_t unit_end = end_of(topology, unit, deal->unit);
        if (!is_free(binder, deal, unit))
            continue;
        if (free_units-- == deal->width)
            claim->first = unit;
        memset(binder->taken + unit, true, unit_end - unit);
        const size_t wide_end = end_of(topology, unit_end - 1, deal->widen_to);
        for (size_t cpu = start_of(topology, unit, deal->widen_to); cpu < wide_end; cpu++)
            rankset_add(&claim->cpus, topology->cpus[cpu].number);
    }
    return true;
}

static size_t next_domain(const struct topology *topology, size_t domain, enum level level)
{
    const size_t end = end_of(topology, domain, level);
    return end < topology->cpu_count ? end : 0;
}

/* Tries the domain, and unless each is owed a fixed number of ranks, the ones after it. */
static bool claim_from(struct binder *binder, const struct deal *deal, size_t *domain,
                       struct claim *claim)
{
    const size_t start = *domain;
    do {
        if (claim_in(binder, deal, *domain, claim))
            return true;
        if (!deal->per_domain)
            *domain = next_domain(binder->topology, *domain, deal->domain);
    } while (*domain != start);
    return false;
}

static size_t most_units_in_a_domain(const struct topology *topology, const struct deal *deal)
{
    size_t most = 0;
    for (size_t cpu = 0, units = 0; cpu < topology->cpu_count; cpu++) {
        units = topology_starts_object(topology, cpu, deal->domain)
                    ? 1
                    : units + topology_starts_object(topology, cpu, deal->unit);
        most = units > most ? units : most;
    }
    return most;
}

static int explain_misfit(const struct binder *binder, const struct deal *deal, uint32_t rank)
{
    const size_t units = most_units_in_a_domain(binder->topology, deal);
    const bool whole_host = deal->domain == LEVEL_HOST;
    return FAIL(binder->error,
                "rank %u does not fit: it needs %u free %s%s, and the job may use %zu %s%s%s", rank,
                deal->width, level_name(deal->unit), deal->width > 1 ? "s" : "", units,
                whole_host ? "here" : "in one ", whole_host ? "" : level_name(deal->domain),
                deal->width > units ? "" : "; --oversubscribe lets ranks share");
}

static int deal_out(struct binder *binder, const struct deal *deal, const struct seat *seats,
                    struct claim *claims, size_t count)
{
    const struct topology *topology = binder->topology;
    size_t domain = 0;
    for (size_t i = 0; i < count; i++) {
        bool placed = claim_from(binder, deal, &domain, &claims[i]);
        /* In a pool it is better to wait for other jobs' CPUs than to crowd onto the rest. */
        if (!placed && deal->may_share && !topology->taken.cpus.range_count) {
            const size_t first = deal->per_domain ? domain : 0;
            const size_t end =
                deal->per_domain ? end_of(topology, domain, deal->domain) : topology->cpu_count;
            memset(binder->taken + first, false, end - first);
            placed = claim_from(binder, deal, &domain, &claims[i]);
        }
        if (!placed)
            return explain_misfit(binder, deal, seats[i].rank);
        if (!deal->per_domain || (i + 1) % deal->per_domain == 0)
            domain = next_domain(topology, domain, deal->domain);
    }
    return 0;
}

static struct deal choose_deal(const struct job *job, const struct program *program,
                               const struct binding *binding, const struct mapping *mapping)
{
    const bool by_thread = binding->level == LEVEL_THREAD || mapping->level == LEVEL_THREAD;
    struct deal deal = {
        .unit = binding->count ? binding->level
                : by_thread    ? LEVEL_THREAD
                               : LEVEL_CORE,
        .widen_to = binding->level,
        .width = binding->count  ? binding->count
                 : program->cpus ? program->cpus
                                 : 1,
        .domain = mapping->level < LEVEL_HOST ? mapping->level : binding->level,
        .may_share = binding->may_share || bind_may_share(job),
    };
    /* Ranks that are bound to a whole socket share it by design. */
    deal.may_share |= binding->level > deal.unit && binding->level > LEVEL_CORE && !program->cpus;
    if (mapping->per_object && mapping->level < LEVEL_HOST) {
        deal.per_domain = mapping->per_object;
        deal.may_share |= deal.domain == deal.unit && deal.per_domain > 1;
    }
    if (deal.domain < deal.unit ||
        (deal.domain == deal.unit && (!deal.per_domain || deal.width > 1)) ||
        (deal.domain == LEVEL_CORE && deal.width > 1)) {
        deal.domain = LEVEL_HOST;
        deal.per_domain = 0;
    }
    if (deal.widen_to < deal.unit)
        deal.widen_to = deal.unit;
    return deal;
}

static int compare_claims(const void *one, const void *other)
{
    const struct claim *left = one;
    const struct claim *right = other;
    if (left->turn != right->turn)
        return left->turn < right->turn ? -1 : 1;
    return (left->first > right->first) - (left->first < right->first);
}

/* --rank-by: along the CPUs, or to each object in turn. */
static void reorder(const struct topology *topology, enum level level, struct claim *claims,
                    size_t count)
{
    if (level >= LEVEL_HOST)
        return;
    qsort(claims, count, sizeof *claims, compare_claims);
    for (size_t i = 1; level > LEVEL_THREAD && i < count; i++) {
        if (topology->cpus[claims[i].first].objects[level] ==
            topology->cpus[claims[i - 1].first].objects[level])
            claims[i].turn = claims[i - 1].turn + 1;
    }
    qsort(claims, count, sizeof *claims, compare_claims);
}

static int bind_to_objects(struct binder *binder, const struct program *program,
                           const struct binding *binding, struct seat *seats, size_t count)
{
    const struct settings *settings = &binder->job->request.settings;
    struct mapping mapping;
    enum level ranking;
    if (mapping_parse(&mapping, settings->map_by, binder->error) < 0 ||
        ranking_parse(&ranking, settings->rank_by, binder->error) < 0)
        return -1;
    if (binding->count && program->cpus && binding->count != program->cpus)
        return FAIL(binder->error, "--bind-to %s and --cpus-per-rank %u disagree", program->bind_to,
                    program->cpus);
    const struct deal deal = choose_deal(binder->job, program, binding, &mapping);
    struct claim *claims = xcalloc(count, sizeof *claims);
    const int result = deal_out(binder, &deal, seats, claims, count);
    if (result == 0)
        reorder(binder->topology, ranking, claims, count);
    for (size_t i = 0; i < count; i++)
        seats[i].cpus = claims[i].cpus;
    free(claims);
    return result;
}

static struct rankset all_cpus(const struct topology *topology)
{
    struct rankset all = {0};
    for (size_t i = 0; i < topology->cpu_count; i++)
        rankset_add(&all, topology->cpus[i].number);
    return all;
}

static int compare_numbers(const void *one, const void *other)
{
    return (int)((const struct cpu *)one)->number - (int)((const struct cpu *)other)->number;
}

/* The same as by hardware thread, on a list that is in the kernel's order. */
static int bind_by_depth(struct binder *binder, const struct program *program, struct seat *seats,
                         size_t count)
{
    struct topology numbered = {.cpu_count = binder->topology->cpu_count,
                                .taken = binder->topology->taken};
    numbered.cpus = xcalloc(numbered.cpu_count, sizeof *numbered.cpus);
    for (size_t i = 0; i < numbered.cpu_count; i++)
        numbered.cpus[i] =
            (struct cpu){.number = binder->topology->cpus[i].number, .objects = {(uint32_t)i}};
    qsort(numbered.cpus, numbered.cpu_count, sizeof *numbered.cpus, compare_numbers);
    struct binder flat = *binder;
    flat.topology = &numbered;
    const struct binding by_thread = {.kind = BIND_OBJECT, .level = LEVEL_THREAD};
    const int result = bind_to_objects(&flat, program, &by_thread, seats, count);
    free(numbered.cpus);
    return result;
}

const struct rankset *bind_listed(const struct number_lists *lists, size_t position,
                                  const struct job *job, const char *what, struct error *error)
{
    if (lists->count && (position < lists->count || bind_may_share(job)))
        return &lists->sets[position % lists->count];
    error_set(
        error,
        "the list of %ss has %zu item%s, too few for this host's ranks; --oversubscribe repeats it",
        what, lists->count, lists->count > 1 ? "s" : "");
    return NULL;
}

size_t bind_position(const struct seat *seats, size_t index, const struct job *job, size_t field)
{
    const char *list =
        *(char *const *)((const char *)job_program_of(job, seats[index].rank) + field);
    size_t position = 0;
    for (size_t i = 0; i < index; i++) {
        const char *other =
            *(char *const *)((const char *)job_program_of(job, seats[i].rank) + field);
        position += list && other && strcmp(list, other) == 0;
    }
    return position;
}

/* Takes a rank's item of a list, which must be within `allowed`. */
static int take_listed(const struct binder *binder, const struct number_lists *lists,
                       size_t position, const struct rankset *allowed, const char *what,
                       struct rankset *set)
{
    const struct rankset *listed = bind_listed(lists, position, binder->job, what, binder->error);
    if (!listed)
        return -1;
    for (size_t i = 0; i < listed->range_count; i++) {
        for (uint32_t number = listed->ranges[i].first; number < listed->ranges[i].end; number++) {
            if (rankset_has(allowed, number))
                continue;
            char *ours = rankset_format(allowed);
            error_set(binder->error, "%s %u is not one of those that the job may use: %s", what,
                      number, ours);
            free(ours);
            return -1;
        }
    }
    rankset_add_set(set, listed);
    return 0;
}

static int bind_memory(const struct binder *binder, const struct program *program,
                       struct seat *seat, size_t position)
{
    const struct topology *topology = binder->topology;
    enum memory_policy policy;
    struct number_lists lists = {0};
    int result = memory_parse(&policy, &lists, program->memory, binder->error);
    for (const struct cpu *cpu = topology->cpus; cpu < topology->cpus + topology->cpu_count;
         cpu++) {
        const bool own = !seat->cpus.range_count || rankset_has(&seat->cpus, cpu->number);
        if (policy == MEMORY_INTERLEAVED || (policy == MEMORY_LOCAL && own))
            rankset_add(&seat->memory, cpu->memory);
    }
    if (result == 0 && policy == MEMORY_LISTED)
        result =
            take_listed(binder, &lists, position, &topology->memory, "NUMA node", &seat->memory);
    seat->interleaved = policy == MEMORY_INTERLEAVED;
    number_lists_clear(&lists);
    return result;
}

static bool is_wanted(const char *value)
{
    return value && strcasecmp(value, "none") != 0;
}

/* Open MPI binds unasked, as long as there is a core for each rank. */
static const char *binding_for(const struct binder *binder, const struct program *program,
                               size_t host_ranks)
{
    const struct job *job = binder->job;
    if (program->bind_to || job->request.settings.dialect != DIALECT_OPENMPI ||
        host_ranks > topology_count(binder->topology, LEVEL_CORE))
        return program->bind_to;
    if (job->layout.size <= 2)
        return "core";
    /* In a pool a socket would be the job's alone, however few of its cores it needs. */
    return job->request.settings.agent == AGENT_POOL ? NULL : "socket";
}

/* Binds seats `first` to `end`, which run one program. */
static int bind_program(struct binder *binder, const struct program *program, struct seat *seats,
                        size_t first, size_t end, size_t host_ranks)
{
    const struct words *slots = &binder->job->rank_slots;
    struct rankset allowed = all_cpus(binder->topology);
    const bool by_rankfile = slots->count && (!program->bind_to || is_wanted(program->bind_to));
    struct binding binding;
    int result = binding_parse(
        &binding, slots->count ? NULL : binding_for(binder, program, host_ranks), binder->error);
    if (result == 0 && binding.kind == BIND_OBJECT)
        result = bind_to_objects(binder, program, &binding, seats + first, end - first);
    if (result == 0 && binding.kind == BIND_DEPTH)
        result = bind_by_depth(binder, program, seats + first, end - first);
    for (size_t i = first; result == 0 && i < end; i++) {
        struct seat *seat = &seats[i];
        if (binding.kind == BIND_LIST)
            result =
                take_listed(binder, &binding.lists,
                            bind_position(seats, i, binder->job, offsetof(struct program, bind_to)),
                            &allowed, "CPU", &seat->cpus);
        if (by_rankfile && rankfile_find_cpus(slots->items[seat->rank], binder->topology,
                                              &seat->cpus, binder->error) < 0)
            result = FAIL_WITHIN(binder->error, "rank %u: ", seat->rank);
        if (result == 0 && program->memory)
            result =
                bind_memory(binder, program, seat,
                            bind_position(seats, i, binder->job, offsetof(struct program, memory)));
    }
    number_lists_clear(&binding.lists);
    rankset_clear(&allowed);
    return result;
}

int bind_cpus(struct seat *seats, size_t count, const struct job *job,
              const struct topology *topology, struct error *error)
{
    struct binder binder = {job, topology, xcalloc(topology->cpu_count, sizeof(bool)), error};
    int result = 0;
    for (size_t first = 0, end = 0; result == 0 && first < count; first = end) {
        const struct program *program = job_program_of(job, seats[first].rank);
        while (end < count && job_program_of(job, seats[end].rank) == program)
            end++;
        result = bind_program(&binder, program, seats, first, end, count);
    }
    for (size_t i = 0; result == 0 && i < count; i++) {
        uint32_t cpu;
        if (rankset_meet(&seats[i].cpus, &topology->taken.cpus, &cpu))
            result = FAIL(error, "another job has CPU %u", cpu);
    }
    free(binder.taken);
    return result;
}

bool bind_may_share(const struct job *job)
{
    const struct settings *settings = &job->request.settings;
    return settings->oversubscribe == ANSWER_YES ||
           (settings->dialect == DIALECT_HYDRA && settings->oversubscribe != ANSWER_NO);
}

bool bind_wants_gpus(const struct program *program)
{
    return program->gpu_bind ? is_wanted(program->gpu_bind) : program->gpus > 0;
}

bool bind_is_wanted(const struct job *job)
{
    const struct request *request = &job->request;
    for (size_t i = 0; i < request->program_count; i++) {
        const struct program *program = &request->programs[i];
        if (is_wanted(program->bind_to) || is_wanted(program->memory) || bind_wants_gpus(program) ||
            (!program->bind_to && request->settings.dialect == DIALECT_OPENMPI))
            return true;
    }
    return job->rank_slots.count || request->settings.report_bindings;
}

void seat_clear(struct seat *seat)
{
    rankset_clear(&seat->cpus);
    rankset_clear(&seat->memory);
    env_clear(&seat->gpus);
}

void seat_add_to_taken(const struct seat *seat, struct taken *taken)
{
    rankset_add_set(&taken->cpus, &seat->cpus);
    if (seat->gpus.entries.count)
        words_split(&taken->gpus, strchr(seat->gpus.entries.items[0], '=') + 1, ",");
}

char *bind_draw(const struct seat *seat, const struct topology *topology)
{
    struct evbuffer *picture = evbuffer_new();
    for (size_t cpu = 0; cpu < topology->cpu_count; cpu++) {
        const bool own =
            !seat->cpus.range_count || rankset_has(&seat->cpus, topology->cpus[cpu].number);
        evbuffer_add_printf(picture, "%s%c",
                            cpu == 0                                              ? "["
                            : topology_starts_object(topology, cpu, LEVEL_SOCKET) ? "]["
                            : topology_starts_object(topology, cpu, LEVEL_CORE)   ? "/"
                                                                                  : "",
                            own ? 'B' : '.');
    }
    evbuffer_add(picture, "]", 1);
    return buffer_to_string(picture);
}
