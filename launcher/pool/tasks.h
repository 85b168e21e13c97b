/* The file that `rollcall batch` runs: on each line, the arguments of one launch. */
#ifndef LAUNCHER_POOL_TASKS_H
#define LAUNCHER_POOL_TASKS_H

#include "launcher/pool/tasklog.h"
#include "util/env.h"

struct task {
    uint32_t line;
    uint32_t ranks; /* 0 if that depends on the hosts */
    bool done;      /* it succeeded in an earlier run */
    struct task_result result;
};

/* Zeroed is empty. */
struct tasks {
    struct task *all;
    size_t count;
};

/* Checks each line as a launch in that environment would. Clear them afterwards in any case. */
int tasks_read(struct tasks *tasks, const char *path, const struct env *env, struct error *error);
void tasks_clear(struct tasks *tasks);

/* Numbers the tasks, and marks those that are done. The log knows a task by its arguments, so lines
 * may have been added, moved or removed since. */
void tasks_recall(struct tasks *tasks, const struct tasklog *log);

#endif
