#include "wireup/pmix/psm_plugins.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "wireup/pmix/mca.h"

static const char variable[] = "OMPI_MCA_mtl";

/* Open MPI passes over an excluded name that it does not know. */
static const char mark[] = "set-by-rollcall";

/* Without such a device, the plugin itself declines. */
static const struct {
    const char *name;
    const char *device;
} plugins[] = {{"psm", "/dev/ipath"}, {"psm2", "/dev/hfi1_*"}};

/* From the directory of libmpi. The second is Debian's. */
static const struct {
    const char *plugins;
    const char *settings;
} layouts[] = {{"openmpi", "../etc"}, {"openmpi/lib/openmpi3", "/etc/openmpi"}};

static bool exists(const char *directory, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    return access(path, F_OK) == 0;
}

static bool has_device(const char *pattern)
{
    glob_t found = {0};
    const int result = glob(pattern, GLOB_ERR | GLOB_NOSORT, NULL, &found);
    globfree(&found);
    return result != GLOB_NOMATCH;
}

static char *list_useless(const char *directory)
{
    AUTO(words_clear) struct words useless = {0};
    for (size_t i = 0; i < COUNT_OF(plugins); i++) {
        AUTO_FREE char *file = xasprintf("mca_mtl_%s.so", plugins[i].name);
        if (exists(directory, file) && !has_device(plugins[i].device))
            words_add(&useless, plugins[i].name);
    }
    return words_join(&useless, ",");
}

static void exclude(const char *useless, const char *settings, const struct env *env,
                    struct env *changes)
{
    /* Open MPI warns of a variable for anything that the second file sets. */
    if (!exists(settings, "openmpi-mca-params.conf") ||
        exists(settings, "openmpi-mca-params-override.conf"))
        return;
    AUTO(env_clear) struct env pointed = {0};
    AUTO(env_clear) struct env files = {0};
    env_import(&pointed, env->entries.items);
    env_set(&pointed, "OPAL_SYSCONFDIR", "%s", settings);
    mca_read_files(&files, MCA_OPENMPI, &pointed);
    const char *selection = env_get(&files, variable);
    if (selection && *selection && (*selection != '^' || strpbrk(selection, " \t\"'#")))
        return;
    AUTO_FREE char *narrowed = mca_exclude(selection, useless);
    env_set(changes, variable, "%s,%s", narrowed, mark);
}

/* Of transports, or of the files in which Open MPI looks for those. */
static bool has_own_choice(const struct env *env)
{
    static const char *const names[] = {variable,
                                        "OMPI_MCA_ompi_mtl",
                                        "OPAL_PREFIX",
                                        "OPAL_SYSCONFDIR",
                                        "OMPI_MCA_mca_base_param_file*",
                                        "OMPI_MCA_mca_param_files",
                                        "OMPI_MCA_mca_base_envar_file_prefix",
                                        NULL};
    for (size_t i = 0; i < env->entries.count; i++) {
        if (env_matches(env->entries.items[i], names))
            return true;
    }
    return false;
}

void psm_plugins_exclude(const struct linkage *linkage, const struct env *env, struct env *changes)
{
    const char *libmpi = env_get(linkage->libraries, "libmpi.so.40");
    if (!libmpi || has_own_choice(env))
        return;
    const int length = (int)(strrchr(libmpi, '/') - libmpi);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        AUTO_FREE char *directory = xasprintf("%.*s/%s", length, libmpi, layouts[i].plugins);
        AUTO_FREE char *useless = list_useless(directory);
        AUTO_FREE char *settings = xasprintf("%.*s/%s", *layouts[i].settings == '/' ? 0 : length,
                                             libmpi, layouts[i].settings);
        if (*useless)
            exclude(useless, settings, env, changes);
    }
}

void psm_plugins_forget(struct env *env)
{
    const char *selection = env_get(env, variable);
    if (selection && mca_lists(selection, mark))
        env_unset(env, variable);
}
