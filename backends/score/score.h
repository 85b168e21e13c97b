/* The run-time interface of the SCore cluster system. See rollcall-score(3). */
#ifndef ROLLCALL_SCORE_H
#define ROLLCALL_SCORE_H

#include "pm.h"

#ifdef __cplusplus
extern "C" {
#endif

struct sigcontext;

/* Filled in by score_initialize. There is one network, which spans all the rails. */
extern pmContext *score_pmnet[];
extern int score_num_pmnet;
extern int score_num_node, score_self_node; /* ranks */
extern int score_num_host, score_self_host;
extern int score_num_proc, score_self_proc; /* ranks on this host */

/* Every rank calls this first. If it fails, it ends the job. */
void score_initialize(int argc, char **argv);

/* The program may define this. A result other than 0 refuses the job. */
int score_runtime_resource(void);

/* Ends the whole job with status 0, whatever the other ranks are doing. */
__attribute__((noreturn)) void sc_terminate(void);

/* For fault handlers. */
void score_attach_debugger(const char *message, int signal_number);
void score_dump_registers(int signal_number, int code, const struct sigcontext *registers);

#ifdef __cplusplus
}
#endif

#endif
