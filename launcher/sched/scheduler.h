/* The batch schedulers: how a job of each is recognised, and what it says in variables. */
#pragma once

#include "launcher/model/hostlist.h"
#include "launcher/model/settings.h"

/* How a scheduler ends a job: with a signal, and after some periods, SIGKILL. */
struct kill_delay {
    int first_signal;
    uint32_t periods;    /* 0 if it kills at once */
    uint32_t seconds;    /* in a period, by default */
    const char *command; /* for sh: prints "key = seconds" if the site has set that */
    const char *key;
    uint32_t early_ms; /* by which SIGKILL comes before the periods are over */
};

struct scheduler {
    const char *name;
    enum agent_kind agent;
    const char *job_variable;
    /* If the job variable's name is too common to mean this scheduler, another that is set too. */
    const char *proof_variable;
    /* If the elements of a job array share an id, the variable that tells them apart. */
    const char *element_variable;
    const char *hosts_variable;
    /* Adds the job's hosts and slots, given the value of the hosts variable. */
    int (*read_hosts)(struct hostlist *list, struct hosts *hosts, const char *value,
                      const struct env *env, struct error *error);
    /* Patterns for env_matches. Each host has its own values of the per-host ones. The per-task
     * ones number the script's or the daemon's task, and a wrapper script would take them for the
     * rank's. */
    const char *const *per_host_variables;
    const char *const *per_task_variables;
    /* It accounts for a job's processes by their session, and kills the session whole. */
    bool tracks_sessions;
    struct kill_delay kill_delay;
};

extern const struct scheduler slurm_scheduler, pbs_scheduler, lsf_scheduler, sge_scheduler;

/* NULL-terminated. */
extern const struct scheduler *const schedulers[];

/* Whether the environment is that of one of the scheduler's jobs. */
bool scheduler_owns(const struct scheduler *scheduler, const struct env *env);

/* These four return NULL if there is none. */
const struct scheduler *scheduler_detect(const struct env *env);
const struct scheduler *scheduler_of_process(void); /* of the batch job that this process is in */
const struct scheduler *scheduler_detect_with_hosts(const struct env *env);
const struct scheduler *scheduler_for_agent(enum agent_kind agent);

bool scheduler_tracks_sessions(const struct env *env);

/* The batch job's id, with its place in an array. NULL outside of one. The caller frees it. */
char *scheduler_job_id(const struct env *env);

/* For read_hosts, where the variable names a host file. */
int scheduler_read_host_file(struct hostlist *list, struct hosts *hosts, const char *path,
                             const struct env *env, struct error *error);
