#include "launcher/plan/gpus.h"

#include <stdlib.h>
#include <string.h>

static const char *const variables[GPU_VENDORS] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                                   "ZE_AFFINITY_MASK"};

/* The devices to choose among. */
struct pool {
    enum gpu_vendor vendor;
    bool listed; /* by the user or the scheduler */
    struct words names;
    const struct rankset **near; /* for each; NULL if not known */
    uint32_t *users;
    const struct taken *taken;
};

static const struct gpu *nth_gpu(const struct topology *topology, enum gpu_vendor vendor,
                                 uint32_t n)
{
    for (size_t i = 0; i < topology->gpu_count; i++) {
        if (topology->gpus[i].vendor == vendor && n-- == 0)
            return &topology->gpus[i];
    }
    return NULL;
}

static int find_pool(struct pool *pool, const struct topology *topology, const struct env *env,
                     struct error *error)
{
    /* Slurm, not knowing whose the devices are, lists them under every vendor's variable. */
    for (int vendor = 0; vendor < GPU_VENDORS; vendor++) {
        const bool better =
            !pool->listed || (vendor != GPU_INTEL && !nth_gpu(topology, pool->vendor, 0) &&
                              nth_gpu(topology, vendor, 0));
        if (env_get(env, variables[vendor]) && better) {
            pool->vendor = vendor;
            pool->listed = true;
        }
    }
    const char *list = pool->listed ? env_get(env, variables[pool->vendor]) : "";
    /* Slurm's word for none, and CUDA's. */
    if (strcmp(list, "NoDevFiles") != 0 && strcmp(list, "-1") != 0)
        words_split(&pool->names, list, ", ");
    /* Intel's comes last, because many hosts have one for their display. */
    for (int vendor = 0; !pool->listed && !pool->names.count && vendor < GPU_VENDORS; vendor++) {
        pool->vendor = vendor;
        while (nth_gpu(topology, vendor, (uint32_t)pool->names.count))
            words_take(&pool->names, xasprintf("%zu", pool->names.count));
    }
    pool->near = xcalloc(pool->names.count, sizeof *pool->near);
    pool->users = xcalloc(pool->names.count, sizeof *pool->users);
    for (size_t i = 0; i < pool->names.count; i++) {
        /* A name is a number, perhaps with a tile after a dot, or else a UUID. */
        char *end;
        const unsigned long number = strtoul(pool->names.items[i], &end, 10);
        const struct gpu *gpu =
            strchr(".", *end) ? nth_gpu(topology, pool->vendor, (uint32_t)number) : NULL;
        pool->near[i] = gpu ? &gpu->near : NULL;
        pool->users[i] = taken_has_gpu(pool->taken, pool->names.items[i]);
    }
    if (pool->names.count)
        return 0;
    if (pool->listed)
        return FAIL(error, "%s lists no GPU", variables[pool->vendor]);
    return FAIL(error, "no GPU was found; list them in %s, %s or %s", variables[0], variables[1],
                variables[2]);
}

static bool is_near(const struct pool *pool, size_t device, const struct seat *seat)
{
    uint32_t cpu;
    return !seat->cpus.range_count || !pool->near[device] ||
           rankset_meet(pool->near[device], &seat->cpus, &cpu);
}

/* What one pass over the ranks settles for. Each is less choosy than the one before. */
enum pass {
    NEAR_AND_FREE,
    FREE,
    NEAR,
    ANY
};

static void take_devices(struct pool *pool, const struct seat *seat, uint32_t wanted,
                         enum pass pass, struct rankset *devices)
{
    while (rankset_count(devices) < wanted) {
        size_t best = SIZE_MAX;
        for (size_t i = 0; i < pool->names.count; i++) {
            if (!rankset_has(devices, (uint32_t)i) && (pass >= NEAR || !pool->users[i]) &&
                (pass == FREE || pass == ANY || is_near(pool, i, seat)) &&
                (best == SIZE_MAX || pool->users[i] < pool->users[best]))
                best = i;
        }
        if (best == SIZE_MAX)
            return;
        pool->users[best]++;
        rankset_add(devices, (uint32_t)best);
    }
}

static int take_listed(struct pool *pool, const struct job *job, const struct number_lists *lists,
                       size_t position, struct rankset *devices, struct error *error)
{
    const struct rankset *listed = bind_listed(lists, position, job, "GPU", error);
    if (!listed)
        return -1;
    const uint32_t last = listed->ranges[listed->range_count - 1].end - 1;
    if (last >= pool->names.count)
        return FAIL(error, "there is no GPU %u: the job may use %zu here, counted from 0", last,
                    pool->names.count);
    for (uint32_t device = 0; device <= last; device++) {
        if (rankset_has(listed, device) && taken_has_gpu(pool->taken, pool->names.items[device]))
            return FAIL(error, "another job has GPU %u", device);
        pool->users[device] += rankset_has(listed, device);
    }
    rankset_add_set(devices, listed);
    return 0;
}

