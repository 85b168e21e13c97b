#include "launcher/node/variables.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/agents/surroundings.h"
#include "launcher/node/jobdir.h"
#include "wireup/wireup.h"

enum fact {
    FACT_RANK,
    FACT_LOCAL_RANK,
    FACT_SIZE,
    FACT_LOCAL_SIZE
};

/* Who looks for a name. */
enum audience {
    FOR_ALL,
    FOR_HYDRA,
    FOR_OPENMPI,
    FOR_OTHERS,
    FOR_TORCH
};

static const struct {
    const char *name;
    enum fact fact;
    enum audience audience;
} names[] = {
    {"ROLLCALL_RANK", FACT_RANK, FOR_ALL},
    {"ROLLCALL_SIZE", FACT_SIZE, FOR_ALL},
    {"ROLLCALL_LOCAL_RANK", FACT_LOCAL_RANK, FOR_ALL},
    {"ROLLCALL_LOCAL_SIZE", FACT_LOCAL_SIZE, FOR_ALL},
    {"PMI_RANK", FACT_RANK, FOR_HYDRA},
    {"PMI_SIZE", FACT_SIZE, FOR_HYDRA},
    {"MPI_LOCALRANKID", FACT_LOCAL_RANK, FOR_HYDRA},
    {"MPI_LOCALNRANKS", FACT_LOCAL_SIZE, FOR_HYDRA},
    {"OMPI_COMM_WORLD_RANK", FACT_RANK, FOR_OPENMPI},
    {"OMPI_COMM_WORLD_SIZE", FACT_SIZE, FOR_OPENMPI},
    {"OMPI_COMM_WORLD_LOCAL_RANK", FACT_LOCAL_RANK, FOR_OPENMPI},
    {"OMPI_COMM_WORLD_LOCAL_SIZE", FACT_LOCAL_SIZE, FOR_OPENMPI},
    {"PALS_RANKID", FACT_RANK, FOR_OTHERS},
    {"PALS_LOCAL_RANKID", FACT_LOCAL_RANK, FOR_OTHERS},
    {"PALS_LOCAL_SIZE", FACT_LOCAL_SIZE, FOR_OTHERS},
    {"PMI_LOCAL_RANK", FACT_LOCAL_RANK, FOR_OTHERS},
    {"PMI_LOCAL_SIZE", FACT_LOCAL_SIZE, FOR_OTHERS},
    {"MPIEXEC_RANK", FACT_RANK, FOR_OTHERS},
    {"RANK", FACT_RANK, FOR_TORCH},
    {"WORLD_SIZE", FACT_SIZE, FOR_TORCH},
    {"LOCAL_RANK", FACT_LOCAL_RANK, FOR_TORCH},
    {"LOCAL_WORLD_SIZE", FACT_LOCAL_SIZE, FOR_TORCH},
};

/* Some build systems refuse a launcher that shows another MPI's variables. */
static bool is_served(const struct settings *settings, enum audience audience)
{
    if (audience == FOR_ALL || audience == FOR_TORCH)
        return audience == FOR_ALL || settings->torch_env;
    /* PMI's clients need Hydra's, whatever the dialect. */
    if (audience == FOR_HYDRA && settings->offer == OFFER_PMI)
        return true;
    return settings->dialect == DIALECT_ANY ||
           audience == (settings->dialect == DIALECT_HYDRA ? FOR_HYDRA : FOR_OPENMPI);
}

static void tell(struct env *env, const struct job *job, enum fact fact, uint32_t value)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i].fact == fact && is_served(&job->request.settings, names[i].audience))
            env_set(env, names[i].name, "%u", value);
    }
}

void variables_inherit(struct env *env, const struct job *job)
{
    env_import(env, job->env.entries.items);
    surroundings_localize(env);
    wireup_forget_outer_job(env);
    env_merge(env, &job->request.settings.env);
    /* With one program, its --env is the whole job's, and may steer libpmix or the backend. */
    if (job->request.program_count == 1)
        env_merge(env, &job->request.programs[0].env);
}

void variables_for_host(struct env *env, const struct job *job, const struct exchange_job *view)
{
    tell(env, job, FACT_SIZE, job->layout.size);
    tell(env, job, FACT_LOCAL_SIZE, view->local_size);
    env_set(env, "ROLLCALL_JOB_ID", "%s", job->name);
    env_set(env, JOBDIR_VARIABLE, "%s", view->directory);
    if (!job->request.settings.torch_env)
        return;
    /* Every host works out the same port from the job's random name, below the ephemeral ones. */
    enum {
        FIRST_PORT = 20000,
        PORTS = 10000
    };
    env_default(env, "MASTER_ADDR", "%s", job->first_address);
    env_default(env, "MASTER_PORT", "%llu", FIRST_PORT + strtoull(job->name, NULL, 16) % PORTS);
}

/* With a list, the user's other variables are taken out again. Those that lead to us stay. */
static void keep_listed(struct env *env, const struct job *job, const char *list)
{
    struct words kept = {0};
    words_split(&kept, "ROLLCALL_*,PMI*,OMPI_*,MPIR_CVAR_PMI_VERSION,MPIRUN_*,MPI_LOCAL*,PALS_*",
                ",");
    words_split(&kept, list, ",");
    struct env left = {0};
    for (size_t i = 0; i < env->entries.count; i++) {
        const char *entry = env->entries.items[i];
        const char *users = env_get(&job->env, entry);
        if (!users || strcmp(users, strchr(entry, '=') + 1) != 0 ||
            env_matches(entry, (const char *const *)kept.items))
            words_add(&left.entries, entry);
    }
    env_clear(env);
    *env = left;
    words_clear(&kept);
}

void variables_for_program(struct env *env, const struct job *job, const struct program *program)
{
    const struct settings *settings = &job->request.settings;
    const char *list = program->inherited ? program->inherited : settings->inherited;
    if (list)
        keep_listed(env, job, list);
    if (program->cpus)
        env_default(env, "OMP_NUM_THREADS", "%u", program->cpus);
    env_merge(env, &settings->env);
    env_merge(env, &program->env);
}

void variables_for_rank(struct env *env, const struct job *job, uint32_t rank, uint32_t local_rank)
{
    tell(env, job, FACT_RANK, rank);
    tell(env, job, FACT_LOCAL_RANK, local_rank);
}
