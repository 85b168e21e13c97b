/* Our loadable modules. They link the heavy libraries, so a launch pays only for what it uses. */
#ifndef UTIL_MODULE_H
#define UTIL_MODULE_H

#include "util/error.h"

#define MODULE_EXPORT __attribute__((visibility("default")))

/* Loads NAME.so, found relative to the executable, and returns its table, rollcall_NAME_module. */
const void *module_load(const char *name, struct error *error);

#endif
