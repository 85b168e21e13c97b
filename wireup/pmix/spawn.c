/* PMIx_Spawn. */
#include "wireup/pmix/server.h"

#include <string.h>

static const char *const served[] = {
    PMIX_HOST,        PMIX_HOSTFILE,   PMIX_ADD_HOST,   PMIX_ADD_HOSTFILE,
    PMIX_MAPBY,       PMIX_PPR,        PMIX_WDIR,       PMIX_PREFIX,
    PMIX_PSET_NAME,   PMIX_SET_ENVAR,  PMIX_ADD_ENVAR,  PMIX_NOTIFY_COMPLETION,
    PMIX_PERSONALITY, PMIX_FWD_STDOUT, PMIX_FWD_STDERR, NULL,
};

/* An application's own attribute overrides its job's. */
static char *text_for(const pmix_app_t *app, const pmix_info_t info[], size_t info_count,
                      const char *key, const char *otherwise)
{
    const char *text = info_text(app->info, app->ninfo, key);
    text = text ? text : info_text(info, info_count, key);
    text = text ? text : otherwise;
    return text && *text ? xstrdup(text) : NULL;
}

static void add_variables(struct env *env, const pmix_info_t info[], size_t info_count)
{
    for (const pmix_info_t *item = info; info_count > 0; item++, info_count--) {
        const pmix_envar_t *variable = &item->value.data.envar;
        if ((PMIX_CHECK_KEY(item, PMIX_SET_ENVAR) || PMIX_CHECK_KEY(item, PMIX_ADD_ENVAR)) &&
            item->value.type == PMIX_ENVAR && variable->envar && variable->value)
            env_set(env, variable->envar, "%s", variable->value);
    }
}

static struct spawn_program program_of(const pmix_app_t *app, const pmix_info_t info[],
                                       size_t info_count)
{
    struct spawn_program program = {
        .count = app->maxprocs > 0 ? (uint32_t)app->maxprocs : 1,
        .hosts = text_for(app, info, info_count, PMIX_HOST, NULL),
        .host_file = text_for(app, info, info_count, PMIX_HOSTFILE, NULL),
        .added_hosts = text_for(app, info, info_count, PMIX_ADD_HOST, NULL),
        .added_host_file = text_for(app, info, info_count, PMIX_ADD_HOSTFILE, NULL),
        .mapping = text_for(app, info, info_count, PMIX_MAPBY, NULL),
        .directory = text_for(app, info, info_count, PMIX_WDIR, app->cwd),
        .path = text_for(app, info, info_count, PMIX_PREFIX, NULL),
        .set = text_for(app, info, info_count, PMIX_PSET_NAME, NULL),
    };
    /* Open MPI 4 passes the keys ppr, npernode and pernode so, and Open MPI 5 as a mapping. For the
     * last two it writes a node as "n". */
    AUTO_FREE char *per_object = text_for(app, info, info_count, PMIX_PPR, NULL);
    if (per_object && !program.mapping) {
        const char *object = strchrnul(per_object, ':');
        program.mapping = xasprintf("ppr:%.*s%s", (int)(object - per_object), per_object,
                                    strcmp(object, ":n") == 0 ? ":node" : object);
    }
    const char *first = app->argv ? app->argv[0] : NULL;
    if (app->cmd || first)
        words_add(&program.argv, app->cmd ? app->cmd : first);
    for (size_t i = 1; first && app->argv[i]; i++)
        words_add(&program.argv, app->argv[i]);
    for (size_t i = 0; app->env && app->env[i]; i++) {
        if (strchr(app->env[i], '='))
            env_put(&program.env, app->env[i]);
    }
    add_variables(&program.env, info, info_count);
    add_variables(&program.env, app->info, app->ninfo);
    return program;
}

static void finish(struct upcall *spawn)
{
    spawn->done.spawn(spawn->status, spawn->caller.nspace, spawn->context);
}

static void on_spawned(void *context, const struct result *result)
{
    struct upcall *spawn = context;
    const bool done = result->outcome == OUTCOME_DONE;
    /* The head answers before it says that the job is over, so the job's name is still known. The
     * caller is not needed any more, and its place keeps that name for libpmix. */
    spawn->caller = process_to_proc(upcalls_host(), done ? result->number : NOBODY);
    upcall_end(spawn, done ? PMIX_SUCCESS : PMIX_ERR_JOB_FAILED_TO_LAUNCH);
}

pmix_status_t upcall_spawn(const pmix_proc_t *caller, const pmix_info_t info[], size_t info_count,
                           const pmix_app_t apps[], size_t app_count, pmix_spawn_cbfunc_t done,
                           void *context)
{
    bool unsupported = info_requires_other(info, info_count, served);
    for (size_t i = 0; i < app_count; i++)
        unsupported |= info_requires_other(apps[i].info, apps[i].ninfo, served);
    if (unsupported)
        return PMIX_ERR_NOT_SUPPORTED;
    struct spawn_order body = {0};
    for (size_t i = 0; i < app_count; i++)
        APPEND(body.programs, body.program_count, program_of(&apps[i], info, info_count));
    struct upcall *spawn = upcall_create(caller, NULL, 0, context);
    spawn->answered = on_spawned;
    spawn->finish = finish;
    spawn->done.spawn = done;
    upcall_post_call(spawn, SERVICE_SPAWN, spawn_order_visit, &body);
    record_clear(spawn_order_visit, &body);
    return PMIX_SUCCESS;
}
