#include "wireup/pmi/server.h"

#include <stdlib.h>
#include <string.h>

#include "wireup/kvs.h"
#include "wireup/pmi/leftovers.h"
#include "wireup/pmi/line.h"
#include "wireup/pmi/mapping.h"

enum {
    MAX_NAME = 256,
    MAX_KEY = 64,
    MAX_VALUE = 1024,
    MAX_LINE = 64 * 1024
};

struct barrier_place {
    bool entered;
    struct pmi_client *client; /* NULL if it has gone since */
};

struct pmi_server {
    struct exchange *exchange;
    pmi_output_fn *output;
    struct kvs *kvs;
    struct barrier_place *barrier; /* by local rank */
    bool used;
};

struct pmi_client {
    struct pmi_server *server;
    void *connection;
    int rank;
    bool ignored;
    bool in_spawn;
    uint32_t spawn_blocks;
    uint32_t spawn_block;
};

PRINTF_LIKE(2, 3) static void reply(const struct pmi_client *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    evbuffer_add_vprintf(client->server->output(client->connection), format, arguments);
    va_end(arguments);
}

static void breach(struct pmi_client *client, const char *what, const char *detail)
{
    struct exchange *exchange = client->server->exchange;
    const struct layout *layout = exchange->job->layout;
    const char *host = layout->nodes.items[exchange->job->node];
    client->ignored = true;
    if (client->rank < 0)
        exchange_fail(exchange, "a PMI client on %s %s%.60s", host, what, detail);
    else
        exchange_fail(exchange, "rank %d on %s %s%.60s", client->rank, host, what, detail);
}

static struct barrier_place *barrier_place(const struct pmi_client *client)
{
    const struct pmi_server *server = client->server;
    return &server->barrier[exchange_local_rank(server->exchange, (uint32_t)client->rank)];
}

static void serve_initack(struct pmi_client *client, const struct pmi_line *line)
{
    const struct exchange *exchange = client->server->exchange;
    const char *id = pmi_line_get(line, "pmiid");
    uint32_t rank;
    if (!id || !parse_count(id, LAYOUT_MAX_RANKS, &rank) ||
        exchange_local_rank(exchange, rank) < 0 || client->rank >= 0) {
        breach(client, "gave a PMI_ID that is not its own: ", id ? id : "none");
        return;
    }
    client->rank = (int)rank;
    reply(client, "cmd=initack rc=0\ncmd=set size=%u\ncmd=set rank=%u\ncmd=set debug=0\n",
          exchange->job->layout->size, rank);
}

static void serve_init(struct pmi_client *client, const struct pmi_line *line)
{
    struct pmi_server *server = client->server;
    const char *version = pmi_line_get(line, "pmi_version");
    if (!version || strcmp(version, "1") != 0) {
        reply(client, "cmd=response_to_init rc=-1 pmi_version=1 pmi_subversion=1\n");
        breach(client, "asked for a PMI version other than 1: ", version ? version : "none");
        return;
    }
    if (!server->used)
        leftovers_expect(server->exchange);
    server->used = true;
    exchange_rank_init(server->exchange, (uint32_t)client->rank, COLLECTIVE_PMI);
    reply(client, "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n");
}

static void serve_finalize(struct pmi_client *client, const struct pmi_line *line)
{
    (void)line;
    exchange_rank_finalize(client->server->exchange, (uint32_t)client->rank);
    reply(client, "cmd=finalize_ack rc=0\n");
}

static void serve_abort(struct pmi_client *client, const struct pmi_line *line)
{
    const struct exchange *exchange = client->server->exchange;
    const char *code = pmi_line_get(line, "exitcode");
    /* MPICH has printed its message already. More of it may follow, newlines and all. */
    const char *message = pmi_line_get(line, "message");
    const bool has_reason = message && strncasecmp(message, "abort", strlen("abort")) != 0;
    client->ignored = true;
    exchange->ops->abort(exchange->owner, (uint32_t)client->rank,
                         code ? (int)strtol(code, NULL, 10) : 1, false, has_reason ? message : "");
}

