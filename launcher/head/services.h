/* Serves the calls that ranks make on the head. wireup/service.h lists them. */
#ifndef LAUNCHER_HEAD_SERVICES_H
#define LAUNCHER_HEAD_SERVICES_H

#include "launcher/head/jobs.h"

/* Takes the body of a FRAME_CALL. */
void services_serve(struct jobs *jobs, struct reader *in);

#endif
