/* Serves PMIx. Loading and starting libpmix takes longer than a whole launch without it, so
 * except with WIREUP_PMIX we listen in its place, and start it behind a relay when the first rank
 * connects. The start waits for the host's topology, and what arrives meanwhile is kept. */
#include "wireup/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/module.h"
#include "wireup/listener.h"
#include "wireup/pmix/mca.h"
#include "wireup/pmix/module.h"
#include "wireup/pmix/openmpi.h"
#include "wireup/pmix/port_guard.h"
#include "wireup/pmix/psm_plugins.h"
#include "wireup/pmix/segment_offer.h"
#include "wireup/pmix/settings.h"

enum {
    RESERVED_FDS = 16, /* low numbers, kept because libpmix 4 passes its first ones to select() */
    FDS_PER_RANK = 3,  /* the relay's two and libpmix's one */
};

/* 0 in a build without PMIx. That still listens, to tell a job that needs PMIx what is missing. */
static long libpmix_major(void)
{
    return strtol(LIBPMIX_VERSION, NULL, 10);
}

/* The relay can supply ranks' keys only with these. */
static bool has_libpmix_4_2(void)
{
    return libpmix_major() && strverscmp(LIBPMIX_VERSION, "4.2") >= 0;
}

struct pmix_job {
    struct exchange *exchange;
    struct pmix_loader *loader;
    struct env settings; /* for libpmix itself */
    bool needs_libpmix;
    bool failed;
    struct loopback_listener *listener; /* NULL if ranks connect to libpmix directly */
    bool outlined;                      /* see struct pmix_setup */
    struct shared_store *store;         /* or NULL */
    bool may_offer_segment;             /* depending on the program */
    struct watch *retry;
    int reserved[RESERVED_FDS];
    unsigned reserved_count;

    /* What is left to do once libpmix has started. */
    int *connections;
    size_t connection_count;
    struct rankset failed_processes;
    char *tools_directory;
    LIST_ENTRY(pmix_job) link;
};

static void release_reserved(struct pmix_job *pmix)
{
    while (pmix->reserved_count > 0)
        fd_close(&pmix->reserved[--pmix->reserved_count]);
}

static void close_connections(struct pmix_job *pmix)
{
    while (pmix->connection_count > 0)
        fd_close(&pmix->connections[--pmix->connection_count]);
}

/* libpmix takes its settings from the environment, where an enclosing job's would mislead it. */
static void export_settings(const struct env *settings, const char *topology)
{
    AUTO(env_clear) struct env own = {0};
    env_import(&own, environ);
    wireup_forget_outer_job(&own);
    env_merge(&own, settings);
    settings_for_server(&own, topology);
    clearenv();
    for (size_t i = 0; i < own.entries.count; i++) {
        char *value = own.entries.items[i];
        const char *name = strsep(&value, "=");
        if (value)
            setenv(name, value, false);
    }
}

static struct shared_store *store_of(const struct exchange_job *job)
{
    const struct pmix_job *pmix = LIST_FIRST(&job->exchange->host->pmix.jobs);
    while (pmix && pmix->exchange != job->exchange)
        pmix = LIST_NEXT(pmix, link);
    return pmix ? pmix->store : NULL;
}

/* libpmix cannot be initialized twice in a process, so a failure is kept for the other jobs. */
static void start_libpmix(struct pmix_job *pmix, const char *topology)
{
    struct pmix_loader *loader = pmix->loader;
    struct pmix_job *each;
    LIST_FOREACH (each, &loader->jobs, link) {
        release_reserved(each);
        timer_start(each->retry, 0);
    }
    export_settings(&pmix->settings, topology);
    struct error error;
    port_guard_enable();
    const struct pmix_module *module = module_load("pmix", &error);
    if (module)
        port_guard_divert(module->divert);
    else if (!libpmix_major())
        error_set(&error, "this job needs PMIx, and rollcall was built without it; install libpmix "
                          "3.2 or later with its headers (pmix-devel or libpmix-dev), and build "
                          "rollcall again");
    const struct pmix_setup setup = {pmix->outlined, store_of};
    if (module && module->start(pmix->exchange, &setup, &error) == 0)
        loader->module = module;
    else
        loader->failure = xstrdup(error.text);
}

