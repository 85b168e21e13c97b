/* What reaches pmix.so from libpmix, from other hosts and from the head. The job "a" has ranks 0
 * and 1 here and rank 2 on host 1. Its process set is "set". The parties are:
 *
 *     0  libpmix, with a script_upcall
 *     1  another host, with a peer_message
 *     2  the head, with the result of the oldest call or collective; a lookup that is given no
 *        data gets what was published last
 *     3  the ranks, which commit, so that libpmix answers the requests of other hosts
 *
 * Accepted is a script that is well formed and whose upcalls all succeed. Each must be answered
 * exactly once, and each message that is sent must be one that another host accepts. */
#include "tests/fuzz/pmix.h"

#include "util/blob.h"
#include "util/process.h"
#include "wireup/pmix/server.h"

/* clang-format off */
RECORD(script_proc,
    STRING(namespace_name)
    U32(rank))

/* The type is a name from to_info, with ! after it if the attribute is required. */
RECORD(script_info,
    STRING(key)
    STRING(type)
    U32(number)
    STRING(text))

RECORD(script_upcall,
    STRING(name)
    STRUCT(script_proc, caller)
    LIST(script_proc, procs, proc_count)
    LIST(script_info, info, info_count)
    WORDS(words)) /* keys, or a program's arguments */
/* clang-format on */

/* A call to the head, or if it has a key, a collective. */
struct unanswered {
    struct blob *key;
    uint32_t call;
    enum service service;
};

struct held_fetch {
    pmix_dmodex_response_fn_t done;
    void *context;
};

static struct {
    struct wireup_host *host;
    struct unanswered *unanswered;
    size_t unanswered_count, answered_count;
    struct held_fetch *fetches;
    size_t fetch_count;
    struct evbuffer *sent; /* messages, each with its length */
    struct blob *published;
    unsigned open_upcalls;
    bool refused;
} rig;

LIBPMIX_STAND_IN(PMIx_Notify_event);
LIBPMIX_STAND_IN(PMIx_server_deregister_resources);
LIBPMIX_STAND_IN(PMIx_server_dmodex_request);

pmix_status_t pretend_PMIx_Notify_event(pmix_status_t status, const pmix_proc_t *source,
                                        pmix_data_range_t range, const pmix_info_t info[],
                                        size_t ninfo, pmix_op_cbfunc_t cbfunc, void *cbdata)
{
    (void)status, (void)range;
    trust_packed(source, 1, PMIX_PROC);
    trust_packed(info, ninfo, PMIX_INFO);
    cbfunc(PMIX_SUCCESS, cbdata);
    return PMIX_SUCCESS;
}

pmix_status_t pretend_PMIx_server_deregister_resources(pmix_info_t info[], size_t ninfo,
                                                       pmix_op_cbfunc_t cbfunc, void *cbdata)
{
    (void)info, (void)ninfo;
    cbfunc(PMIX_SUCCESS, cbdata);
    return PMIX_SUCCESS;
}

int register_job(const struct wireup_host *host, const struct exchange_job *job, bool wait,
                 struct error *error)
{
    (void)host, (void)wait, (void)error;
    REQUIRE(layout_is_valid(job->layout) && strlen(job->secret_name) <= PMIX_MAX_NSLEN);
    return 0;
}

pmix_status_t pretend_PMIx_server_dmodex_request(const pmix_proc_t *proc,
                                                 pmix_dmodex_response_fn_t cbfunc, void *cbdata)
{
    REQUIRE(proc_to_process(rig.host, proc) != NOBODY);
    APPEND(rig.fetches, rig.fetch_count, (struct held_fetch){cbfunc, cbdata});
    return PMIX_SUCCESS;
}

static void commit(void)
{
    while (rig.fetch_count) {
        const struct held_fetch fetch = rig.fetches[--rig.fetch_count];
        fetch.done(PMIX_SUCCESS, (char[]){"data"}, 4, fetch.context);
    }
}

