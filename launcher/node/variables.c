#include "launcher/node/variables.h"

#include "launcher/agents/surroundings.h"
#include "launcher/node/jobdir.h"
#include "wireup/wireup.h"

/* Each fact under our name, and under the names that other launchers have taught scripts. */
static const char *const size_names[] = {"ROLLCALL_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", NULL};
static const char *const local_size_names[] = {
    "ROLLCALL_LOCAL_SIZE", "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE",
    "PALS_LOCAL_SIZE",     "PMI_LOCAL_SIZE",  NULL,
};
static const char *const rank_names[] = {
    "ROLLCALL_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "PALS_RANKID", "MPIEXEC_RANK", NULL,
};
static const char *const local_rank_names[] = {
    "ROLLCALL_LOCAL_RANK", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",   "PMI_LOCAL_RANK",  NULL,
};

static void set_all(struct env *env, const char *const *names, uint32_t value)
{
    for (; *names; names++)
        env_set(env, *names, "%u", value);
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

void variables_for_host(struct env *env, const struct exchange_job *job)
{
    set_all(env, size_names, job->layout->size);
    set_all(env, local_size_names, job->local_size);
    env_set(env, "ROLLCALL_JOB_ID", "%s", job->name);
    env_set(env, JOBDIR_VARIABLE, "%s", job->directory);
}

void variables_for_rank(struct env *env, uint32_t rank, uint32_t local_rank)
{
    set_all(env, rank_names, rank);
    set_all(env, local_rank_names, local_rank);
}
