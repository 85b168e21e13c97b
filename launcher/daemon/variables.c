#include "launcher/daemon/variables.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/daemon/executable.h"
#include "launcher/daemon/jobdir.h"
#include "launcher/sched/host_variables.h"
#include "launcher/sched/scheduler.h"
#include "launcher/sched/tmpdir.h"
#include "wireup/command_words.h"

enum fact {
    FACT_RANK,
    FACT_LOCAL_RANK,
    FACT_NODE_RANK, /* among the host's ranks of all the launch's jobs */
    FACT_SIZE,
    FACT_LOCAL_SIZE,
    FACT_UNIVERSE_SIZE,
    FACT_NODE,
    FACT_NODE_COUNT,
    FACT_PROGRAM_COUNT
};

/* Who looks for a name. */
enum consumer {
    FOR_ALL,
    FOR_HYDRA,
    FOR_OPENMPI,
    FOR_MVAPICH, /* whose mpiexec is Hydra */
    FOR_OTHERS,
    FOR_SLURM,
    FOR_TORCH
};

static const struct {
    const char *name;
    enum fact fact;
    enum consumer consumer;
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
    {"OMPI_COMM_WORLD_NODE_RANK", FACT_NODE_RANK, FOR_OPENMPI},
    {"OMPI_WORLD_SIZE", FACT_SIZE, FOR_OPENMPI},
    {"OMPI_WORLD_LOCAL_SIZE", FACT_LOCAL_SIZE, FOR_OPENMPI},
    {"OMPI_UNIVERSE_SIZE", FACT_UNIVERSE_SIZE, FOR_OPENMPI},
    {"OMPI_NUM_APP_CTX", FACT_PROGRAM_COUNT, FOR_OPENMPI},
    {"MV2_COMM_WORLD_RANK", FACT_RANK, FOR_MVAPICH},
    {"MV2_COMM_WORLD_SIZE", FACT_SIZE, FOR_MVAPICH},
    {"MV2_COMM_WORLD_LOCAL_RANK", FACT_LOCAL_RANK, FOR_MVAPICH},
    {"MV2_COMM_WORLD_LOCAL_SIZE", FACT_LOCAL_SIZE, FOR_MVAPICH},
    {"MVP_COMM_WORLD_RANK", FACT_RANK, FOR_MVAPICH},
    {"MVP_COMM_WORLD_SIZE", FACT_SIZE, FOR_MVAPICH},
    {"MVP_COMM_WORLD_LOCAL_RANK", FACT_LOCAL_RANK, FOR_MVAPICH},
    {"MVP_COMM_WORLD_LOCAL_SIZE", FACT_LOCAL_SIZE, FOR_MVAPICH},
    {"MV2_NODE_ID", FACT_NODE, FOR_MVAPICH},
    {"MV2_NUM_NODES_IN_JOB", FACT_NODE_COUNT, FOR_MVAPICH},
    {"SLURM_PROCID", FACT_RANK, FOR_SLURM},
    {"SLURM_LOCALID", FACT_LOCAL_RANK, FOR_SLURM},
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
    {"GROUP_RANK", FACT_NODE, FOR_TORCH},
    {"NODE_RANK", FACT_NODE, FOR_TORCH},
    {"GROUP_WORLD_SIZE", FACT_NODE_COUNT, FOR_TORCH},
    {"ROLE_RANK", FACT_RANK, FOR_TORCH},
    {"ROLE_WORLD_SIZE", FACT_SIZE, FOR_TORCH},
};

/* Some build systems refuse a launcher that shows another MPI's variables. */
static bool is_served(const struct job *job, enum consumer consumer)
{
    const struct job_settings *settings = &job->settings;
    if (consumer == FOR_ALL || consumer == FOR_TORCH)
        return consumer == FOR_ALL || settings->torch_env;
    if (consumer == FOR_SLURM)
        return scheduler_owns(&slurm_scheduler, &job->env);
    /* PMI's clients need Hydra's, whatever the dialect. */
    if (consumer == FOR_HYDRA && settings->wireup == WIREUP_PMI)
        return true;
    if (settings->dialect == DIALECT_HYDRA || settings->dialect == DIALECT_INTEL)
        return consumer == FOR_HYDRA || consumer == FOR_MVAPICH;
    return settings->dialect == DIALECT_ANY || consumer == FOR_OPENMPI;
}

