#include "wireup/pmix/settings.h"

#include <string.h>

#include "wireup/pmix/mca.h"
#include "wireup/pmix/shared_store.h"
#include "wireup/probes.h"

enum {
    LEAST_RANKS_TO_SHARE = 64,
    /* Below this, a copy of the keys costs a rank no more than taking up the segment does. */
    LEAST_RANKS_FOR_SEGMENT = 256,
    /* A client gets the keys of all ranks in one message. Up to libpmix 3 that may have 16 MiB. */
    LEAST_RANKS_FOR_LARGE_MESSAGES = 16384,
    LARGEST_MESSAGE_MIB = 4095,
};

static const char stores[] = "PMIX_MCA_gds";
static const char store_directory[] = "PMIX_DSTORE_21_BASE_PATH";
/* libpmix reads this file only up to 4.2.0. Those versions need the server's own store. */
static const char old_clients_file[] = "PMIX_MCA_mca_base_envar_file_prefix";

/* Every libpmix has the security modes `none` and `native`. With either, only our user reaches the
 * server. */
static const char *security_of(const struct env *env, const struct env *files)
{
    const char *selection = mca_get(env, files, "PMIX_MCA_psec");
    return selection && strcmp(selection, "none") == 0 ? "none" : "native";
}

static void require(struct env *env, const struct env *files, const char *variable,
                    const char *component)
{
    if (!mca_selects(mca_get(env, files, variable), component))
        env_set(env, variable, "%s", component);
}

static bool is_named(const char *store, const struct env *env, const struct env *files)
{
    const char *selection = mca_get(env, files, stores);
    return selection && mca_lists(selection, store) && mca_selects(selection, store);
}

bool settings_favour_sharing(uint32_t job_size, const struct env *env, const struct env *files)
{
    return job_size >= LEAST_RANKS_TO_SHARE || is_named("ds21", env, files) ||
           is_named("shmem2", env, files);
}

enum segment_wish settings_segment_wish(uint32_t job_size, const struct env *env,
                                        const struct env *files)
{
    if (is_named("shmem2", env, files))
        return SEGMENT_ALWAYS;
    const char *selection = mca_get(env, files, stores);
    /* Users who exclude it often give it the name that it had before libpmix 5.0.2. */
    const bool is_allowed = mca_selects(selection, "shmem2") && mca_selects(selection, "shmem");
    return is_allowed && job_size >= LEAST_RANKS_FOR_SEGMENT ? SEGMENT_IF_SAFE : SEGMENT_NEVER;
}

void settings_offer_segment(const struct env *env, struct env *changes)
{
    const bool has_store = env_get(env, store_directory);
    env_set(changes, "PMIX_GDS_MODULE", has_store ? "^ds12,ds21,shmem2" : "shmem2");
    if (!has_store)
        env_set(changes, stores, "^ds12,ds21");
}

void settings_raise_message_limit(uint32_t job_size, struct env *env, const struct env *files)
{
    static const char limit[] = "PMIX_MCA_ptl_base_max_msg_size";
    if (job_size >= LEAST_RANKS_FOR_LARGE_MESSAGES && !mca_get(env, files, limit))
        env_set(env, limit, "%d", LARGEST_MESSAGE_MIB);
}

static bool is_our_file(const char *path)
{
    const char *name = path ? strrchr(path, '/') : NULL;
    return name && strcmp(name + 1, SHARED_STORE_REFUSAL) == 0;
}

/* These change the store's format, or keep old clients from reading our file. */
static bool upsets_store(const struct env *env)
{
    static const char *const upsetting[] = {
        "INITIAL_SEG_SIZE",         "NS_META_SEG_SIZE",       "NS_DATA_SEG_SIZE",
        "SM_USE_LINEAR_SEARCH",     "PMIX_PARAM_FILE_PASSED", "PMIX_MCA_mca_base_param_files",
        "PMIX_MCA_mca_param_files", "PMIX_MCA_pshmem"};
    for (size_t i = 0; i < COUNT_OF(upsetting); i++) {
        if (env_get(env, upsetting[i]))
            return true;
    }
    const char *file = env_get(env, old_clients_file);
    return file && !is_our_file(file);
}

bool settings_allow_store(const struct env *env, const struct env *files)
{
    const char *in_files = env_get(files, stores);
    return mca_selects(env_get(env, stores), "ds21") && mca_selects(in_files, "ds21") &&
           mca_selects(in_files, "hash") && !upsets_store(env);
}

