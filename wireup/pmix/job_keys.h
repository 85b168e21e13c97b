/* What PMIx_Get tells of a whole job, read from libpmix's answer to a client's first request. */
#pragma once

#include "wireup/pmix/wire.h"

/* In that answer, the key of an item that holds one rank's number and its keys. */
#define RANK_BLOB_KEY "pmix.pblob"

typedef void job_key_fn(void *context, const char *key, const pmix_value_t *value,
                        struct span packed);

/* `keys` is what follows the namespace in the answer. Single ranks' keys are passed over. */
void job_keys_visit(struct span keys, enum wire_integers integers, job_key_fn *visit,
                    void *context);
