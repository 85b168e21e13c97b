/* Offers PMIx. Loading and starting libpmix takes longer than a whole launch without it, so the
 * lazy face listens in its place, and starts it behind a relay when the first rank connects. */
#include "wireup/face.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/module.h"
#include "wireup/listener.h"
#include "wireup/pmix/module.h"
#include "wireup/pmix/openmpi.h"
#include "wireup/wireup.h"

/* libpmix 4 passes its first descriptors to select(), so some low numbers are kept for it. */
enum {
    RESERVED_FDS = 16,
    FDS_PER_RANK = 3
};

struct pmix_face {
    struct exchange *exchange;
    struct env settings; /* for libpmix itself */
    bool started;
    bool failed;
    struct listener *listener;
    int reserved[RESERVED_FDS];
    size_t reserved_count;
};

/* NULL until a job of this host has needed it. */
static const struct pmix_module *libpmix;

static void release_reserved(struct pmix_face *face)
{
    while (face->reserved_count > 0)
        fd_close(&face->reserved[--face->reserved_count]);
}

/* libpmix takes its settings from the environment, where an enclosing job's would mislead it. */
static void export_settings(const struct env *settings)
{
    static struct env own; /* environ points into it from now on */
    env_import(&own, environ);
    wireup_forget_outer_job(&own);
    env_merge(&own, settings);
    environ = own.entries.items;
}

static int start(struct pmix_face *face, struct error *error)
{
    face->started = true;
    release_reserved(face);
    /* libpmix would stop accepting without a word. */
    if (!fd_have_spare(FDS_PER_RANK * face->exchange->job->local_size + RESERVED_FDS))
        return FAIL_ERRNO(error, "cannot serve PMIx to %u ranks", face->exchange->job->local_size);
    if (libpmix)
        return 0;
    const struct exchange *exchange = face->exchange;
    const char *topology = exchange->ops->topology_file(exchange->owner);
    if (topology) {
        env_default(&face->settings, "PMIX_MCA_pmix_hwloc_topo_file", "%s", topology);
        /* To read XML hwloc needs none of its plugins, which take milliseconds to load. */
        env_set(&face->settings, "HWLOC_PLUGINS_PATH", "/nonexistent");
    }
    export_settings(&face->settings);
    const struct pmix_module *module = module_load("pmix", error);
    if (!module || module->start(face->exchange, error) < 0)
        return -1;
    libpmix = module;
    return 0;
}

static struct pmix_face *face_create(struct exchange *exchange, struct env *env)
{
    struct pmix_face *face = xmalloc(sizeof *face);
    *face = (struct pmix_face){.exchange = exchange};
    for (size_t i = 0; i < env->entries.count; i++) {
        const char *entry = env->entries.items[i];
        if (starts_with(entry, "PMIX_MCA_") && strchr(entry, '='))
            env_put(&face->settings, entry);
    }
    /* The only data store that libpmix 4.2, 5 and 6 all have. */
    env_set(&face->settings, "PMIX_MCA_gds", "hash");
    env_set(&face->settings, "PMIX_MCA_psec", "native");
    /* We need to see a fence among this host's ranks too, to know that they are past it. */
    env_set(&face->settings, "PMIX_MCA_pmix_server_fence_localonly_opt", "0");
    openmpi_prepare(exchange->job, env);
    exchange->fault_tolerant = openmpi_tolerates_faults(env);
    return face;
}

static void destroy(void *state)
{
    struct pmix_face *face = state;
    release_reserved(face);
    listener_destroy(face->listener);
    env_clear(&face->settings);
    free(face);
}

static void settle(void *state, uint32_t rank)
{
    (void)state, (void)rank;
    if (libpmix)
        libpmix->settle();
}

static void mourn(void *state, uint32_t process)
{
    if (libpmix)
        libpmix->mourn(((struct pmix_face *)state)->exchange, process);
}

static void fail(struct pmix_face *face, const struct error *error)
{
    const struct exchange_job *job = face->exchange->job;
    face->failed = true;
    exchange_fail(face->exchange, "%s: %s", job->layout->nodes.items[job->node], error->text);
}

static bool ensure_started(struct pmix_face *face)
{
    struct error error;
    if (!face->started && start(face, &error) < 0)
        fail(face, &error);
    return !face->failed;
}

static void receive(void *face, struct span message)
{
    if (!libpmix)
        ensure_started(face);
    if (libpmix)
        libpmix->receive(message);
}

