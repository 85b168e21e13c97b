/* The names that ranks publish, and the lookups that wait for them. */
#ifndef LAUNCHER_HEAD_NAMES_H
#define LAUNCHER_HEAD_NAMES_H

#include "launcher/head/call.h"
#include "launcher/head/verdict.h"
#include "launcher/plan/roster.h"

struct names;

struct names *names_create(struct event_base *loop, struct tree *tree, const struct roster *roster,
                           const struct verdict *verdict);
void names_destroy(struct names *names);

/* Each answers the call, whose body it reads. */
void names_publish(struct names *names, struct call call, struct reader *in);
void names_look_up(struct names *names, struct call call, struct reader *in);
void names_unpublish(struct names *names, struct call call, struct reader *in);

/* The verdict has this process as gone, perhaps as the last of its job. */
void names_note_gone(struct names *names, uint32_t process, bool job_is_over);

#endif
