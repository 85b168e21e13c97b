#include "wireup/pmix/openmpi.h"

#include <string.h>

/* A value that the user set wins, but one that we made for an enclosing job does not. */
static void forget_if(struct env *env, const char *name, const char *outer_value)
{
    const char *value = env_get(env, name);
    if (value && outer_value && strcmp(value, outer_value) == 0)
        env_unset(env, name);
}

void openmpi_prepare(const struct exchange_job *job, struct env *env)
{
    static const char *const shared_memory[] = {"OMPI_MCA_btl_vader_backing_directory",
                                                "OMPI_MCA_btl_sm_backing_directory"};
    static const char key[] = "OMPI_MCA_orte_precondition_transports";

    /* Without this, 4.1 takes each rank for a job of its own. */
    env_default(env, "OMPI_MCA_schizo", "^orte");
    /* Ranks that spin while sharing a CPU make collectives 200 times slower. */
    if (job->oversubscribed)
        env_default(env, "OMPI_MCA_mpi_oversubscribe", "1");
    for (size_t i = 0; i < COUNT_OF(shared_memory); i++) {
        forget_if(env, shared_memory[i], env_get(env, "ROLLCALL_JOB_DIR"));
        env_default(env, shared_memory[i], "%s", job->directory);
    }
    /* The PSM transports tell jobs apart by two 64-bit numbers in hexadecimal. A spawned
     * job has its parent's, or they could not talk. */
    forget_if(env, key, env_get(env, "ROLLCALL_JOB_ID"));
    env_default(env, key, "%.*s", (int)strcspn(job->name, "."), job->name);
}

bool openmpi_tolerates_faults(const struct env *env)
{
    const char *value = env_get(env, "OMPI_MCA_mpi_ft_enable");
    return value && *value && strchr("1tTyY", *value);
}
