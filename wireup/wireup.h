/* The protocols that serve a job's ranks on one host. */
#pragma once

#include "wireup/exchange.h"
#include "wireup/linkage.h"

/* clang-format off */
/* The values of --pmi. Check-in is served in every mode. */
ENUMERATION(wireup_mode,
    WIREUP_AUTO,
    WIREUP_PMIX,
    WIREUP_PMI,
    WIREUP_PORT,
    WIREUP_NONE,
    WIREUP_LAZY_PMIX, /* auto, under Open MPI's dialect */
    WIREUP_MODES)
/* clang-format on */

struct wireup;

/* Takes out what an enclosing launcher left for its own ranks. */
void wireup_forget_outer_job(struct env *env);

/* Adds to `env` what every rank of this host needs. With WIREUP_PMIX, which starts libpmix at once,
 * the exchange's topology_file must have its answer already. With a job that has a tools_pid it
 * should, or the ranks will be running before a tool can connect. */
struct wireup *wireup_create(struct exchange *exchange, enum wireup_mode mode, struct env *env,
                             struct error *error);
void wireup_destroy(struct wireup *wireup);

/* Call once the values from the command line have replaced those of wireup_create. Adds to them
 * what a rank cannot reach us without. */
void wireup_prepare_program(enum wireup_mode mode, struct env *env);

/* Whether the next function may have anything to add for a program that names these libraries. */
bool wireup_wants_linkage(const struct wireup *wireup, const struct words *needed);

/* Adds to `changes` the variables that speed up a program whose environment is `env`. It blocks,
 * and changes nothing else, so it can run in a subprocess. */
void wireup_tune_program(const struct wireup *wireup, const struct linkage *linkage,
                         const struct env *env, struct env *changes);

/* `fd` becomes a descriptor for the rank to inherit, if it needs one. The caller closes it. */
int wireup_prepare_rank(struct wireup *wireup, uint32_t rank, struct env *env, int *fd,
                        struct error *error);

/* Call when a rank has exited and before judging it: its last message may still be unread. */
void wireup_rank_exited(struct wireup *wireup, uint32_t rank);

/* Tells the ranks that can be told that a process of any job has failed. */
void wireup_process_failed(struct wireup *wireup, uint32_t process);

/* Takes what another host has given to wireup_host_ops.send. Any job of this host will do. */
void wireup_receive(struct wireup *wireup, struct span message);

/* The exchange's topology_file, which has returned false, now has its answer. */
void wireup_resume(struct wireup *wireup);

/* The port of the check-in socket, from an environment that wireup_create has filled. */
uint16_t wireup_checkin_port(const struct env *env);
