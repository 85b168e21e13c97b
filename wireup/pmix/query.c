/* PMIx_Query_info: the launch's jobs, their processes and their process sets. The keys of a query
 * are answered in turn, since some have to wait for the head. */
#include "wireup/pmix/serve.h"

#include <stdlib.h>
#include <string.h>

/* The upcall's data has a key, a namespace and a set's name for each question that is left. */
struct question {
    const char *key;
    const char *namespace_name;
    const char *set;
};

static struct question next_question(const struct upcall *query, size_t *size)
{
    struct reader in = {.rest = span_of(query->data)};
    struct question question = {.key = unpack_string(&in)};
    question.namespace_name = unpack_string(&in);
    question.set = unpack_string(&in);
    *size = evbuffer_get_length(query->data) - in.rest.size;
    return question;
}

static void add_joined(void *list, const char *key, struct words *words)
{
    char *text = words_join(words, ",");
    PMIx_Info_list_add(list, key, text, PMIX_STRING);
    free(text);
    words_clear(words);
}

static void add_namespaces(const struct hub *hub, const struct question *question, void *list)
{
    struct words names = {0};
    for (size_t i = 0; i < hub->job_count; i++)
        words_add(&names, hub->jobs[i]->secret_name);
    add_joined(list, question->key, &names);
}

static struct words set_names(const struct hub *hub)
{
    struct words names = {0};
    for (size_t i = 0; i < hub->job_count; i++) {
        for (size_t j = 0; j < hub->jobs[i]->program_count; j++) {
            const char *name = hub->jobs[i]->programs[j].set;
            for (size_t k = 0; name && k < names.count; k++)
                name = strcmp(names.items[k], name) == 0 ? NULL : name;
            if (name)
                words_add(&names, name);
        }
    }
    return names;
}

static void add_set_count(const struct hub *hub, const struct question *question, void *list)
{
    struct words names = set_names(hub);
    PMIx_Info_list_add(list, question->key, &names.count, PMIX_SIZE);
    words_clear(&names);
}

static void add_set_names(const struct hub *hub, const struct question *question, void *list)
{
    struct words names = set_names(hub);
    add_joined(list, question->key, &names);
}

static void add_set_members(const struct hub *hub, const struct question *question, void *list)
{
    pmix_proc_t *procs = NULL;
    size_t count = 0;
    for (size_t i = 0; i < hub->job_count; i++) {
        const struct exchange_job *job = hub->jobs[i];
        for (const struct exchange_program *program = job->programs;
             program < job->programs + job->program_count; program++) {
            const bool member = program->set && strcmp(program->set, question->set) == 0;
            for (uint32_t j = 0; member && j < program->count; j++)
                APPEND(procs, count, terms_rank(job, program->first + j));
        }
    }
    if (count)
        PMIx_Info_list_add(list, question->key, &(pmix_data_array_t){PMIX_PROC, count, procs},
                           PMIX_DATA_ARRAY);
    free(procs);
}

static void add_keys(const struct hub *hub, const struct question *question, void *list);

static const struct {
    const char *key;
    void (*add)(const struct hub *hub, const struct question *question, void *list);
} answers[] = {
    {PMIX_QUERY_NAMESPACES, add_namespaces},
    {PMIX_QUERY_NUM_PSETS, add_set_count},
    {PMIX_QUERY_PSET_NAMES, add_set_names},
    {PMIX_QUERY_PSET_MEMBERSHIP, add_set_members},
    {PMIX_QUERY_SUPPORTED_KEYS, add_keys},
    /* The head has these. */
    {PMIX_QUERY_PROC_TABLE, NULL},
    {PMIX_QUERY_LOCAL_PROC_TABLE, NULL},
};

static void add_keys(const struct hub *hub, const struct question *question, void *list)
{
    (void)hub;
    struct words keys = {0};
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        words_add(&keys, answers[i].key);
    add_joined(list, question->key, &keys);
}

