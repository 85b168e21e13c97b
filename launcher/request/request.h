/* What the user asked for, from files, the environment and the command line. */
#ifndef LAUNCHER_REQUEST_REQUEST_H
#define LAUNCHER_REQUEST_REQUEST_H

#include "backends/backend.h"
#include "util/env.h"
#include "util/error.h"

/* The values of --stdin that are not a rank. */
#define STDIN_ALL UINT32_MAX
#define STDIN_NONE (UINT32_MAX - 1)

/* The values of --agent, in the order of its choices. The plan leaves no AGENT_AUTO. */
enum agent_kind {
    AGENT_AUTO,
    AGENT_LOCAL,
    AGENT_SSH,
    AGENT_TM,
    AGENT_SLURM,
    AGENT_SGE,
    AGENT_LSF,
    AGENT_POOL, /* not a choice: the plan finds the pool */
    AGENT_KINDS,
};

enum dialect {
    DIALECT_ANY,
    DIALECT_HYDRA,
    DIALECT_OPENMPI
};

/* The options that hold for a whole launch. A field is here because a row of the option table
 * names it; that row also gives it its default, and carries it to the daemons. */
struct settings {
    uint32_t dialect; /* an enum dialect */
    char *job_file;
    char *config_file;
    char *osc_file;

    char *hostfile;
    char *rankfile;
    uint32_t ranks_per_host;
    uint32_t host_count;
    bool no_local;
    uint32_t oversubscribe; /* an enum answer */
    char *map_by;
    char *rank_by;
    char *name_transform;

    struct env env;
    char *inherited;
    bool torch_env;
    uint32_t universe_size;

    bool pmix_tools;
    uint32_t offer; /* an enum wireup_offer */
    struct backend_settings backend;

    uint32_t agent; /* an enum agent_kind */
    char *agent_exec;
    struct words agent_args;
    char *daemon_path;
    char *tm_library;
    char *interfaces;
    uint32_t port_range; /* the first port in the upper half, the last in the lower; 0 for any */
    uint32_t fanout;
    uint64_t startup_timeout_ms;
    uint64_t heartbeat_timeout_ms;

    char *pool;
    bool no_pool;
    bool server;

    uint64_t timeout_ms;
    uint64_t grace_ms;
    uint64_t warn_after_ms;
    bool keep_going;
    bool run_on;
    bool first_exit_ends;
    bool keep_daemons;
    char *report;

    bool label;
    char *label_pattern;
    bool unbuffered;
    uint32_t stdin_target;
    char *output_pattern;
    char *stdout_pattern;
    char *stderr_pattern;

    bool dry_run;
    bool json;
    bool report_bindings;
    bool timing;
    bool show_config;
    bool verbose;
    bool help;
    bool version;
};

/* One program and the options that hold for it alone. */
struct program {
    struct words argv;
    uint32_t count; /* 0 until the plan says */
    struct words hosts;
    char *directory;
    char *path;
    struct env env;
    char *inherited; /* names between commas, or NULL or * for all */
    char *set;
    char *bind_to;
    uint32_t cpus;
    char *memory;
    uint32_t gpus;
    char *gpu_bind;

    /* Not options, and of no use once the plan is made. */
    uint32_t capital_n; /* -N, whose meaning waits on the dialect */
    struct words globs; /* from an OSC file: each takes a slot on every host that it matches */
};

struct request {
    struct settings settings;
    struct program *programs;
    size_t program_count;
    uint32_t rank_cap;        /* with an OSC file, -n */
    struct words rsh_command; /* Open MPI's agent, whose arguments go before --agent-args */
    bool openmpi_tags;        /* labels were asked for in Open MPI's words */
    char *help_topic;
    struct provenance *provenance; /* by place in the option table */
};

/* argv leaves out the launcher's own name. Clear the request afterwards, also after a failure. */
int request_parse(struct request *request, char *const *argv, const struct env *env,
                  struct error *error);
void request_clear(struct request *request);

/* The new program is zeroed, and the pointer lasts until the next call. */
struct program *request_add_program(struct request *request);
void program_clear(struct program *program);

#endif
