/* Works out what options mean together, once all are known, and what the dialect adds to them. */
#ifndef LAUNCHER_REQUEST_SETTLE_H
#define LAUNCHER_REQUEST_SETTLE_H

#include "launcher/request/request.h"

int request_settle(struct request *request, struct error *error);

#endif