static void serve_maxes(struct pmi_client *client, const struct pmi_line *line)
{
    (void)line;
    reply(client, "cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d\n", MAX_NAME, MAX_KEY,
          MAX_VALUE);
}

static void serve_appnum(struct pmi_client *client, const struct pmi_line *line)
{
    (void)line;
    reply(client, "cmd=appnum rc=0 appnum=%u\n",
          exchange_program_of(client->server->exchange->job, (uint32_t)client->rank));
}

static void serve_kvsname(struct pmi_client *client, const struct pmi_line *line)
{
    (void)line;
    reply(client, "cmd=my_kvsname rc=0 kvsname=%s\n", client->server->exchange->job->name);
}

static void serve_universe_size(struct pmi_client *client, const struct pmi_line *line)
{
    (void)line;
    reply(client, "cmd=universe_size rc=0 size=%u\n", client->server->exchange->job->universe_size);
}

static const char *key_problem(const struct pmi_server *server, const struct pmi_line *line)
{
    const char *name = pmi_line_get(line, "kvsname");
    const char *key = pmi_line_get(line, "key");
    if (!name || strcmp(name, server->exchange->job->name) != 0)
        return "unknown_kvsname";
    if (!key || !*key)
        return "missing_key";
    return strlen(key) > MAX_KEY ? "key_too_long" : NULL;
}

static void serve_put(struct pmi_client *client, const struct pmi_line *line)
{
    const char *problem = key_problem(client->server, line);
    const char *value = pmi_line_get(line, "value");
    if (!problem && (!value || !*value || strlen(value) > MAX_VALUE))
        problem = value && *value ? "value_too_long" : "missing_value";
    if (problem) {
        reply(client, "cmd=put_result rc=-1 msg=%s\n", problem);
        return;
    }
    leftovers_notice(client->server->exchange, value);
    kvs_put(client->server->kvs, pmi_line_get(line, "key"), value);
    reply(client, "cmd=put_result rc=0\n");
}

static void serve_get(struct pmi_client *client, const struct pmi_line *line)
{
    const struct pmi_server *server = client->server;
    const char *problem = key_problem(server, line);
    const char *key = pmi_line_get(line, "key");
    const char *value = problem ? NULL : kvs_get(server->kvs, key);
    char *mapping = NULL;
    if (!problem && !value && strcmp(key, "PMI_process_mapping") == 0)
        value = mapping = pmi_mapping(server->exchange->job->layout);
    if (value)
        reply(client, "cmd=get_result rc=0 value=%s\n", value);
    else
        reply(client, "cmd=get_result rc=-1 msg=%s\n", problem ? problem : "key_not_found");
    free(mapping);
}

static void on_barrier_done(void *context, const struct result *result)
{
    struct pmi_server *server = context;
    if (result->outcome != OUTCOME_DONE)
        return;
    kvs_merge(server->kvs, result->data);
    for (uint32_t i = 0; i < server->exchange->job->local_size; i++) {
        if (server->barrier[i].client)
            reply(server->barrier[i].client, "cmd=barrier_out rc=0\n");
        server->barrier[i] = (struct barrier_place){0};
    }
}

static void serve_barrier(struct pmi_client *client, const struct pmi_line *line)
{
    (void)line;
    struct pmi_server *server = client->server;
    struct barrier_place *place = barrier_place(client);
    if (place->entered) {
        breach(client, "entered the same PMI barrier twice", "");
        return;
    }
    *place = (struct barrier_place){true, client};
    struct evbuffer *news = evbuffer_new();
    kvs_take_news(server->kvs, news);
    exchange_rank_wait(server->exchange, (uint32_t)client->rank, COLLECTIVE_PMI);
    const struct share share = {.kind = COLLECTIVE_PMI,
                                .members = &server->exchange->world,
                                .ranks = 1,
                                .data = span_of(news)};
    hub_enter(server->exchange->hub, &share, on_barrier_done, server);
    evbuffer_free(news);
}