static void on_accepted(void *face, int fd)
{
    struct error error;
    if (!ensure_started(face)) {
        close(fd);
    } else if (libpmix->relay(fd, &error) < 0) {
        close(fd);
        fail(face, &error);
    }
}

/* A tool looks in TMPDIR for a file with its host's name and the pid that its user gives it. */
static int invite_tools(const struct exchange *exchange, const struct env *env, struct error *error)
{
    const char *temporary = env_get(env, "TMPDIR");
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    char *pattern = xasprintf("%s/pmix.*.tool.%d", exchange->hub->directory, getpid());
    char *link = xasprintf("%s/pmix.%.*s.tool.%u", temporary ? temporary : "/tmp",
                           (int)strcspn(host, "."), host, exchange->job->tools_pid);
    glob_t found = {0};
    int result = 0;
    if (glob(pattern, 0, NULL, &found) != 0)
        result = FAIL(error, "--pmix-tools: libpmix has written no contact file");
    else if (symlink(found.gl_pathv[0], link) == 0)
        exchange->ops->remove_later(exchange->owner, link);
    else if (errno != EEXIST)
        result = FAIL_ERRNO(error, "--pmix-tools: cannot create %s", link);
    globfree(&found);
    free(link);
    free(pattern);
    return result;
}

/* Starts libpmix before any rank, and takes care of the face if it cannot. */
static struct pmix_face *start_now(struct pmix_face *face, const struct env *env,
                                   struct error *error)
{
    const struct exchange *exchange = face->exchange;
    if (start(face, error) == 0 &&
        (!exchange->job->tools_pid || exchange->job->id || invite_tools(exchange, env, error) == 0))
        return face;
    destroy(face);
    return NULL;
}

/* These are what PMIx_server_setup_fork would set; a test holds the two against each other. */
static void describe_server(const struct exchange *exchange, uint16_t port, struct env *env)
{
    const struct exchange_job *job = exchange->job;
    const struct hub *hub = exchange->hub;
    static const char *const uris[] = {"PMIX_SERVER_URI2", "PMIX_SERVER_URI21", "PMIX_SERVER_URI3",
                                       "PMIX_SERVER_URI4", "PMIX_SERVER_URI41"};
    for (size_t i = 0; i < COUNT_OF(uris); i++)
        env_set(env, uris[i], "%s.%u;tcp4://127.0.0.1:%u", PMIX_SERVER_NAME, hub->host, port);
    env_set(env, "PMIX_NAMESPACE", "%s", job->secret_name);
    env_set(env, "PMIX_SECURITY_MODE", "native");
    env_set(env, "PMIX_GDS_MODULE", "hash");
    env_set(env, "PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC");
    env_set(env, "PMIX_SERVER_TMPDIR", "%s", hub->directory);
    env_set(env, "PMIX_SYSTEM_TMPDIR", "%s", hub->directory);
    env_set(env, "PMIX_HOSTNAME", "%s", job->layout->nodes.items[job->node]);
    env_set(env, "PMIX_VERSION", "%s", LIBPMIX_VERSION);
}

static void *create_lazily(struct exchange *exchange, struct env *env, struct error *error)
{
    struct pmix_face *face = face_create(exchange, env);
    face->listener = listener_create(exchange, on_accepted, face, error);
    if (!face->listener) {
        destroy(face);
        return NULL;
    }
    while (exchange->job->local_size > FD_SETSIZE / 16 && face->reserved_count < RESERVED_FDS)
        face->reserved[face->reserved_count++] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    describe_server(exchange, listener_port(face->listener), env);
    return exchange->job->tools_pid ? start_now(face, env, error) : face;
}

static int name_rank(void *state, uint32_t rank, struct env *env, int *fd, struct error *error)
{
    (void)state, (void)fd, (void)error;
    env_set(env, "PMIX_RANK", "%u", rank);
    return 0;
}

const struct face pmix_lazy_face = {create_lazily, destroy, name_rank, settle, mourn, receive};

static void *create_eagerly(struct exchange *exchange, struct env *env, struct error *error)
{
    return start_now(face_create(exchange, env), env, error);
}

static int ask_libpmix(void *state, uint32_t rank, struct env *env, int *fd, struct error *error)
{
    (void)fd;
    const struct pmix_face *face = state;
    return libpmix->prepare_rank(face->exchange->job, rank, env, error);
}

const struct face pmix_eager_face = {create_eagerly, destroy, ask_libpmix, settle, mourn, receive};
