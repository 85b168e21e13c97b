#include "launcher/agents/surroundings.h"

#include <stdlib.h>
#include <unistd.h>

/* Each host keeps its own value, or has none. */
static const char *const per_host[] = {
    "HOSTNAME",
    "HOST",
    "DISPLAY",
    "SSH_*",
    "XDG_RUNTIME_DIR",
    "KRB5CCNAME",
    "SLURMD_NODENAME",
    "SLURM_NODEID",
    "SLURM_CPUS_ON_NODE",
    "SLURM_GPUS_ON_NODE",
    "SLURM_STEPID",
    "SLURM_STEP_*",
    "SLURM_TOPOLOGY_*",
    "PBS_NODENUM",
    "PBS_VNODENUM",
    "PBS_TASKNUM",
    "PBS_JOBCOOKIE",
    "PBS_MOMPORT",
    NULL,
};

/* These number the script's task or the daemon's. A wrapper would take them for the rank's. */
static const char *const per_task[] = {
    "SLURM_LOCALID", "SLURM_PROCID", "SLURM_GTIDS", "SLURM_TASK_PID", NULL,
};

/* What a scheduler sets aside for the job on each node. Where it has not, the user's value holds.
 */
static const char *const granted[] = {
    "TMPDIR", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", NULL,
};

void surroundings_export(struct env *env)
{
    env_import(env, environ);
    env_remove(env, per_host, NULL);
    env_remove(env, per_task, NULL);
}

void surroundings_localize(struct env *env)
{
    const bool batch = surroundings_are_batch();
    env_remove(env, per_host, NULL);
    env_remove(env, per_task, NULL);
    for (char **entry = environ; *entry; entry++) {
        if (env_matches(*entry, per_host) || (batch && env_matches(*entry, granted)))
            env_put(env, *entry);
    }
}

bool surroundings_are_batch(void)
{
    /* JOB_ID is too common a name to mean Grid Engine by itself. */
    return getenv("SLURM_JOB_ID") || getenv("PBS_JOBID") || getenv("LSB_JOBID") ||
           (getenv("JOB_ID") && getenv("SGE_ROOT"));
}