/* A tool looks in TMPDIR for a file with its host's name and the pid that its user gives it. */
static int link_contact_file(const struct exchange *exchange, const char *directory,
                             struct error *error)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    AUTO_FREE char *pattern = xasprintf("%s/pmix.*.tool.%d", exchange->host->directory, getpid());
    AUTO_FREE char *link = xasprintf("%s/pmix.%.*s.tool.%u", directory, (int)strcspn(name, "."),
                                     name, exchange->job->tools_pid);
    glob_t found = {0};
    int result = 0;
    if (glob(pattern, 0, NULL, &found) != 0)
        result = FAIL(error, "--pmix-tools: libpmix has written no contact file");
    else if (symlink(found.gl_pathv[0], link) == 0)
        exchange->ops->remove_with_job(exchange->owner, link);
    else if (errno != EEXIST)
        result = FAIL_ERRNO(error, "--pmix-tools: cannot create %s", link);
    globfree(&found);
    return result;
}

static void report_failed_processes(struct pmix_job *pmix)
{
    struct rankset *failed = &pmix->failed_processes;
    for (size_t i = 0; i < failed->range_count; i++) {
        for (uint32_t each = failed->ranges[i].first; each < failed->ranges[i].end; each++) {
            if (wireup_host_job_of(pmix->exchange->host, each))
                pmix->loader->module->process_failed(pmix->exchange, each);
        }
    }
    rankset_clear(failed);
}

static void deliver(struct exchange *exchange, struct span message)
{
    if (!exchange->host->pmix.module->receive(message))
        exchange_fail(exchange, "%s: a PMIx message from another host is garbled",
                      exchange_host_name(exchange));
}

/* Gives libpmix what was kept for it. */
static int catch_up(struct pmix_job *pmix, struct error *error)
{
    const struct pmix_loader *loader = pmix->loader;
    for (struct reader in = {.rest = span_of(loader->messages)}; in.rest.size;)
        deliver(pmix->exchange, unpack_span(&in));
    evbuffer_drain(loader->messages, evbuffer_get_length(loader->messages));
    report_failed_processes(pmix);
    for (size_t i = 0; i < pmix->connection_count; i++) {
        /* libpmix would count a rank that has exited meanwhile as initialized. */
        if (poll(&(struct pollfd){.fd = pmix->connections[i], .events = POLLRDHUP}, 1, 0) > 0)
            continue;
        if (loader->module->relay(pmix->connections[i], error) < 0)
            return -1;
        pmix->connections[i] = -1;
    }
    close_connections(pmix);
    if (pmix->tools_directory && link_contact_file(pmix->exchange, pmix->tools_directory, error))
        return -1;
    free(pmix->tools_directory);
    pmix->tools_directory = NULL;
    return 0;
}

/* Also succeeds if the start has to wait for the topology. */
static int try_to_serve(struct pmix_job *pmix, struct error *error)
{
    const struct exchange *exchange = pmix->exchange;
    const struct pmix_loader *loader = pmix->loader;
    const uint32_t ranks = exchange->job->local_size;
    /* Out of descriptors, libpmix would stop accepting and report nothing. */
    if (!pmix->needs_libpmix &&
        !fd_have_spare(FDS_PER_RANK * ranks + RESERVED_FDS - pmix->reserved_count))
        return FAIL_ERRNO(error, "cannot serve PMIx to %u ranks", ranks);
    pmix->needs_libpmix = true;
    /* libpmix and Open MPI are about to make files there. */
    if (directory_restore(exchange->host->directory, error) < 0 ||
        directory_restore(exchange->job->directory, error) < 0)
        return -1;
    if (!loader->module && !loader->failure) {
        const char *topology = NULL;
        if (!exchange->ops->topology_file(exchange->owner, &topology) && pmix->listener)
            return 0;
        start_libpmix(pmix, topology);
    }
    return loader->module ? catch_up(pmix, error) : FAIL(error, "%s", loader->failure);
}

