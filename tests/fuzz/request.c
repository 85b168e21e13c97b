/* What a user or a scheduler writes. Each target goes all the way to a plan, seats its ranks, and
 * sends the job through the wire format. */
#include "tests/fuzz/fuzz.h"

#include <ctype.h>
#include <sys/param.h>

#include "launcher/console/preview.h"
#include "launcher/request/assign.h"
#include "launcher/request/pattern.h"
#include "tests/unit/hardware.h"

/* A few bytes can ask for a million hosts, which takes seconds and finds nothing new. */
enum {
    MANY = 1024
};

static bool names_many_hosts(struct span text)
{
    double hosts = 1;
    bool bracketed = false;
    for (const char *at = text.data; at < text.data + text.size; at++) {
        bracketed = *at == '[' || (bracketed && *at != ']');
        if (bracketed && *at == '-' && isdigit((unsigned char)at[1]))
            hosts *= MAX((double)strtoul(at + 1, NULL, 10), 1);
    }
    return hosts > MANY;
}

static FILE *nowhere(void)
{
    static FILE *sink;
    return sink ? sink : (sink = xchecked(fopen("/dev/null", "w")));
}

static void check_wire_format(const struct job *job)
{
    struct evbuffer *sent = evbuffer_new();
    struct evbuffer *again = evbuffer_new();
    struct job received = {0};
    job_pack(job, sent);
    const struct span bytes = span_of(sent);
    struct reader in = {.rest = bytes};
    job_unpack(&received, &in);
    REQUIRE(!in.failed && in.rest.size == 0);
    job_pack(&received, again);
    REQUIRE(span_of(again).size == bytes.size);
    REQUIRE(memcmp(span_of(again).data, bytes.data, bytes.size) == 0);
    job_clear(&received);
    evbuffer_free(again);
    evbuffer_free(sent);
}

/* As a daemon would. It is no fault if the first host is too small for its ranks. */
static void seat_first_host(const struct job *job)
{
    struct error error;
    size_t count;
    struct seat *seats = seats_on(job, 0, &count);
    REQUIRE(count > 0);
    if (bind_is_wanted(job))
        seat_all(seats, count, job, HARDWARE_ALL, &error);
    seats_destroy(seats, count);
}

static void use_plan(const struct job *job)
{
    const struct settings *settings = &job->request.settings;
    const char *patterns[] = {settings->label_pattern, settings->output_pattern,
                              settings->stdout_pattern};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        free(patterns[i] ? pattern_expand(patterns[i], 0, &job->layout, 0, false) : NULL);
    check_wire_format(job);
    seat_first_host(job);
    preview_print(nowhere(), job, &(struct survey){0});
}

static bool asks_for_many_ranks(const struct request *request)
{
    uint64_t ranks = request->settings.ranks_per_host;
    for (size_t i = 0; i < request->program_count; i++)
        ranks += request->programs[i].count;
    return ranks > MANY && ranks <= LAYOUT_MAX_RANKS;
}

/* Words of the form NAME=VALUE at the start are the environment. Clears the words. */
static bool launch(struct words *words, struct span file)
{
    struct error error = {""};
    struct env env = {0};
    struct request request;
    struct plan plan = {0};
    char *const *argv = words->count ? words->items : (char *[]){NULL};
    for (; *argv && **argv != '-' && strchr(*argv, '='); argv++)
        env_put(&env, *argv);
    world_set_file(file);
    int result = request_parse(&request, argv, &env, &error);
    const struct settings *settings = &request.settings;
    if (result == 0 && settings->show_config)
        provenance_print(&request, nowhere());
    else if (result == 0 && !settings->help && !settings->version && !asks_for_many_ranks(&request))
        result = plan_make(&plan, &request, &env, pretend_survey, &error);
    REQUIRE(result == 0 || *error.text);
    if (result == 0 && plan.job.layout.size && plan.job.layout.size <= MANY)
        use_plan(&plan.job);
    plan_clear(&plan);
    request_clear(&request);
    env_clear(&env);
    words_clear(words);
    return result == 0;
}

static bool launch_line(const char *line, struct span file)
{
    struct words words = {0};
    words_split_quoted(&words, line);
    return launch(&words, file);
}

/* The first line is a command line, quoted as for a shell. The rest is in any file that it names.
 */
bool fuzz_options(struct span input)
{
    if (names_many_hosts(input))
        return false;
    const size_t length = strcspn(input.data, "\n");
    const size_t taken = MIN(length + 1, input.size);
    char *line = xstrndup(input.data, length);
    const bool accepted = launch_line(line, (struct span){input.data + taken, input.size - taken});
    free(line);
    return accepted;
}

bool fuzz_host_list(struct span input)
{
    if (names_many_hosts(input))
        return false;
    struct words words = {0};
    words_add(&words, "--host");
    words_take(&words, xstrndup(input.data, strcspn(input.data, "\n")));
    words_add(&words, "program");
    return launch(&words, (struct span){"", 0});
}

static bool launch_file(const char *line, struct span file)
{
    return !names_many_hosts(file) && launch_line(line, file);
}

bool fuzz_host_file(struct span input)
{
    return launch_file("--hostfile file program", input);
}

bool fuzz_rank_file(struct span input)
{
    return launch_file("--host a,b,c --rankfile file program", input);
}

bool fuzz_app_file(struct span input)
{
    return launch_file("--configfile file", input);
}

bool fuzz_osc_file(struct span input)
{
    return launch_file("--host n[01-04]:2,login -config file", input);
}

bool fuzz_yaml(struct span input)
{
    return launch_file("--job file", input);
}