static int choose(struct pool *pool, const struct job *job, const struct seat *seat,
                  size_t position, enum pass pass, struct rankset *devices, struct error *error)
{
    const struct program *program = job_program_of(job, seat->rank);
    enum gpu_policy policy;
    struct number_lists lists = {0};
    int result = gpu_parse(&policy, &lists, program->gpu_bind, error);
    if (result == 0 && policy == GPUS_LISTED && pass == NEAR_AND_FREE)
        result = take_listed(pool, job, &lists, position, devices, error);
    number_lists_clear(&lists);
    if (result == 0 && policy == GPUS_LISTED && program->gpus &&
        program->gpus != rankset_count(devices))
        return FAIL(error, "--gpu-bind and --gpus-per-rank disagree on rank %u", seat->rank);
    if (policy == GPUS_LISTED || policy == GPUS_UNBOUND)
        return result;
    /* `closest` would sooner share a near device than have a far one to itself. */
    const bool closest = policy == GPUS_CLOSEST;
    const uint32_t wanted = program->gpus ? program->gpus : closest;
    const bool shares = (closest || bind_may_share(job)) && !pool->taken->gpus.count;
    if ((pass < NEAR || shares) && !(closest && pass == FREE))
        take_devices(pool, seat, wanted, pass, devices);
    if (pass == ANY && rankset_count(devices) < wanted)
        return FAIL(error,
                    "rank %u does not fit: it needs %u free GPU%s, and the job may use %zu here%s",
                    seat->rank, wanted, wanted > 1 ? "s" : "", pool->names.count,
                    wanted > pool->names.count ? "" : "; --oversubscribe lets ranks share");
    return result;
}

static void announce(const struct pool *pool, const struct env *env, const struct rankset *devices,
                     struct seat *seat)
{
    struct words names = {0};
    for (size_t i = 0; i < pool->names.count; i++) {
        if (rankset_has(devices, (uint32_t)i))
            words_add(&names, pool->names.items[i]);
    }
    char *list = words_join(&names, ",");
    if (names.count)
        env_set(&seat->gpus, variables[pool->vendor], "%s", list);
    /* HIP takes these as positions among the devices that ROCm's variable has let through. */
    static const char *const within_rocm[] = {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"};
    struct words positions = {0};
    while (pool->vendor == GPU_AMD && positions.count < names.count)
        words_take(&positions, xasprintf("%zu", positions.count));
    char *renumbered = words_join(&positions, ",");
    for (size_t i = 0; positions.count && i < COUNT_OF(within_rocm); i++) {
        if (env_get(env, within_rocm[i]))
            env_set(&seat->gpus, within_rocm[i], "%s", renumbered);
    }
    free(renumbered);
    words_clear(&positions);
    /* CUDA would otherwise number them fastest first. */
    if (names.count && !pool->listed && pool->vendor == GPU_NVIDIA &&
        !env_get(env, "CUDA_DEVICE_ORDER"))
        env_set(&seat->gpus, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    free(list);
    words_clear(&names);
}

/* Adds the programs' own lists of devices, of which a host can have only one. */
static int add_own_lists(struct env *env, const struct seat *seats, size_t count,
                         const struct job *job, struct error *error)
{
    for (size_t vendor = 0; vendor < GPU_VENDORS; vendor++) {
        const char *agreed = NULL;
        for (size_t i = 0; i < count; i++) {
            const struct program *program = job_program_of(job, seats[i].rank);
            const char *own =
                bind_wants_gpus(program) ? env_get(&program->env, variables[vendor]) : NULL;
            if (own && agreed && strcmp(own, agreed) != 0)
                return FAIL(error, "programs that share out GPUs have different values of %s",
                            variables[vendor]);
            agreed = own ? own : agreed;
        }
        if (agreed)
            env_set(env, variables[vendor], "%s", agreed);
    }
    return 0;
}

int bind_gpus(struct seat *seats, size_t count, const struct job *job,
              const struct topology *topology, const struct env *host_env, struct error *error)
{
    struct pool pool = {.taken = &topology->taken};
    struct env env = {0};
    env_import(&env, host_env->entries.items);
    struct rankset *devices = xcalloc(count, sizeof *devices);
    int result = add_own_lists(&env, seats, count, job, error) < 0
                     ? -1
                     : find_pool(&pool, topology, &env, error);
    for (int pass = NEAR_AND_FREE; pass <= ANY; pass++) {
        for (size_t i = 0; result == 0 && i < count; i++)
            result = choose(&pool, job, &seats[i],
                            bind_position(seats, i, job, offsetof(struct program, gpu_bind)), pass,
                            &devices[i], error);
    }
    for (size_t i = 0; i < count; i++) {
        announce(&pool, &env, &devices[i], &seats[i]);
        rankset_clear(&devices[i]);
    }
    free(devices);
    env_clear(&env);
    free(pool.users);
    free(pool.near);
    words_clear(&pool.names);
    return result;
}