static void serve(struct pmix_job *pmix)
{
    struct error error;
    if (!pmix->failed && try_to_serve(pmix, &error) < 0) {
        pmix->failed = true;
        exchange_fail(pmix->exchange, "%s: %s", exchange_host_name(pmix->exchange), error.text);
    }
    if (pmix->failed)
        close_connections(pmix);
}

static void resume(void *state)
{
    struct pmix_job *pmix = state;
    if (pmix->needs_libpmix || evbuffer_get_length(pmix->loader->messages))
        serve(pmix);
}

/* Messages may be for any job, so if the one that was starting libpmix ends, another takes over. */
static void reassign_messages(const struct pmix_loader *loader)
{
    if (evbuffer_get_length(loader->messages) && !LIST_EMPTY(&loader->jobs))
        timer_start(LIST_FIRST(&loader->jobs)->retry, 0);
}

static void destroy(void *state)
{
    AUTO_FREE struct pmix_job *pmix = state;
    LIST_REMOVE(pmix, link);
    reassign_messages(pmix->loader);
    release_reserved(pmix);
    close_connections(pmix);
    loopback_close(pmix->listener);
    shared_store_destroy(pmix->store);
    watch_destroy(pmix->retry);
    env_clear(&pmix->settings);
    rankset_clear(&pmix->failed_processes);
    free(pmix->connections);
    free(pmix->tools_directory);
}

static void rank_exited(void *state, uint32_t rank)
{
    (void)rank;
    const struct pmix_job *pmix = state;
    if (pmix->loader->module)
        pmix->loader->module->rank_exited();
}

static void process_failed(void *state, uint32_t process)
{
    struct pmix_job *pmix = state;
    rankset_add(&pmix->failed_processes, process);
    if (pmix->loader->module)
        report_failed_processes(pmix);
}

static void receive(void *state, struct span message)
{
    struct pmix_job *pmix = state;
    if (pmix->loader->module) {
        deliver(pmix->exchange, message);
    } else if (!pmix->loader->failure) {
        pack_span(pmix->loader->messages, message);
        serve(pmix);
    }
}

static void on_accepted(void *state, int fd)
{
    struct pmix_job *pmix = state;
    APPEND(pmix->connections, pmix->connection_count, fd);
    if (pmix->store)
        shared_store_note_client(pmix->store);
    serve(pmix);
}

/* These are what PMIx_server_setup_fork would set; a test compares the two. */
static void describe_server(const struct pmix_job *pmix, struct env *env)
{
    const struct exchange *exchange = pmix->exchange;
    const uint16_t port = loopback_port(pmix->listener);
    const struct exchange_job *job = exchange->job;
    const struct wireup_host *host = exchange->host;
    static const char *const uris[] = {"PMIX_SERVER_URI2", "PMIX_SERVER_URI21", "PMIX_SERVER_URI3",
                                       "PMIX_SERVER_URI4", "PMIX_SERVER_URI41"};
    /* A client speaks the newest version for which it finds a variable. */
    const size_t count = libpmix_major() == 3 ? 3 : COUNT_OF(uris);
    for (size_t i = 0; i < count; i++)
        env_set(env, uris[i], "%s.%u;tcp4://127.0.0.1:%u", PMIX_SERVER_NAME, host->host, port);
    env_set(env, "PMIX_NAMESPACE", "%s", job->secret_name);
    env_set(env, "PMIX_SECURITY_MODE", "%s", env_get(&pmix->settings, "PMIX_MCA_psec"));
    env_default(env, "PMIX_GDS_MODULE", "hash");
    env_set(env, "PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC");
    env_set(env, "PMIX_SERVER_TMPDIR", "%s", host->directory);
    env_set(env, "PMIX_SYSTEM_TMPDIR", "%s", host->directory);
    env_set(env, "PMIX_HOSTNAME", "%s", exchange_host_name(exchange));
    if (libpmix_major())
        env_set(env, "PMIX_VERSION", "%s", LIBPMIX_VERSION);
}

