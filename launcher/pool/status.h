/* What `rollcall ps` shows. */
#ifndef LAUNCHER_POOL_STATUS_H
#define LAUNCHER_POOL_STATUS_H

#include "launcher/pool/ledger.h"

/* The caller frees the text. */
char *status_format(const char *name, const struct members *members, const struct ledger *ledger,
                    bool json);

#endif
