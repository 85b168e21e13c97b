/* What a program is linked with, as the dynamic loader finds it on this host. Some settings help
 * one installation of a library and would harm another, so ranks get them only when this is known.
 */
#pragma once

#include "util/codec.h"
#include "util/env.h"

struct linkage {
    const char *file;
    struct span symbols;         /* its dynamic symbols' names, each between two zero bytes */
    const struct env *libraries; /* each loaded library's name, with its path as the value */
};
