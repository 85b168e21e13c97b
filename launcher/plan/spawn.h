/* Plans a job that a rank asks for, on the hosts that the launch was given. */
#ifndef LAUNCHER_PLAN_SPAWN_H
#define LAUNCHER_PLAN_SPAWN_H

#include "launcher/plan/plan.h"
#include "wireup/service.h"

struct host_use {
    uint32_t running; /* processes */
    uint32_t started;
    bool proven; /* it has started some, or was meant to for the first job */
    bool lost;   /* before that, which did not end the launch */
};

/* How things stand in the launch. */
struct spawn_setting {
    struct sources *sources;
    const struct job *parent;
    uint32_t rank; /* of the parent, that asks */
    const struct host_use *hosts;
    uint32_t host_count;
    uint32_t process_count;
    uint32_t spawn_count;
};

/* Clear the plan afterwards in any case. */
int plan_spawn(struct plan *plan, const struct spawn_setting *setting,
               const struct spawn_order *order, struct error *error);

#endif