static void choose_settings(struct pmix_job *pmix, bool relayed, struct env *env)
{
    const struct exchange *exchange = pmix->exchange;
    AUTO(env_clear) struct env files = {0};
    mca_read_files(&files, MCA_LIBPMIX, env);
    settings_forget_outer_store(env);
    settings_collect(&pmix->settings, env, &files);
    const bool large = relayed && has_libpmix_4_2() &&
                       settings_favour_sharing(exchange->job->layout->size, env, &files);
    pmix->outlined = large && !exchange->job->tools_pid;
    if (large && !exchange->contained && settings_allow_store(env, &files))
        pmix->store = shared_store_create(exchange->job);
    enum segment_wish wish = settings_segment_wish(exchange->job->layout->size, env, &files);
    if (wish != SEGMENT_NEVER &&
        !(large && !exchange->contained && segment_suits_job(exchange->job)))
        wish = SEGMENT_NEVER;
    pmix->may_offer_segment = wish == SEGMENT_IF_SAFE;
    settings_for_clients(env, &files);
    settings_raise_message_limit(exchange->job->layout->size, env, &files);
    if (pmix->store)
        settings_offer_store(env, shared_store_directory(pmix->store));
    if (wish == SEGMENT_ALWAYS)
        settings_offer_segment(env, env);
}

static int listen_for_ranks(struct pmix_job *pmix, struct env *env, struct error *error)
{
    const struct exchange_job *job = pmix->exchange->job;
    pmix->listener = loopback_listen(pmix->exchange, on_accepted, pmix, error);
    if (!pmix->listener)
        return -1;
    while (!pmix->loader->module && job->local_size > FD_SETSIZE / 16 &&
           pmix->reserved_count < RESERVED_FDS)
        pmix->reserved[pmix->reserved_count++] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    describe_server(pmix, env);
    /* Tools connect to libpmix directly, so it cannot wait for a rank. */
    return job->tools_pid ? try_to_serve(pmix, error) : 0;
}

static void *create(struct exchange *exchange, enum wireup_mode mode, struct env *env,
                    struct error *error)
{
    struct pmix_job *pmix = xmalloc(sizeof *pmix);
    *pmix = (struct pmix_job){.exchange = exchange,
                              .loader = &exchange->host->pmix,
                              .retry = timer_new(exchange->loop, resume, pmix)};
    LIST_INSERT_HEAD(&pmix->loader->jobs, pmix, link);
    reassign_messages(pmix->loader);
    choose_settings(pmix, mode != WIREUP_PMIX, env);
    const char *temporary = env_get(env, "TMPDIR");
    if (exchange->job->tools_pid && exchange->job->id == 0)
        pmix->tools_directory = xstrdup(temporary ? temporary : "/tmp");
    openmpi_prepare(exchange, env);
    if ((mode == WIREUP_PMIX ? try_to_serve(pmix, error) : listen_for_ranks(pmix, env, error)) == 0)
        return pmix;
    destroy(pmix);
    return NULL;
}

static int prepare_rank(void *state, uint32_t rank, struct env *env, int *fd, struct error *error)
{
    (void)fd;
    const struct pmix_job *pmix = state;
    if (!pmix->listener)
        return pmix->loader->module->prepare_rank(pmix->exchange->job, rank, env, error);
    env_set(env, "PMIX_RANK", "%u", rank);
    return 0;
}

/* A Fortran program may name only Open MPI's libraries for Fortran. */
static bool wants_linkage(const void *state, const struct words *needed)
{
    const struct pmix_job *pmix = state;
    for (size_t i = 0; i < needed->count; i++) {
        const char *name = basename(needed->items[i]);
        if (fnmatch("libmpi*.so.40", name, 0) == 0 ||
            (pmix->may_offer_segment && strcmp(name, "libpmix.so.2") == 0))
            return true;
    }
    return false;
}

static void tune_program(const void *state, const struct linkage *linkage, const struct env *env,
                         struct env *changes)
{
    const struct pmix_job *pmix = state;
    psm_plugins_exclude(linkage, env, changes);
    if (pmix->may_offer_segment && segment_suits_program(linkage))
        settings_offer_segment(env, changes);
}

const struct wireup_protocol pmix_protocol = {create,      destroy,        prepare_rank,
                                              rank_exited, process_failed, receive,
                                              resume,      wants_linkage,  tune_program};
