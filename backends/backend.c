#include "backends/backend.h"

#include <strings.h>

#include "backends/rai/backend.h"

const struct backend *const backends[] = {
    &rai_backend,
    NULL,
};

const struct backend *backend_find(const char *name)
{
    for (const struct backend *const *backend = backends; name && *backend; backend++) {
        if (strcasecmp((*backend)->name, name) == 0)
            return *backend;
    }
    return NULL;
}

int backend_prepare_host(const struct backend *backend, const struct backend_host *host,
                         struct env *env, struct error *error)
{
    return backend && backend->prepare_host ? backend->prepare_host(host, env, error) : 0;
}
