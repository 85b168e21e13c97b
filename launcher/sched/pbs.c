/* PBS and Torque. The node file has a line for each slot. */
#include "launcher/sched/scheduler.h"

#include <signal.h>

const struct scheduler pbs_scheduler = {
    .name = "PBS",
    .agent = AGENT_TM,
    .job_variable = "PBS_JOBID",
    .hosts_variable = "PBS_NODEFILE",
    .read_hosts = scheduler_read_host_file,
    .per_host_variables = (const char *const[]){"PBS_NODENUM", "PBS_VNODENUM", "PBS_TASKNUM",
                                                "PBS_JOBCOOKIE", "PBS_MOMPORT", NULL},
    .tracks_sessions = true,
    /* OpenPBS's default. Torque's is 2 s, and it has the setting on the server too. */
    .kill_delay = {SIGTERM, 1, 10,
                   .command = "qstat -Qf \"$PBS_QUEUE\" | grep kill_delay || exec qstat -Bf",
                   .key = "kill_delay"},
};