static void on_done(pmix_status_t status, void *context)
{
    REQUIRE(context == &rig && rig.open_upcalls-- > 0);
    rig.refused |= status != PMIX_SUCCESS;
}

static void on_data(pmix_status_t status, const char *data, size_t size, void *context,
                    pmix_release_cbfunc_t release, void *released)
{
    blob_release(blob_copy((struct span){data, size}));
    release(released);
    on_done(status, context);
}

static void on_info(pmix_status_t status, pmix_info_t *info, size_t count, void *context,
                    pmix_release_cbfunc_t release, void *released)
{
    trust_packed(info, count, PMIX_INFO);
    if (release)
        release(released);
    on_done(status, context);
}

static void on_found(pmix_status_t status, pmix_pdata_t found[], size_t count, void *context)
{
    trust_packed(found, count, PMIX_PDATA);
    on_done(status, context);
}

static void on_spawned(pmix_status_t status, pmix_nspace_t name, void *context)
{
    on_done(*name ? status : PMIX_ERROR, context);
}

static pmix_proc_t to_proc(const struct script_proc *given)
{
    pmix_proc_t proc;
    PMIX_LOAD_PROCID(&proc, given->namespace_name, given->rank);
    return proc;
}

/* It borrows the text. */
static pmix_info_t to_info(const struct script_info *given)
{
    char *text = (char *)given->text;
    const uint32_t number = given->number;
    const struct {
        const char *type;
        pmix_value_t value;
    } values[] = {
        {"bool", {PMIX_BOOL, {.flag = number}}},
        {"int", {PMIX_INT, {.integer = (int)number}}},
        {"u16", {PMIX_UINT16, {.uint16 = (uint16_t)number}}},
        {"u32", {PMIX_UINT32, {.uint32 = number}}},
        {"u64", {PMIX_UINT64, {.uint64 = number}}},
        {"size", {PMIX_SIZE, {.size = number}}},
        {"status", {PMIX_STATUS, {.status = (int)number}}},
        {"range", {PMIX_DATA_RANGE, {.range = (uint8_t)number}}},
        {"persist", {PMIX_PERSIST, {.persist = (uint8_t)number}}},
        {"text", {PMIX_STRING, {.string = *text ? text : NULL}}},
        {"bytes", {PMIX_BYTE_OBJECT, {.bo = {text, strlen(text)}}}},
        {"envar", {PMIX_ENVAR, {.envar = {*text ? text : NULL, number ? text : NULL, ':'}}}},
    };
    pmix_info_t info = {.flags = strchr(given->type, '!') ? PMIX_INFO_REQD : 0};
    PMIX_LOAD_KEY(info.key, given->key);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (starts_with(given->type, values[i].type))
            info.value = values[i].value;
    }
    return info;
}

