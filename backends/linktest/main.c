/* rollcall-linktest: measures every rail of every host, in a few rounds of pairs.
 *
 * A dead link fails the whole multirail handle that it belongs to, so each measurement has a handle
 * of its own. Results travel through the launcher, which does not depend on the rails. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "backends/linktest/measure.h"
#include "backends/linktest/report.h"
#include "util/alloc.h"
#include "util/words.h"

#define NAME "rollcall-linktest"

enum {
    STATUS_BAD_LINK = 1,
    STATUS_CANNOT_TEST = 2,
};

struct settings {
    uint32_t rounds;
    uint32_t threshold;
    uint32_t duration_ms;
    uint32_t timeout_ms;
    bool json;
    bool quiet;
    bool help;
};

struct run {
    struct settings settings;
    struct rollcall *job;
    int host;
    int *first_ranks; /* by host. They do the measuring. */
    struct words hosts;
    struct words interfaces;
    struct words addresses;
    struct survey *survey;
};

static const char usage[] =
    "Usage: mpiexec.rollcall --ppn 1 [--rails LIST] " NAME " [OPTION]...\n"
    "Measures each rail between the job's hosts, and marks slow or dead links.\n"
    "\n"
    "  --rounds N           partners for each host (3)\n"
    "  --threshold PERCENT  a link is slow below this share of the usual bandwidth (50)\n"
    "  --duration MS        of each bandwidth measurement (100)\n"
    "  --timeout MS         of silence, after which a link is dead (3000)\n"
    "  --json               print JSON instead of a table\n"
    "  --quiet              show no progress\n"
    "\n"
    "Exit status: 0 if all links are healthy, 1 if one is not, 2 if they could not be tested.\n";

static char *parse_number(const char *option, uint32_t least, uint32_t most, uint32_t *number)
{
    if (parse_count(optarg, most, number) && *number >= least)
        return NULL;
    return xasprintf("%s: \"%s\" is not a number from %u to %u", option, optarg, least, most);
}

/* Returns a complaint, or NULL. */
static char *parse_arguments(struct settings *settings, int argc, char **argv)
{
    static const struct option options[] = {
        {"rounds", required_argument, NULL, 'r'},   {"threshold", required_argument, NULL, 'p'},
        {"duration", required_argument, NULL, 'd'}, {"timeout", required_argument, NULL, 't'},
        {"json", no_argument, NULL, 'j'},           {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},           {0},
    };
    *settings =
        (struct settings){.rounds = 3, .threshold = 50, .duration_ms = 100, .timeout_ms = 3000};
    char *complaint = NULL;
    while (!complaint && optind < argc) {
        const char *argument = argv[optind];
        switch (getopt_long(argc, argv, "+:h", options, NULL)) {
        case 'r':
            /* With fewer, a host that sits out a round and meets a bad one would share the blame.
             */
            complaint = parse_number("--rounds", 3, 1000, &settings->rounds);
            break;
        case 'p':
            complaint = parse_number("--threshold", 0, 100, &settings->threshold);
            break;
        case 'd':
            complaint = parse_number("--duration", 1, 60 * 1000, &settings->duration_ms);
            break;
        case 't':
            complaint = parse_number("--timeout", 1, 3600 * 1000, &settings->timeout_ms);
            break;
        case 'j':
            settings->json = true;
            break;
        case 'q':
            settings->quiet = true;
            break;
        case 'h':
            settings->help = true;
            break;
        case ':':
            return xasprintf("%s needs a value", argument);
        default:
            return xasprintf("unknown argument %s; try --help", argument);
        }
    }
    return complaint;
}

/* For what every rank knows: one of them says it, before any exits and so ends the job. */
__attribute__((noreturn)) static void give_up(struct rollcall *job, const char *why)
{
    if (!job || rollcall_rank(job) == 0)
        fprintf(stderr, NAME ": %s\n", why);
    if (job)
        rollcall_barrier(job);
    exit(STATUS_CANNOT_TEST);
}

static struct multirail *open_rails(const struct run *run, const char *which)
{
    const struct multirail_options options = {which, "-1:fixed", (int)run->settings.timeout_ms};
    struct multirail *rails;
    if (multirail_open(run->job, &options, &rails) < 0)
        give_up(run->job, multirail_error(NULL));
    return rails;
}

static void find_hosts(struct run *run)
{
    const int count = rollcall_node_count(run->job);
    run->host = rollcall_node_of(run->job, rollcall_rank(run->job));
    run->first_ranks = xcalloc(count, sizeof *run->first_ranks);
    for (int rank = rollcall_size(run->job) - 1; rank >= 0; rank--)
        run->first_ranks[rollcall_node_of(run->job, rank)] = rank;
    for (int host = 0; host < count; host++)
        words_add(&run->hosts, rollcall_node_name(run->job, host));
}

