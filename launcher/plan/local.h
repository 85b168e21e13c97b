/* Which of the hosts' names mean the host that we are on. */
#ifndef LAUNCHER_PLAN_LOCAL_H
#define LAUNCHER_PLAN_LOCAL_H

#include "launcher/plan/hostlist.h"

/* The caller frees it. */
char *local_host_name(void);

bool local_is_loopback(const char *name);

/* Marks the first such host as local, and the rest as the same as it. */
void local_identify(struct hosts *hosts);

#endif