static pmix_status_t dispatch(const struct script_upcall *asked, pmix_proc_t *procs,
                              pmix_info_t *info)
{
    pmix_proc_t caller = to_proc(&asked->caller);
    const size_t proc_count = asked->proc_count;
    const size_t count = asked->info_count;
    char **words = asked->words.items;
    char *word = words ? words[0] : (char[]){""};
    const char *name = asked->name;
    if (strcmp(name, "fence") == 0)
        return upcall_fence(procs, proc_count, info, count, xstrdup(word), strlen(word), on_data,
                            &rig);
    if (strcmp(name, "connect") == 0)
        return upcall_connect(procs, proc_count, info, count, on_done, &rig);
    if (strcmp(name, "disconnect") == 0)
        return upcall_disconnect(procs, proc_count, info, count, on_done, &rig);
    if (strcmp(name, "group") == 0)
        return upcall_group(PMIX_GROUP_CONSTRUCT, word, procs, proc_count, info, count, on_info,
                            &rig);
    if (strcmp(name, "modex") == 0)
        return upcall_direct_modex(&caller, info, count, on_data, &rig);
    if (strcmp(name, "publish") == 0)
        return upcall_publish(&caller, info, count, on_done, &rig);
    if (strcmp(name, "lookup") == 0)
        return upcall_lookup(&caller, words, info, count, on_found, &rig);
    if (strcmp(name, "unpublish") == 0)
        return upcall_unpublish(&caller, words, info, count, on_done, &rig);
    if (strcmp(name, "control") == 0)
        return upcall_job_control(&caller, procs, proc_count, info, count, on_info, &rig);
    if (strcmp(name, "query") == 0)
        return upcall_query(&caller, &(pmix_query_t){words, info, count}, 1, on_info, &rig);
    if (strcmp(name, "event") == 0)
        return upcall_notify_event(-1, &caller, (uint8_t)info_number(info, count, PMIX_RANGE), info,
                                   count, on_done, &rig);
    if (strcmp(name, "spawn") == 0) {
        const pmix_app_t app = {.argv = words,
                                .env = words,
                                .maxprocs = (int)proc_count,
                                .info = info,
                                .ninfo = count / 2};
        return upcall_spawn(&caller, count ? info + count / 2 : NULL, count - count / 2, &app, 1,
                            on_spawned, &rig);
    }
    if (strcmp(name, "log") != 0)
        return PMIX_ERR_NOT_SUPPORTED;
    upcall_log(&caller, info, count, NULL, 0, on_done, &rig);
    return PMIX_SUCCESS;
}

static bool play_upcall(struct span bytes)
{
    struct script_upcall asked = {0};
    pmix_status_t status = PMIX_ERR_BAD_PARAM;
    if (record_unpack(script_upcall_visit, &asked, bytes, NO_BOUNDS)) {
        pmix_proc_t *procs = xcalloc(asked.proc_count, sizeof *procs);
        pmix_info_t *info = xcalloc(asked.info_count, sizeof *info);
        for (size_t i = 0; i < asked.proc_count; i++)
            procs[i] = to_proc(&asked.procs[i]);
        for (size_t i = 0; i < asked.info_count; i++) {
            info[i] = to_info(&asked.info[i]);
            trust_packed(&info[i], 1, PMIX_INFO);
            trust_packed(&info[i].value, 1, PMIX_VALUE);
        }
        status = dispatch(&asked, asked.proc_count ? procs : NULL, asked.info_count ? info : NULL);
        free(procs);
        free(info);
    }
    record_clear(script_upcall_visit, &asked);
    rig.open_upcalls += status == PMIX_SUCCESS;
    return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED;
}

static void answer_oldest(struct result result)
{
    const struct unanswered oldest = rig.unanswered[rig.answered_count++];
    if (!oldest.key && oldest.service == SERVICE_LOOKUP && !result.data.size && rig.published)
        result.data = blob_span(rig.published);
    if (oldest.key)
        wireup_host_complete(rig.host, blob_span(oldest.key), &result);
    else
        wireup_host_answer(rig.host, oldest.call, &result);
    blob_release(oldest.key);
}

static bool play_result(struct span bytes)
{
    struct result result;
    if (!record_unpack(result_visit, &result, bytes, NO_BOUNDS) ||
        rig.answered_count == rig.unanswered_count)
        return false;
    answer_oldest(result);
    return true;
}

static void on_contribute(void *owner, struct span key, const struct share *share)
{
    (void)owner;
    REQUIRE(share->ranks <= rankset_count(share->members));
    APPEND(rig.unanswered, rig.unanswered_count, (struct unanswered){.key = blob_copy(key)});
}

static void on_call(void *owner, uint32_t call, enum service service, uint32_t process,
                    struct span body)
{
    (void)owner;
    REQUIRE(process < 3 || process == NOBODY);
    APPEND(rig.unanswered, rig.unanswered_count, (struct unanswered){NULL, call, service});
    if (service == SERVICE_PUBLISH) {
        blob_release(rig.published);
        rig.published = blob_copy(body);
    }
}

