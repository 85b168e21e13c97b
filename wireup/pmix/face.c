/* Offers PMIx. Loading and starting libpmix takes longer than a whole launch without it, so the
 * lazy face listens in its place, and starts it behind a relay when the first rank connects. */
#include "wireup/face.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/module.h"
#include "wireup/listener.h"
#include "wireup/pmix/module.h"
#include "wireup/pmix/openmpi.h"
#include "wireup/pmix/relay.h"
#include "wireup/wireup.h"

/* libpmix 4 passes its first descriptors to select(), so some low numbers are kept for it. */
enum {
    RESERVED_FDS = 16,
    FDS_PER_RANK = 3
};

struct pmix_face {
    struct exchange *exchange;
    struct env settings; /* for libpmix itself */
    const struct pmix_module *module;
    bool failed;
    bool fault_tolerant;
    struct listener *listener;
    struct relay *relay;
    int reserved[RESERVED_FDS];
    size_t reserved_count;
};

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
    release_reserved(face);
    /* libpmix would stop accepting without a word. */
    if (!fd_have_spare(FDS_PER_RANK * face->exchange->job->local_size + RESERVED_FDS))
        return FAIL_ERRNO(error, "cannot serve PMIx to %u ranks", face->exchange->job->local_size);
    export_settings(&face->settings);
    const struct pmix_module *module = module_load("pmix", error);
    if (!module || module->start(face->exchange, error) < 0)
        return -1;
    face->module = module;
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
    face->fault_tolerant = openmpi_tolerates_faults(env);
    if (face->fault_tolerant)
        exchange_tolerate(exchange, COLLECTIVE_PMIX);
    return face;
}

static void destroy(void *state)
{
    struct pmix_face *face = state;
    if (face->module)
        face->module->stop();
    release_reserved(face);
    relay_destroy(face->relay);
    listener_destroy(face->listener);
    env_clear(&face->settings);
    free(face);
}

static void settle(void *state, uint32_t rank)
{
    const struct pmix_face *face = state;
    if (face->module)
        face->module->settle(rank);
}

static void mourn(void *state, uint32_t rank)
{
    const struct pmix_face *face = state;
    if (face->module && face->fault_tolerant)
        face->module->mourn(rank);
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
    if (!face->module && !face->failed && start(face, &error) < 0)
        fail(face, &error);
    return face->module;
}

static void receive(void *state, struct span message)
{
    struct pmix_face *face = state;
    if (ensure_started(face))
        face->module->receive(message);
}

static int open_relay(struct pmix_face *face, struct error *error)
{
    struct env real = {0};
    if (face->module->prepare_rank(face->exchange->job->local_ranks[0], &real, error) == 0)
        face->relay = relay_create(face->exchange->loop, env_get(&real, "PMIX_SERVER_URI4"), error);
    env_clear(&real);
    return face->relay ? 0 : -1;
}

static void on_accepted(void *state, int fd)
{
    struct pmix_face *face = state;
    struct error error;
    if (!ensure_started(face)) {
        close(fd);
    } else if ((!face->relay && open_relay(face, &error) < 0) ||
               relay_add(face->relay, fd, &error) < 0) {
        close(fd);
        fail(face, &error);
    }
}

/* These are what PMIx_server_setup_fork would set; a test holds the two against each other. */
static void describe_server(const struct exchange_job *job, uint16_t port, struct env *env)
{
    static const char *const uris[] = {"PMIX_SERVER_URI2", "PMIX_SERVER_URI21", "PMIX_SERVER_URI3",
                                       "PMIX_SERVER_URI4", "PMIX_SERVER_URI41"};
    for (size_t i = 0; i < COUNT_OF(uris); i++)
        env_set(env, uris[i], "%s.%u;tcp4://127.0.0.1:%u", PMIX_SERVER_NAME, job->node, port);
    env_set(env, "PMIX_NAMESPACE", "%s", job->secret_name);
    env_set(env, "PMIX_SECURITY_MODE", "native");
    env_set(env, "PMIX_GDS_MODULE", "hash");
    env_set(env, "PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC");
    env_set(env, "PMIX_SERVER_TMPDIR", "%s", job->directory);
    env_set(env, "PMIX_SYSTEM_TMPDIR", "%s", job->directory);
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
    describe_server(exchange->job, listener_port(face->listener), env);
    return face;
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
    struct pmix_face *face = face_create(exchange, env);
    if (start(face, error) == 0)
        return face;
    destroy(face);
    return NULL;
}

static int ask_libpmix(void *state, uint32_t rank, struct env *env, int *fd, struct error *error)
{
    (void)fd;
    const struct pmix_face *face = state;
    return face->module->prepare_rank(rank, env, error);
}

const struct face pmix_eager_face = {create_eagerly, destroy, ask_libpmix, settle, mourn, receive};