void settings_offer_store(struct env *env, const char *directory)
{
    /* The file's variable is a list. */
    if (strchr(directory, ','))
        return;
    env_unset(env, stores);
    /* libpmix 3.2 and 4.0 take this for a selection, which outranks the file and excludes both. The
     * others look in it for a name that they know, and without one choose `hash`. */
    env_set(env, "PMIX_GDS_MODULE", "^ds12,ds21");
    env_set(env, store_directory, "%s", directory);
    env_set(env, old_clients_file, "%s/" SHARED_STORE_REFUSAL, directory);
}

void settings_forget_outer_store(struct env *env)
{
    if (is_our_file(env_get(env, old_clients_file)))
        env_unset(env, old_clients_file);
}

static bool is_segment_offered(const struct env *env)
{
    const char *offered = env_get(env, "PMIX_GDS_MODULE");
    return offered && mca_lists(offered, "shmem2");
}

void settings_for_clients(struct env *env, const struct env *files)
{
    /* One program's own variables may rule out the store that its job is offered. */
    if (env_get(env, store_directory))
        env_unset(env, settings_allow_store(env, files) ? stores : store_directory);
    else if (is_named("shmem2", env, files) && is_segment_offered(env))
        settings_offer_segment(env, env);
    require(env, files, stores, "hash");
    require(env, files, "PMIX_MCA_psec", security_of(env, files));
    /* The component is `tcp` up to libpmix 3, and `client` from then on. */
    const char *transports = mca_get(env, files, "PMIX_MCA_ptl");
    if (!mca_selects(transports, "tcp") && !mca_selects(transports, "client"))
        env_set(env, "PMIX_MCA_ptl", "^usock");
}

/* What a site chooses for a server that other hosts connect to would take ours off 127.0.0.1, or
 * give two jobs one port. No variable undoes what a file says under a parameter's old name, so if
 * the files have any of these, libpmix gets the rest of them from us. */
static void keep_on_loopback(struct env *server, struct env *files)
{
    static const char *const listening[] = {"PMIX_MCA_ptl",
                                            "PMIX_MCA_ptl_base_if_*",
                                            "PMIX_MCA_ptl_tcp_if_*",
                                            "PMIX_MCA_ptl_base_ipv*",
                                            "PMIX_MCA_ptl_tcp_ipv*",
                                            "PMIX_MCA_ptl_base_disable_*",
                                            "PMIX_MCA_ptl_tcp_disable_*",
                                            NULL};
    const size_t count = files->entries.count;
    env_remove(server, listening, NULL);
    env_remove(files, listening, NULL);
    if (files->entries.count == count)
        return;
    env_merge(files, server);
    env_merge(server, files);
    env_set(server, "PMIX_MCA_mca_base_param_files", "none");
}

static void choose_topology(struct env *server, const struct env *files, const char *topology)
{
    static const char file[] = "PMIX_MCA_pmix_hwloc_topo_file";
    static const char hole[] = "PMIX_MCA_pmix_hwloc_hole_kind";
    /* Without this, ranks are told to map a file in the job's directory, and Open MPI 5 crashes if
     * a container hides that or it has been removed. With it, they are sent the XML. */
    if (!mca_get(server, files, hole))
        env_set(server, hole, "none");
    if (topology && !mca_get(server, files, file)) {
        env_set(server, file, "%s", topology);
        /* To read XML hwloc needs none of its plugins, which take milliseconds to load. */
        env_set(server, "HWLOC_PLUGINS_PATH", "/nonexistent");
        return;
    }
    /* libpmix will look for itself, on our loop, where nothing may wait for a display or driver. */
    env_set(server, "HWLOC_PLUGINS_BLACKLIST", PROBING_PLUGINS);
}

void settings_collect(struct env *chosen, const struct env *env, const struct env *files)
{
    static const char *const passed[] = {"PMIX_MCA_*", "HWLOC_*", NULL};
    for (size_t i = 0; i < env->entries.count; i++) {
        const char *entry = env->entries.items[i];
        if (env_matches(entry, passed) && strchr(entry, '='))
            env_put(chosen, entry);
    }
    env_set(chosen, "PMIX_MCA_psec", "%s", security_of(env, files));
}

void settings_for_server(struct env *server, const char *topology)
{
    AUTO(env_clear) struct env files = {0};
    mca_read_files(&files, MCA_LIBPMIX, server);
    /* The only data store that every libpmix from 3.2 to 6 has. */
    env_set(server, stores, "hash");
    /* We need to see a fence among this host's ranks too, to know that they are past it. */
    env_set(server, "PMIX_MCA_pmix_server_fence_localonly_opt", "0");
    choose_topology(server, &files, topology);
    keep_on_loopback(server, &files);
}
