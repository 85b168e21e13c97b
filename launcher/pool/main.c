/* rollcall: starts, shows and stops a pool, and runs a file of tasks through one. */
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/pool/batch.h"
#include "launcher/pool/start.h"
#include "util/fd.h"
#include "util/process.h"

static const char program[] = "rollcall";

static const char usage[] =
    "Usage: rollcall COMMAND [OPTION]... [ARGUMENT]...\n"
    "Keeps a pool of daemons, in which the jobs of mpiexec.rollcall take turns.\n"
    "\n"
    "  start [HOST OPTION]...  start one, on the batch job's hosts or on those given\n"
    "  ps [--json]             show its hosts and jobs\n"
    "  kill JOB...             end jobs, by the numbers that ps shows\n"
    "  stop                    end its jobs, and then the pool\n"
    "  batch [HOST OPTION]... FILE\n"
    "                          run each line as the arguments of mpiexec.rollcall\n"
    "\n"
    "  --pool NAME             which pool (the batch job's id, or else default)\n"
    "  --results DIR           batch: keep the output and the log here (FILE.results)\n"
    "  --resume                batch: run only the tasks that have not succeeded\n"
    "  --restart               batch: forget earlier results, and run all\n"
    "\n"
    "Examples:\n"
    "  rollcall start --host a:8,b:8\n"
    "  for x in *.in; do mpiexec.rollcall -n 4 ./solver $x & done; wait\n"
    "\n"
    "Host options are those of mpiexec.rollcall. The manual is rollcall(1).\n";

struct invocation {
    struct env env;
    struct request request;
    struct words operands;
    bool json;
    struct batch_options batch;
    char *launcher;
    struct session session;
};

/* Each returns an exit status, or -1. */
typedef int command_fn(struct invocation *invocation, struct error *error);

static int reach(struct invocation *invocation, struct error *error)
{
    struct address address;
    if (address_init(&address, invocation->request.settings.pool, &invocation->env, error) < 0)
        return -1;
    const int result = session_open(&invocation->session, &address, error);
    if (result != ADDRESS_VACANT)
        return result;
    fprintf(stderr, "%s: there is no pool %s\n", program, address.name);
    return 1;
}

static int start(struct invocation *invocation, struct error *error)
{
    return start_in_background(&invocation->session, &invocation->request, &invocation->env, false,
                               error);
}

static int show(struct invocation *invocation, struct error *error)
{
    const int result = reach(invocation, error);
    if (result != 0)
        return result;
    struct evbuffer *body = evbuffer_new();
    struct reader answer;
    pack_u32(body, invocation->json);
    session_send(&invocation->session, MESSAGE_STATUS, body);
    if (session_receive(&invocation->session, &answer) != MESSAGE_ANSWER)
        return session_complain(program, &answer);
    fputs(unpack_string(&answer), stdout);
    return 0;
}

static int kill_jobs(struct invocation *invocation, struct error *error)
{
    struct evbuffer *body = evbuffer_new();
    int result = 0;
    for (size_t i = 0; result == 0 && i < invocation->operands.count; i++) {
        uint32_t number = 0;
        if (!parse_count(invocation->operands.items[i], INT32_MAX, &number))
            result = FAIL(error, "\"%.80s\" is not a job's number; `rollcall ps` shows them",
                          invocation->operands.items[i]);
        pack_u32(body, number);
    }
    if (result == 0 && (result = reach(invocation, error)) == 0)
        session_send(&invocation->session, MESSAGE_KILL, body);
    else
        evbuffer_free(body);
    return result;
}

static int stop(struct invocation *invocation, struct error *error)
{
    const int result = reach(invocation, error);
    if (result == 0)
        session_send(&invocation->session, MESSAGE_STOP, NULL);
    return result;
}

static int batch(struct invocation *invocation, struct error *error)
{
    invocation->batch.file = invocation->operands.items[0];
    invocation->batch.launcher = invocation->launcher;
    return batch_run(&invocation->batch, &invocation->request, &invocation->env, error);
}

static const struct command {
    const char *name;
    command_fn *run;
    bool takes_hosts;
    const char *operand; /* that it needs */
    size_t most_operands;
} commands[] = {
    {"start", start, true, NULL, 0},
    {"ps", show, false, NULL, 0},
    {"kill", kill_jobs, false, "a job's number", SIZE_MAX},
    {"stop", stop, false, NULL, 0},
    {"batch", batch, true, "a file of tasks", 1},
};

