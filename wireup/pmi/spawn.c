/* Turns the fields of a spawn into an order for the head. Each list comes in the order of its
 * items, so we need neither their numbers nor its length. */
#include "wireup/pmi/engine.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 16 << 20
};

enum part {
    PART_UNKNOWN,
    PART_LENGTH,
    PART_BLOCKS,
    PART_BLOCK,
    PART_PREPUT_KEY,
    PART_PREPUT_VALUE,
    PART_NEXT_PROGRAM,
    /* The rest are of the last program. */
    PART_NAME,
    PART_COUNT,
    PART_ARGUMENT,
    PART_INFO_KEY,
    PART_INFO_VALUE,
};

/* PMI-1's keys and then PMI-2's, without the number at their end. */
static const struct {
    const char *stem;
    enum part part;
} parts[] = {
    {"mcmd", PART_NEXT_PROGRAM},      {"execname", PART_NAME},
    {"nprocs", PART_COUNT},           {"arg", PART_ARGUMENT},
    {"info_key_", PART_INFO_KEY},     {"info_val_", PART_INFO_VALUE},
    {"preput_key_", PART_PREPUT_KEY}, {"preput_val_", PART_PREPUT_VALUE},
    {"totspawns", PART_BLOCKS},       {"spawnssofar", PART_BLOCK},
    {"argcnt", PART_LENGTH},          {"preput_num", PART_LENGTH},
    {"info_num", PART_LENGTH},

    {"subcmd", PART_NEXT_PROGRAM},    {"maxprocs", PART_COUNT},
    {"argv", PART_ARGUMENT},          {"infokey", PART_INFO_KEY},
    {"infoval", PART_INFO_VALUE},     {"ppkey", PART_PREPUT_KEY},
    {"ppval", PART_PREPUT_VALUE},
};

struct pmi_spawn {
    struct spawn_order order;
    const char *problem;
    size_t bytes;
    char *info_key; /* until its value comes */
    uint32_t blocks;
    uint32_t block;
    struct evbuffer *argument; /* PMI-1's last, which may go on; or NULL */
};

struct pmi_spawn *pmi_spawn_create(void)
{
    return xcalloc(1, sizeof(struct pmi_spawn));
}

void pmi_spawn_destroy(struct pmi_spawn *spawn)
{
    if (!spawn)
        return;
    spawn_order_clear(&spawn->order);
    if (spawn->argument)
        evbuffer_free(spawn->argument);
    free(spawn->info_key);
    free(spawn);
}

static enum part part_of(const char *key, size_t length)
{
    while (length && key[length - 1] >= '0' && key[length - 1] <= '9')
        length--;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strlen(parts[i].stem) == length && strncmp(key, parts[i].stem, length) == 0)
            return parts[i].part;
    }
    return PART_UNKNOWN;
}

static void replace(char **place, const char *text)
{
    free(*place);
    *place = xstrdup(text);
}

/* MPI has a launcher pass over the keys that it does not know. */
static void take_info(struct spawn_program *program, const char *key, const char *value)
{
    if (strcmp(key, "host") == 0 || strcmp(key, "hosts") == 0)
        replace(&program->hosts, value);
    else if (strcmp(key, "wdir") == 0)
        replace(&program->directory, value);
    else if (strcmp(key, "path") == 0)
        replace(&program->path, value);
}

/* False if it is out of place. */
static bool take_for_program(struct pmi_spawn *spawn, enum part part, const char *value)
{
    if (!spawn->order.program_count)
        return false;
    struct spawn_program *program = &spawn->order.programs[spawn->order.program_count - 1];
    if (part == PART_COUNT)
        return parse_count(value, UINT32_MAX, &program->count);
    if (part == PART_NAME)
        replace(&program->argv.items[0], value);
    else if (part == PART_ARGUMENT)
        words_add(&program->argv, value);
    else if (part == PART_INFO_KEY)
        replace(&spawn->info_key, value);
    else if (spawn->info_key)
        take_info(program, spawn->info_key, value);
    return part != PART_INFO_VALUE || spawn->info_key;
}

/* Counts what it would take to keep the text. */
static bool has_room(struct pmi_spawn *spawn, const char *text)
{
    spawn->bytes += strlen(text) + sizeof(struct spawn_program);
    if (spawn->bytes > MOST_BYTES)
        spawn->problem = "spawn_over_16_MiB";
    return !spawn->problem;
}

static void take(struct pmi_spawn *spawn, enum part part, const char *value)
{
    struct spawn_order *order = &spawn->order;
    bool fits = true;
    if (part == PART_BLOCKS || part == PART_BLOCK) {
        fits = parse_count(value, UINT32_MAX, part == PART_BLOCK ? &spawn->block : &spawn->blocks);
    } else if (!has_room(spawn, value)) {
        return;
    } else if (part == PART_PREPUT_KEY || part == PART_PREPUT_VALUE) {
        fits = order->preputs.count % 2 == (part == PART_PREPUT_VALUE) &&
               strlen(value) <= PMI_MAX_VALUE;
        words_add(&order->preputs, value);
    } else if (part == PART_NEXT_PROGRAM) {
        struct spawn_program program = {0};
        words_add(&program.argv, value);
        APPEND(order->programs, order->program_count, program);
    } else if (part > PART_NEXT_PROGRAM) {
        fits = take_for_program(spawn, part, value);
    }
    if (!fits)
        spawn->problem = "malformed_spawn";
}

void pmi_spawn_add(struct pmi_spawn *spawn, const char *key, const char *value)
{
    take(spawn, part_of(key, strlen(key)), value);
}

/* There is a block of lines for each program. Nothing marks a newline inside an argument, so that
 * goes on until a line that we know. */
bool pmi_spawn_add_line(struct pmi_spawn *spawn, const char *line)
{
    const char *equals = strchr(line, '=');
    const enum part part = equals ? part_of(line, (size_t)(equals - line)) : PART_UNKNOWN;
    const bool ends_block = strcmp(line, "endcmd") == 0;
    if (part == PART_UNKNOWN && !ends_block) {
        if (spawn->argument && has_room(spawn, line))
            evbuffer_add_printf(spawn->argument, "\n%s", line);
        return false;
    }
    if (spawn->argument) {
        char *argument = buffer_to_string(spawn->argument);
        spawn->argument = NULL;
        take(spawn, PART_ARGUMENT, argument);
        free(argument);
    }
    if (ends_block)
        return spawn->block >= spawn->blocks;
    if (part == PART_ARGUMENT) {
        spawn->argument = evbuffer_new();
        evbuffer_add_printf(spawn->argument, "%s", equals + 1);
    } else {
        take(spawn, part, strcmp(line, "mcmd=spawn") == 0 ? "" : equals + 1);
    }
    return false;
}

/* The head has told the user why not. */
static void on_spawned(void *context, const struct result *result)
{
    struct pmi_request *request = context;
    const struct exchange_job *job =
        hub_job_of(request->client->server->exchange->hub, result->number);
    if (result->outcome == OUTCOME_DONE)
        pmi_conclude(request, NULL, job ? job->name : NULL);
    else
        pmi_conclude(request, "cannot_spawn", NULL);
}

void pmi_spawn_submit(struct pmi_spawn *spawn, const struct pmi_request *request)
{
    if (spawn->problem) {
        pmi_answer(request, spawn->problem, NULL);
    } else {
        struct evbuffer *body = evbuffer_new();
        spawn_order_pack(&spawn->order, body);
        pmi_call(request, SERVICE_SPAWN, body, on_spawned);
    }
    pmi_spawn_destroy(spawn);
}
