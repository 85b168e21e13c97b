/* The user's side of a launch: stdin, stdout, stderr, the terminal and signals. */
#ifndef LAUNCHER_CONSOLE_CONSOLE_H
#define LAUNCHER_CONSOLE_CONSOLE_H

#include "launcher/plan/plan.h"

/* Runs the job to its end, and returns the exit status. The survey is NULL unless it is dry. */
plan_survey_fn console_run;

/* Prints a message when no job is running, and returns the status for an error of ours. */
int console_complain(const struct error *error);

#endif
