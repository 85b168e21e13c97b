#include "backends/linktest/survey.h"

#include <stdlib.h>
#include <sys/param.h>

#include "util/alloc.h"

/* Latency moves with interrupts and sleep states, so it has to be much further off to count. */
enum {
    LATENCY_LENIENCE = 5,
    LATENCY_SLACK_US = 300,
};

struct survey {
    int hosts;
    int rails;
    int rounds;
    double threshold;
    struct figures *pairs; /* by round, rail and the lower host */
    struct figures *usual; /* by rail */
};

/* The table of the circle method: an odd number of seats, and for an even number one in the middle.
 */
static int seats_for(int hosts)
{
    return hosts - (hosts % 2 == 0);
}

struct survey *survey_create(int hosts, int rails, int rounds, int threshold_percent)
{
    struct survey *survey = xmalloc(sizeof *survey);
    *survey = (struct survey){
        .hosts = hosts,
        .rails = rails,
        .rounds = hosts < 2 ? 0 : MIN(rounds, seats_for(hosts)),
        .threshold = threshold_percent / 100.0,
    };
    survey->pairs = xcalloc((size_t)survey->rounds * rails * hosts + 1, sizeof *survey->pairs);
    survey->usual = xcalloc(rails + 1, sizeof *survey->usual);
    return survey;
}

void survey_destroy(struct survey *survey)
{
    if (!survey)
        return;
    free(survey->pairs);
    free(survey->usual);
    free(survey);
}

int survey_hosts(const struct survey *survey)
{
    return survey->hosts;
}

int survey_rails(const struct survey *survey)
{
    return survey->rails;
}

int survey_rounds(const struct survey *survey)
{
    return survey->rounds;
}

/* Partners sit opposite each other across a pivot. The pivots are spread round the table, so that a
 * host meets both near and far ones, and with them different switches. */
int survey_partner(const struct survey *survey, int round, int host)
{
    const int seats = seats_for(survey->hosts);
    const int pivot = (int)((long)round * seats / survey->rounds);
    if (host == seats)
        return pivot;
    if (host == pivot)
        return seats < survey->hosts ? seats : -1;
    return (2 * pivot - host + seats) % seats;
}

static struct figures *slot(const struct survey *survey, int round, int rail, int host)
{
    const int partner = survey_partner(survey, round, host);
    const int lower = partner < 0 ? host : MIN(host, partner);
    return &survey->pairs[((size_t)round * survey->rails + rail) * survey->hosts + lower];
}

static bool is_alive(struct figures figures)
{
    return figures.bandwidth_mb > 0;
}

static struct figures better_of(struct figures a, struct figures b)
{
    if (!is_alive(a) || !is_alive(b))
        return is_alive(a) ? a : b;
    return (struct figures){MIN(a.latency_us, b.latency_us), MAX(a.bandwidth_mb, b.bandwidth_mb)};
}

void survey_record(struct survey *survey, int round, int rail, int host, struct figures figures)
{
    struct figures *pair = slot(survey, round, rail, host);
    *pair = better_of(*pair, figures);
}

struct figures survey_pair(const struct survey *survey, int round, int rail, int host)
{
    return *slot(survey, round, rail, host);
}

struct figures survey_link(const struct survey *survey, int rail, int host)
{
    struct figures best = {0};
    for (int round = 0; round < survey->rounds; round++)
        best = better_of(best, survey_pair(survey, round, rail, host));
    return best;
}

static int compare_numbers(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Of the links that are alive. Between two middle values, the better. */
static struct figures median_link(const struct survey *survey, int rail)
{
    double *latencies = xcalloc(survey->hosts, sizeof *latencies);
    double *bandwidths = xcalloc(survey->hosts, sizeof *bandwidths);
    size_t count = 0;
    for (int host = 0; host < survey->hosts; host++) {
        const struct figures link = survey_link(survey, rail, host);
        if (is_alive(link)) {
            latencies[count] = link.latency_us;
            bandwidths[count++] = link.bandwidth_mb;
        }
    }
    qsort(latencies, count, sizeof *latencies, compare_numbers);
    qsort(bandwidths, count, sizeof *bandwidths, compare_numbers);
    const struct figures median = {latencies[count ? (count - 1) / 2 : 0], bandwidths[count / 2]};
    free(latencies);
    free(bandwidths);
    return median;
}

void survey_find_usual(struct survey *survey)
{
    struct figures best_rail = {0};
    for (int rail = 0; rail < survey->rails; rail++) {
        survey->usual[rail] = median_link(survey, rail);
        best_rail = better_of(best_rail, survey->usual[rail]);
    }
    /* Two hosts are one pair, which has no peers but the other rails. */
    for (int rail = 0; survey->hosts == 2 && rail < survey->rails; rail++)
        survey->usual[rail] = best_rail;
}

struct figures survey_usual(const struct survey *survey, int rail)
{
    return survey->usual[rail];
}

enum health survey_judge(const struct survey *survey, int rail, struct figures figures)
{
    if (!is_alive(figures))
        return HEALTH_DEAD;
    const struct figures usual = survey->usual[rail];
    const bool narrow = figures.bandwidth_mb < survey->threshold * usual.bandwidth_mb;
    const bool late = (figures.latency_us - LATENCY_SLACK_US) * survey->threshold >
                      LATENCY_LENIENCE * usual.latency_us;
    return narrow || late ? HEALTH_SLOW : HEALTH_OK;
}

static enum health judge_link(const struct survey *survey, int rail, int host)
{
    return survey_judge(survey, rail, survey_link(survey, rail, host));
}

enum health survey_judge_path(const struct survey *survey, int round, int rail, int host)
{
    const int partner = survey_partner(survey, round, host);
    if (partner < 0)
        return HEALTH_OK;
    const enum health pair = survey_judge(survey, rail, survey_pair(survey, round, rail, host));
    const bool explained =
        pair <= judge_link(survey, rail, host) || pair <= judge_link(survey, rail, partner);
    return explained ? HEALTH_OK : pair;
}

bool survey_is_healthy(const struct survey *survey)
{
    for (int round = 0; round < survey->rounds; round++)
        for (int rail = 0; rail < survey->rails; rail++)
            for (int host = 0; host < survey->hosts; host++)
                if (judge_link(survey, rail, host) != HEALTH_OK ||
                    survey_judge_path(survey, round, rail, host) != HEALTH_OK)
                    return false;
    return true;
}