static const struct command *find_command(const char *name, struct error *error)
{
    struct words names = {0};
    const struct command *found = NULL;
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        words_add(&names, commands[i].name);
        found = strcmp(commands[i].name, name) == 0 ? &commands[i] : found;
    }
    if (words_nearest(&names, name))
        error_set(error, "unknown command %.80s; did you mean %s?", name,
                  words_nearest(&names, name));
    else
        error_set(error, "unknown command %.80s; `rollcall --help` lists them", name);
    words_clear(&names);
    return found;
}

/* Takes the options that the launcher does not have, and leaves the rest. */
static int take_own_options(struct invocation *invocation, const struct command *command,
                            char **argv, struct words *rest, struct error *error)
{
    static const char results[] = "results";
    const bool batches = command->run == batch;
    for (; *argv; argv++) {
        const char *name = **argv == '-' ? *argv + 1 + ((*argv)[1] == '-') : "";
        if (command->run == show && strcmp(name, "json") == 0)
            invocation->json = true;
        else if (batches && strcmp(name, "resume") == 0)
            invocation->batch.resume = true;
        else if (batches && strcmp(name, "restart") == 0)
            invocation->batch.restart = true;
        else if (!batches || !starts_with(name, results) || !strchr("=", name[strlen(results)]))
            words_add(rest, *argv);
        else if (!(invocation->batch.results =
                       name[strlen(results)] ? name + sizeof results : *++argv))
            return FAIL(error, "--results needs a value: DIR");
    }
    return 0;
}

/* To the launcher's parser an operand is a program, and all after it are its arguments. */
static int parse_rest(struct invocation *invocation, struct words *rest, struct error *error)
{
    struct request *request = &invocation->request;
    while (request_parse(request, rest->items, &invocation->env, error) == 0) {
        const size_t unread = request->programs[0].argv.count;
        if (request->program_count > 1)
            return FAIL(error, "unexpected argument :");
        if (!unread)
            return 0;
        char **operand = &rest->items[rest->count-- - unread];
        words_take(&invocation->operands, *operand);
        memmove(operand, operand + 1, unread * sizeof *operand);
        request_clear(request);
    }
    return -1;
}

static int find_launcher(struct invocation *invocation, struct error *error)
{
    char *self = process_own_path();
    if (!self)
        return FAIL_ERRNO(error, "cannot find our own path in /proc/self/exe");
    invocation->launcher = xasprintf("%s/mpiexec.rollcall", dirname(self));
    free(self);
    struct settings *settings = &invocation->request.settings;
    if (!settings->daemon_path)
        settings->daemon_path = xstrdup(invocation->launcher);
    return 0;
}

static int inform(bool version)
{
    fputs(version ? "rollcall " PACKAGE_VERSION "\n" : usage, stdout);
    return 0;
}

static int run(struct invocation *invocation, char **argv, struct error *error)
{
    if (!*argv)
        return FAIL(error, "no command; `rollcall --help` lists them");
    const char *bare = *argv + strspn(*argv, "-");
    if (strcmp(bare, "help") == 0 || strcmp(bare, "h") == 0)
        return inform(false);
    if (strcmp(bare, "version") == 0 || strcmp(bare, "V") == 0)
        return inform(true);
    const struct command *command = find_command(*argv, error);
    if (!command)
        return -1;
    struct words rest = {0};
    words_add(&rest, "--server");
    const bool parsed = take_own_options(invocation, command, argv + 1, &rest, error) == 0 &&
                        parse_rest(invocation, &rest, error) == 0;
    words_clear(&rest);
    if (!parsed)
        return -1;
    const struct settings *settings = &invocation->request.settings;
    const struct words *operands = &invocation->operands;
    if (settings->help || settings->version)
        return inform(settings->version);
    if (command->operand && !operands->count)
        return FAIL(error, "%s needs %s", command->name, command->operand);
    if (operands->count > command->most_operands)
        return FAIL(error, "unexpected argument %.80s", operands->items[command->most_operands]);
    if (start_check_options(&invocation->request, command->takes_hosts, error) < 0 ||
        find_launcher(invocation, error) < 0)
        return -1;
    return command->run(invocation, error);
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return STATUS_OUR_ERROR;
    fd_fill_standard();
    process_note_arguments(argc, argv);
    struct error error;
    struct invocation invocation = {0};
    env_import(&invocation.env, environ);
    int status = run(&invocation, argv + 1, &error);
    const int refused = session_close(&invocation.session, program, -1);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = FAIL_ERRNO(&error, "cannot write to stdout");
    if (status < 0)
        fprintf(stderr, "%s: %s\n", program, error.text);
    request_clear(&invocation.request);
    words_clear(&invocation.operands);
    env_clear(&invocation.env);
    free(invocation.launcher);
    return status < 0 ? STATUS_OUR_ERROR : status ? status : refused;
}