static void add_table(const struct exchange_job *job, const char *key, struct span table,
                      void *list)
{
    static const pmix_proc_state_t states[] = {
        [PROCESS_STARTING] = PMIX_PROC_STATE_LAUNCH_UNDERWAY,
        [PROCESS_RUNNING] = PMIX_PROC_STATE_RUNNING,
        [PROCESS_EXITED] = PMIX_PROC_STATE_TERMINATED,
        [PROCESS_KILLED] = PMIX_PROC_STATE_ABORTED_BY_SIG,
    };
    const bool local = strcmp(key, PMIX_QUERY_LOCAL_PROC_TABLE) == 0;
    pmix_proc_info_t *rows = NULL;
    size_t count = 0;
    struct reader in = {.rest = table};
    for (uint32_t rank = 0; rank < job->layout->size; rank++) {
        const uint32_t node = layout_node_of(job->layout, rank);
        pmix_proc_info_t row = {
            .proc = terms_rank(job, rank),
            .hostname = job->layout->nodes.items[node],
            .executable_name = job->programs[exchange_program_of(job, rank)].argv->items[0],
            .pid = (pid_t)unpack_u32(&in),
        };
        row.state = states[unpack_below(&in, COUNT_OF(states))];
        row.exit_code = (int)unpack_u32(&in);
        if (!local || node == job->node)
            APPEND(rows, count, row);
    }
    PMIx_Info_list_add(list, key, &(pmix_data_array_t){PMIX_PROC_INFO, count, rows},
                       PMIX_DATA_ARRAY);
    free(rows);
}

static void go_on(struct hub *hub, struct upcall *query);

static const struct exchange_job *job_in(const struct hub *hub, const struct question *question)
{
    return *question->namespace_name ? terms_job(hub, question->namespace_name)
                                     : hub_job_of(hub, 0);
}

static void on_table(void *context, const struct result *result)
{
    struct upcall *query = context;
    size_t size;
    const struct question question = next_question(query, &size);
    const struct exchange_job *job = job_in(upcalls_hub(), &question);
    if (job && result->outcome == OUTCOME_DONE)
        add_table(job, question.key, result->data, query->list);
    evbuffer_drain(query->data, size);
    go_on(upcalls_hub(), query);
}

static void go_on(struct hub *hub, struct upcall *query)
{
    for (size_t size; evbuffer_get_length(query->data); evbuffer_drain(query->data, size)) {
        const struct question question = next_question(query, &size);
        const struct exchange_job *job = job_in(hub, &question);
        size_t i = 0;
        while (i < COUNT_OF(answers) && strcmp(answers[i].key, question.key) != 0)
            i++;
        query->flag |= i < COUNT_OF(answers);
        if (i < COUNT_OF(answers) && answers[i].add) {
            answers[i].add(hub, &question, query->list);
        } else if (i < COUNT_OF(answers) && job) {
            struct evbuffer *body = evbuffer_new();
            pack_u32(body, job->id);
            hub_call(hub, SERVICE_PROCESSES, NOBODY, body, on_table, query);
            return;
        }
    }
    upcall_end(query, query->flag ? PMIX_ERR_NOT_FOUND : PMIX_ERR_NOT_SUPPORTED);
}

/* The status is for the case that no question has an answer. */
static void finish(struct upcall *query)
{
    pmix_data_array_t *results = list_to_array(query->list);
    const pmix_status_t status = results->size == 0              ? query->status
                                 : results->size < query->number ? PMIX_ERR_PARTIAL_SUCCESS
                                                                 : PMIX_SUCCESS;
    query->done.info(status, results->array, results->size, query->context, array_release, results);
}

pmix_status_t query_answer(pmix_proc_t *caller, pmix_query_t *queries, size_t query_count,
                           pmix_info_cbfunc_t done, void *context)
{
    struct upcall *query = upcall_create(caller, NULL, 0, context);
    for (const pmix_query_t *each = queries; each < queries + query_count; each++) {
        for (size_t i = 0; each->keys && each->keys[i]; i++, query->number++) {
            pack_string(query->data, each->keys[i]);
            pack_string(query->data, info_text(each->qualifiers, each->nqual, PMIX_NSPACE));
            pack_string(query->data, info_text(each->qualifiers, each->nqual, PMIX_PSET_NAME));
        }
    }
    query->list = PMIx_Info_list_start();
    query->finish = finish;
    query->done.info = done;
    return upcall_post(query, go_on);
}