/* A spawn is a block of lines for each program, and one reply follows the last block. */
static void pass_over_spawn(struct pmi_client *client, const char *text)
{
    if (starts_with(text, "totspawns="))
        parse_count(strchr(text, '=') + 1, UINT32_MAX, &client->spawn_blocks);
    if (starts_with(text, "spawnssofar="))
        parse_count(strchr(text, '=') + 1, UINT32_MAX, &client->spawn_block);
    client->in_spawn = strcmp(text, "endcmd") != 0;
    if (!client->in_spawn && client->spawn_block >= client->spawn_blocks)
        reply(client, "cmd=spawn_result rc=-1 msg=not_supported\n");
}

static const struct command {
    const char *name;
    void (*serve)(struct pmi_client *client, const struct pmi_line *line);
    const char *refusal; /* the reply's name, for what is not served */
} commands[] = {
    {"get", serve_get, NULL},
    {"put", serve_put, NULL},
    {"barrier_in", serve_barrier, NULL},
    {"initack", serve_initack, NULL},
    {"init", serve_init, NULL},
    {"get_maxes", serve_maxes, NULL},
    {"get_appnum", serve_appnum, NULL},
    {"get_my_kvsname", serve_kvsname, NULL},
    {"get_universe_size", serve_universe_size, NULL},
    {"finalize", serve_finalize, NULL},
    {"abort", serve_abort, NULL},
    {"publish_name", NULL, "publish_result"},
    {"unpublish_name", NULL, "unpublish_result"},
    {"lookup_name", NULL, "lookup_result"},
};

static void serve(struct pmi_client *client, char *text)
{
    if (client->in_spawn || strcmp(text, "mcmd=spawn") == 0) {
        pass_over_spawn(client, text);
        return;
    }
    struct pmi_line line;
    pmi_line_parse(&line, text);
    const char *name = pmi_line_get(&line, "cmd");
    const struct command *command = NULL;
    for (size_t i = 0; name && !command && i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            command = &commands[i];
    }
    if (!command)
        breach(client, "sent what is no PMI-1 command: ", name ? name : text);
    else if (client->rank < 0 && command->serve != serve_initack)
        breach(client, "did not name its rank before ", name);
    else if (command->serve)
        command->serve(client, &line);
    else
        reply(client, "cmd=%s rc=-1 msg=not_supported\n", command->refusal);
}

void pmi_client_feed(struct pmi_client *client, struct evbuffer *input)
{
    for (char *text; !client->ignored && (text = evbuffer_readln(input, NULL, EVBUFFER_EOL_LF));) {
        if (*text)
            serve(client, text);
        free(text);
    }
    if (!client->ignored && evbuffer_get_length(input) > MAX_LINE)
        breach(client, "sent a PMI line of more than 64 KiB", "");
    if (client->ignored)
        evbuffer_drain(input, evbuffer_get_length(input));
}

struct pmi_client *pmi_client_create(struct pmi_server *server, int rank, void *connection)
{
    struct pmi_client *client = xmalloc(sizeof *client);
    *client = (struct pmi_client){.server = server, .connection = connection, .rank = rank};
    return client;
}

void pmi_client_destroy(struct pmi_client *client)
{
    if (client && client->rank >= 0 && barrier_place(client)->client == client)
        barrier_place(client)->client = NULL;
    free(client);
}

int pmi_client_rank(const struct pmi_client *client)
{
    return client->rank;
}

struct pmi_server *pmi_server_create(struct exchange *exchange, pmi_output_fn *output)
{
    struct pmi_server *server = xmalloc(sizeof *server);
    *server = (struct pmi_server){
        .exchange = exchange,
        .output = output,
        .kvs = kvs_create(),
        .barrier = xcalloc(exchange->job->local_size, sizeof *server->barrier),
    };
    return server;
}

void pmi_server_destroy(struct pmi_server *server)
{
    if (!server)
        return;
    kvs_destroy(server->kvs);
    free(server->barrier);
    free(server);
}
