#include "util/module.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/process.h"

const void *module_load(const char *name, struct error *error)
{
    char *self = process_own_path();
    if (!self) {
        error_set_errno(error, "cannot find %s.so, for want of /proc/self/exe", name);
        return NULL;
    }
    const char *home = dirname(self);
    char *installed = xasprintf("%s/%s/%s.so", home, MODULES_FROM_BINDIR, name);
    char *built = xasprintf("%s/.libs/%s.so", home, name);
    char *symbol = xasprintf("rollcall_%s_module", name);
    /* Global, because the libraries' own plugins expect to see them. */
    void *module = dlopen(access(built, F_OK) == 0 ? built : installed, RTLD_LAZY | RTLD_GLOBAL);
    const void *table = module ? dlsym(module, symbol) : NULL;
    if (!table)
        error_set(error, "cannot load a module: %s", dlerror());
    free(symbol);
    free(built);
    free(installed);
    free(self);
    return table;
}