static void set_fact(struct env *env, const struct job *job, enum fact fact, uint32_t value)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i].fact == fact && is_served(job, names[i].consumer))
            env_set(env, names[i].name, "%u", value);
    }
}

/* An enclosing job's values of the names that this job does not set would be taken for its own. */
static void forget_other_dialects(struct env *env, const struct job *job)
{
    for (size_t i = 0; job->settings.dialect != DIALECT_ANY && i < COUNT_OF(names); i++) {
        if (names[i].consumer != FOR_TORCH && !is_served(job, names[i].consumer) &&
            env_get(env, names[i].name))
            env_unset(env, names[i].name);
    }
    static const char *const of_programs[] = {"OMPI_COMMAND", "OMPI_ARGV", "OMPI_FIRST_RANKS",
                                              "OMPI_APP_CTX_NUM_PROCS", NULL};
    if (env_get(env, "OMPI_COMMAND"))
        env_remove(env, of_programs, NULL);
}

void variables_inherit(struct env *env, const struct job *job)
{
    env_import(env, job->env.entries.items);
    host_variables_localize(env);
    wireup_forget_outer_job(env);
    forget_other_dialects(env, job);
    env_merge(env, &job->settings.env);
    /* With one program, its --env is the whole job's, and may steer libpmix or the backend. */
    if (job->program_count == 1)
        env_merge(env, &job->programs[0].env);
}

/* For a variable that only informs. A long one would use up the room that the kernel gives to a
 * program's arguments and environment. */
static void set_if_short(struct env *env, const char *name, const struct words *words)
{
    enum {
        LONGEST = 4096
    };
    AUTO_FREE char *value = words_join(words, " ");
    if (strlen(value) <= LONGEST)
        env_set(env, name, "%s", value);
    else
        env_unset(env, name);
}

/* Open MPI makes MPI_INFO_ENV of these, OMPI_COMMAND, OMPI_ARGV and OMPI_MCA_initial_wdir. */
static void describe_programs(struct env *env, const struct exchange_job *local)
{
    AUTO(words_clear) struct words firsts = {0};
    AUTO(words_clear) struct words counts = {0};
    ARRAY_FOREACH (const struct exchange_program, program, local->programs, local->program_count) {
        words_take(&firsts, xasprintf("%u", program->first));
        words_take(&counts, xasprintf("%u", program->count));
    }
    set_if_short(env, "OMPI_FIRST_RANKS", &firsts);
    set_if_short(env, "OMPI_APP_CTX_NUM_PROCS", &counts);
}

static bool runs_mpirun(const struct exchange_job *local, const struct env *env)
{
    static const char *const commands[] = {"mpirun",          "mpirun.openmpi", "mpiexec",
                                           "mpiexec.openmpi", "orterun",        NULL};
    for (size_t i = 0; i < local->program_count; i++) {
        AUTO(words_clear) struct words words = command_words(local, i, env);
        for (size_t k = 0; k < words.count; k++) {
            if (is_one_of(basename(words.items[k]), commands))
                return true;
        }
    }
    return false;
}