static void find_rails(struct run *run)
{
    struct multirail *rails = open_rails(run, NULL);
    for (int rail = 0; rail < multirail_rail_count(rails); rail++) {
        words_add(&run->interfaces, multirail_rail_info(rails, rail)->interface);
        words_add(&run->addresses, multirail_rail_info(rails, rail)->address);
    }
    multirail_close(rails);
}

static bool looks_slow(const struct run *run, int round, int rail, int host)
{
    const struct figures pair = survey_pair(run->survey, round, rail, host);
    return survey_judge(run->survey, rail, pair) == HEALTH_SLOW;
}

static void share(struct run *run, int round, int rail, struct figures own)
{
    struct rollcall_table *table;
    const int result = rollcall_check_in(run->job, &own, sizeof own, &table);
    if (result < 0)
        rollcall_end(run->job, STATUS_CANNOT_TEST, rollcall_strerror(result));
    for (int host = 0; host < survey_hosts(run->survey); host++) {
        const struct figures *theirs = rollcall_address(table, run->first_ranks[host], NULL);
        survey_record(run->survey, round, rail, host, *theirs);
    }
    rollcall_table_free(table);
}

static void run_round(struct run *run, int round, int rail, bool again)
{
    const int rank = rollcall_rank(run->job),
              partner = survey_partner(run->survey, round, run->host);
    if (rank == 0 && !run->settings.quiet)
        fprintf(stderr, NAME ": round %d of %d on %s%s\n", round + 1, survey_rounds(run->survey),
                run->interfaces.items[rail], again ? ", again for the slow pairs" : "");
    struct multirail *rails = open_rails(run, run->addresses.items[rail]);
    struct figures own = {0};
    if (rank == run->first_ranks[run->host] && partner >= 0 &&
        (!again || looks_slow(run, round, rail, run->host)))
        own = measure(rails, run->first_ranks[partner], run->host < partner,
                      (int)run->settings.duration_ms);
    if (multirail_close(rails) < 0)
        own = (struct figures){0};
    share(run, round, rail, own);
}

static bool has_slow_pair(const struct run *run, int round, int rail)
{
    for (int host = 0; host < survey_hosts(run->survey); host++)
        if (looks_slow(run, round, rail, host))
            return true;
    return false;
}

static void run_rounds(struct run *run, bool again)
{
    for (int round = 0; round < survey_rounds(run->survey); round++)
        for (int rail = 0; rail < survey_rails(run->survey); rail++)
            if (!again || has_slow_pair(run, round, rail))
                run_round(run, round, rail, again);
}

static int conclude(const struct run *run)
{
    const struct report report = {run->survey, run->hosts.items, run->interfaces.items};
    (run->settings.json ? report_json : report_table)(&report, stdout);
    if (fflush(stdout) != 0)
        return STATUS_CANNOT_TEST;
    return survey_is_healthy(run->survey) ? EXIT_SUCCESS : STATUS_BAD_LINK;
}

static int test_links(struct run *run)
{
    find_hosts(run);
    if (run->hosts.count > 1)
        find_rails(run);
    run->survey = survey_create((int)run->hosts.count, (int)run->interfaces.count,
                                (int)run->settings.rounds, (int)run->settings.threshold);
    run_rounds(run, false);
    survey_find_usual(run->survey);
    /* A passing disturbance should not cost a job. What is usual stays as it is, since these
     * pairs now have the network to themselves. */
    run_rounds(run, true);
    const int status = rollcall_rank(run->job) == 0 ? conclude(run) : EXIT_SUCCESS;
    survey_destroy(run->survey);
    words_clear(&run->hosts);
    words_clear(&run->interfaces);
    words_clear(&run->addresses);
    free(run->first_ranks);
    return status;
}

int main(int argc, char **argv)
{
    struct run run = {0};
    const int joined = rollcall_open(&run.job);
    if (joined < 0)
        run.job = NULL;
    const char *complaint = parse_arguments(&run.settings, argc, argv);
    if (complaint)
        give_up(run.job, complaint);
    if (!run.job && !run.settings.help)
        give_up(NULL, rollcall_strerror(joined));

    int status = EXIT_SUCCESS;
    if (!run.settings.help)
        status = test_links(&run);
    else if (!run.job || rollcall_rank(run.job) == 0)
        fputs(usage, stdout);
    if (run.job)
        rollcall_close(run.job);
    return status;
}
