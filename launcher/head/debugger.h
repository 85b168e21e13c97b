/* MPIR: the table of processes that a parallel debugger reads out of the launcher's memory. */
#ifndef LAUNCHER_HEAD_DEBUGGER_H
#define LAUNCHER_HEAD_DEBUGGER_H

#include <sys/types.h>

#include "launcher/plan/job.h"

/* Whether a debugger has started us, and wants the ranks held until it has seen the table. */
bool debugger_is_waiting(void);

/* Fills in the table, from the pids by rank and the files by program, and stops where a waiting
 * debugger has its breakpoint. The job and the files must last until debugger_clear. */
void debugger_show(const struct job *job, const pid_t *pids, char *const *files);
void debugger_clear(void);

#endif