static void imitate_torchrun(struct env *env, const struct job *job)
{
    /* Every host works out the same port from the job's random name, below the ephemeral ones. */
    enum {
        FIRST_PORT = 20000,
        PORTS = 10000
    };
    env_default(env, "MASTER_ADDR", "%s", job->first_address);
    env_default(env, "MASTER_PORT", "%llu", FIRST_PORT + strtoull(job->name, NULL, 16) % PORTS);
    env_default(env, "ROLE_NAME", "default");
    env_default(env, "TORCHELASTIC_RUN_ID", "%s", job->name);
    env_default(env, "TORCHELASTIC_RESTART_COUNT", "%u", job->restart_count);
    env_default(env, "TORCHELASTIC_MAX_RESTARTS", "%u", job->settings.restarts);
    env_default(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    /* With True, rank 0 would wait for torchrun's store in place of opening one. */
    env_set(env, "TORCHELASTIC_USE_AGENT_STORE", "False");
    /* torchrun runs python -u. */
    env_default(env, "PYTHONUNBUFFERED", "1");
}

void variables_for_host(struct env *env, const struct job *job, const struct exchange_job *local)
{
    set_fact(env, job, FACT_SIZE, job->layout.size);
    set_fact(env, job, FACT_LOCAL_SIZE, local->local_size);
    /* Open MPI 4's mpirun takes this variable for a recursive call, and refuses to run. */
    if (!runs_mpirun(local, env))
        set_fact(env, job, FACT_UNIVERSE_SIZE, job->universe_size);
    set_fact(env, job, FACT_NODE, local->node);
    set_fact(env, job, FACT_NODE_COUNT, (uint32_t)job->layout.nodes.count);
    set_fact(env, job, FACT_PROGRAM_COUNT, (uint32_t)job->program_count);
    env_set(env, "ROLLCALL_JOB_ID", "%s", job->name);
    /* A launch from inside a rank is in that rank's try, unless it has tries of its own. */
    (job->settings.restarts ? env_set : env_default)(env, "ROLLCALL_RESTART_COUNT", "%u",
                                                     job->restart_count);
    /* A spare has a step of its own, in which it is node 0. */
    if (job->checks_hosts && env_get(env, "SLURM_NODEID"))
        env_set(env, "SLURM_NODEID", "%u", local->node);
    env_set(env, JOBDIR_VARIABLE, "%s", local->directory);
    tmpdir_replace_missing(env, &job->env, local->directory);
    if (is_served(job, FOR_OPENMPI))
        describe_programs(env, local);
    if (job->settings.torch_env)
        imitate_torchrun(env, job);
}

/* With a list, the user's other variables are taken out again. Those that lead to us stay. */
static void keep_listed(struct env *env, const struct job *job, const char *list)
{
    AUTO(words_clear) struct words kept = {0};
    words_split(&kept, "ROLLCALL_*,PMI*,OMPI_*,MPIR_CVAR_PMI_VERSION,MPIRUN_*,MPI_LOCAL*,PALS_*",
                ",");
    words_split(&kept, list, ",");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (is_served(job, names[i].consumer))
            words_add(&kept, names[i].name);
    }
    if (job->settings.torch_env)
        words_split(&kept, "MASTER_ADDR,MASTER_PORT,ROLE_NAME,TORCHELASTIC_*", ",");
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
}

void variables_for_program(struct env *env, const struct job *job, const struct program *program)
{
    const struct job_settings *settings = &job->settings;
    const char *list = program->inherited ? program->inherited : settings->inherited;
    if (list)
        keep_listed(env, job, list);
    if (program->cpus)
        env_default(env, "OMP_NUM_THREADS", "%u", program->cpus);
    /* As torchrun does for ranks that share a host. */
    const char *sharers = settings->torch_env ? env_get(env, "ROLLCALL_LOCAL_SIZE") : NULL;
    if (sharers && strcmp(sharers, "1") != 0)
        env_default(env, "OMP_NUM_THREADS", "1");
    const struct words *argv = &program->argv;
    if (is_served(job, FOR_OPENMPI)) {
        AUTO_FREE char *directory = executable_directory(job, program);
        env_set(env, "OMPI_COMMAND", "%s", basename(argv->items[0]));
        env_set(env, "OMPI_MCA_initial_wdir", "%s", directory);
    }
    /* Arguments in the environment end up in logs, so only Open MPI's own users get them there. */
    if (settings->dialect == DIALECT_OPENMPI)
        set_if_short(env, "OMPI_ARGV", &(struct words){argv->items + 1, argv->count - 1});
    env_merge(env, &settings->env);
    env_merge(env, &program->env);
}

void variables_for_rank(struct env *env, const struct job *job, uint32_t rank, uint32_t local_rank)
{
    set_fact(env, job, FACT_RANK, rank);
    set_fact(env, job, FACT_LOCAL_RANK, local_rank);
    const uint32_t earlier = job->spawn ? job->node_ranks[layout_node_of(&job->layout, rank)] : 0;
    set_fact(env, job, FACT_NODE_RANK, earlier + local_rank);
    /* Like all of a scheduler's variables, these yield to --env. */
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *name = names[i].name;
        if (names[i].consumer == FOR_SLURM && env_get(env, name) &&
            (env_get(&job->settings.env, name) || env_get(&job_program_of(job, rank)->env, name)))
            env_unset(env, name);
    }
}

void variables_name_error_file(struct env *env, const struct exchange_job *local, uint32_t rank)
{
    env_set(env, "TORCHELASTIC_ERROR_FILE", "%s/torch-error.%u.json", local->directory, rank);
}
