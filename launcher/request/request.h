/* What the user asked for, from the command line and the environment. */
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
    AGENT_KINDS,
};

/* The options that hold for a whole launch. A field is here because a row of the option table
 * names it; that row also gives it its default, and carries it to the daemons. */
struct settings {
    char *hostfile;
    uint32_t ranks_per_host;
    struct env env;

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

    uint64_t timeout_ms;
    uint64_t grace_ms;
    uint64_t warn_after_ms;
    bool keep_going;
    bool keep_daemons;
    char *report;

    bool label;
    bool unbuffered;
    uint32_t stdin_target;
    char *output_pattern;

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
};

struct request {
    struct settings settings;
    struct program *programs;
    size_t program_count;
    char *help_topic;
};

/* argv leaves out the launcher's own name. Clear the request afterwards, also after a failure. */
int request_parse(struct request *request, char *const *argv, const struct env *env,
                  struct error *error);
void request_clear(struct request *request);

#endif