static void on_send(void *owner, uint32_t host, struct span message)
{
    (void)owner;
    REQUIRE(host == EVERY_HOST || host <= LAYOUT_MAX_NODES);
    pack_span(rig.sent, message);
}

static void on_print(void *owner, uint32_t rank, bool to_stderr, const char *text)
{
    (void)owner, (void)rank, (void)to_stderr;
    free(xstrdup(text));
}

/* A collective with another launch posts a second upcall from its first. */
static void drain_twice(void)
{
    upcalls_drain();
    upcalls_drain();
}

/* Runs the posted upcalls. This host also plays the one that receives their messages. */
static void run_tasks(void)
{
    for (drain_twice(); evbuffer_get_length(rig.sent); drain_twice()) {
        struct blob *sent = blob_copy(span_of(rig.sent));
        evbuffer_drain(rig.sent, sent->size);
        rig.host->host = 1;
        for (struct reader in = {.rest = blob_span(sent)}; in.rest.size;)
            REQUIRE(peer_message_receive(unpack_span(&in)));
        rig.host->host = 0;
        blob_release(sent);
    }
}

static void play(struct span script)
{
    uint32_t party;
    for (struct span said; script_next_turn(&script, 4, &party, &said); run_tasks()) {
        struct evbuffer *assembled = evbuffer_new();
        script_assemble(said, ORDER_OF_LINKS, assembled);
        /* An allocation of the exact size shows a read past the end. */
        struct blob *bytes = blob_copy(span_of(assembled));
        bool (*const players[])(struct span) = {play_upcall, peer_message_receive, play_result};
        if (party == COUNT_OF(players))
            commit();
        else if (!players[party](blob_span(bytes)))
            rig.refused = true;
        blob_release(bytes);
        evbuffer_free(assembled);
    }
    rig.refused |= rig.open_upcalls > 0;
    for (; rig.fetch_count || rig.answered_count < rig.unanswered_count; run_tasks()) {
        commit();
        if (rig.answered_count < rig.unanswered_count)
            answer_oldest((struct result){.outcome = OUTCOME_TIMED_OUT});
    }
}

bool fuzz_pmix_server(struct span input)
{
    static const struct wireup_host_ops host_ops = {
        .contribute = on_contribute, .send = on_send, .call = on_call};
    static const struct exchange_ops ops = {.print = on_print};
    static const uint32_t numbers[] = {0, 1};
    const struct words argv = {(char *[]){"program", NULL}, 1};
    const struct exchange_program program = {.count = 3, .argv = &argv, .set = "set"};
    struct layout layout = {.size = 3};
    words_split(&layout.nodes, "here there", " ");
    layout_append(&layout, 0, 2);
    layout_append(&layout, 1, 1);
    struct exchange_job job = {.secret_name = "a",
                               .layout = &layout,
                               .hosts = numbers,
                               .programs = &program,
                               .program_count = 1,
                               .local_size = 2,
                               .local_ranks = numbers};
    struct error error;
    reset_libpmix();
    memset(&rig, 0, sizeof rig);
    rig.host = wireup_host_create(world_loop(), 0, "/nonexistent", &host_ops, NULL);
    rig.sent = evbuffer_new();
    job.exchange = exchange_create(rig.host, &job, &ops, NULL);
    wireup_host_add_job(rig.host, &job);
    REQUIRE(upcalls_start(rig.host, &error) == 0);
    modex_start(rig.host);

    const double started_ms = process_age_ms();
    play(input);
    /* Close to its timeout, which is a second or more, a collective is left for libpmix
     * to answer. */
    REQUIRE(rig.open_upcalls == 0 || process_age_ms() > started_ms + 900);

    modex_stop();
    foreign_stop();
    upcalls_stop();
    exchange_destroy(job.exchange);
    wireup_host_destroy(rig.host);
    layout_clear(&layout);
    evbuffer_free(rig.sent);
    blob_release(rig.published);
    free(rig.unanswered);
    free(rig.fetches);
    return !rig.refused;
}
