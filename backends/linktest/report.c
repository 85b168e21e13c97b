#include "backends/linktest/report.h"

#include <string.h>
#include <sys/param.h>

#include "util/json.h"

enum {
    CELL_WIDTH = 32,
};

static const char *const health_names[] = {
    [HEALTH_OK] = "ok",
    [HEALTH_SLOW] = "slow",
    [HEALTH_DEAD] = "dead",
};

/* A link or a path that is not healthy. */
struct finding {
    int rail;
    int host;
    int partner; /* -1 for a link */
    enum health health;
    struct figures figures;
};

typedef void finding_writer(const struct report *report, const struct finding *finding, int index,
                            FILE *out);

static int write_findings(const struct report *report, finding_writer *write, FILE *out)
{
    const struct survey *survey = report->survey;
    int count = 0;
    for (int rail = 0; rail < survey_rails(survey); rail++) {
        for (int host = 0; host < survey_hosts(survey); host++) {
            const struct figures link = survey_link(survey, rail, host);
            struct finding finding = {rail, host, -1, survey_judge(survey, rail, link), link};
            if (finding.health != HEALTH_OK)
                write(report, &finding, count++, out);
            for (int round = 0; round < survey_rounds(survey); round++) {
                finding.partner = survey_partner(survey, round, host);
                finding.health = survey_judge_path(survey, round, rail, host);
                finding.figures = survey_pair(survey, round, rail, host);
                if (host < finding.partner && finding.health != HEALTH_OK)
                    write(report, &finding, count++, out);
            }
        }
    }
    return count;
}

static void write_sentence(const struct report *report, const struct finding *finding, int index,
                           FILE *out)
{
    fprintf(out, "%s%s ", index ? "" : "\n", report->rails[finding->rail]);
    if (finding->partner < 0)
        fprintf(out, "on %s", report->hosts[finding->host]);
    else
        fprintf(out, "between %s and %s", report->hosts[finding->host],
                report->hosts[finding->partner]);
    fprintf(out, " is %s", health_names[finding->health]);
    const struct figures usual = survey_usual(report->survey, finding->rail);
    if (finding->health == HEALTH_SLOW)
        fprintf(out, ": %.1f MB/s and %.1f us, where %.1f MB/s and %.1f us are usual",
                finding->figures.bandwidth_mb, finding->figures.latency_us, usual.bandwidth_mb,
                usual.latency_us);
    fputc('\n', out);
}

static void write_row(const struct report *report, int host, int name_width, FILE *out)
{
    const struct survey *survey = report->survey;
    fprintf(out, "%-*s", name_width, report->hosts[host]);
    for (int rail = 0; rail < survey_rails(survey); rail++) {
        const struct figures link = survey_link(survey, rail, host);
        const enum health health = survey_judge(survey, rail, link);
        char cell[96] = "DEAD";
        if (health != HEALTH_DEAD)
            snprintf(cell, sizeof cell, "%s%.1f MB/s %7.1f us",
                     health == HEALTH_SLOW ? "SLOW " : "", link.bandwidth_mb, link.latency_us);
        fprintf(out, " %*s", CELL_WIDTH, cell);
    }
    fputc('\n', out);
}

void report_table(const struct report *report, FILE *out)
{
    const struct survey *survey = report->survey;
    if (survey_hosts(survey) < 2) {
        fprintf(out, "the job has one host, and so no links to test\n");
        return;
    }
    int name_width = strlen("host");
    for (int host = 0; host < survey_hosts(survey); host++)
        name_width = MAX(name_width, (int)strlen(report->hosts[host]));
    fprintf(out, "%-*s", name_width, "host");
    for (int rail = 0; rail < survey_rails(survey); rail++)
        fprintf(out, " %*s", CELL_WIDTH, report->rails[rail]);
    fputc('\n', out);
    for (int host = 0; host < survey_hosts(survey); host++)
        write_row(report, host, name_width, out);
    if (write_findings(report, write_sentence, out) == 0)
        fprintf(out, "\nall %d links are healthy\n", survey_hosts(survey) * survey_rails(survey));
}

static void write_string(const char *before, const char *text, FILE *out)
{
    fputs(before, out);
    json_write_string(out, text);
}

static void write_object(const struct report *report, const struct finding *finding, int index,
                         FILE *out)
{
    fputs(index ? ",\n" : "\n", out);
    write_string("    {\"host\": ", report->hosts[finding->host], out);
    if (finding->partner >= 0)
        write_string(", \"partner\": ", report->hosts[finding->partner], out);
    write_string(", \"rail\": ", report->rails[finding->rail], out);
    write_string(", \"status\": ", health_names[finding->health], out);
    if (finding->health == HEALTH_DEAD)
        fputs(", \"latency_us\": null, \"bandwidth_mb_s\": null}", out);
    else
        fprintf(out, ", \"latency_us\": %.2f, \"bandwidth_mb_s\": %.2f}",
                finding->figures.latency_us, finding->figures.bandwidth_mb);
}

void report_json(const struct report *report, FILE *out)
{
    const struct survey *survey = report->survey;
    fprintf(out, "{\n  \"healthy\": %s,\n  \"rounds\": %d,\n  \"links\": [",
            survey_is_healthy(survey) ? "true" : "false", survey_rounds(survey));
    for (int host = 0, index = 0; host < survey_hosts(survey); host++) {
        for (int rail = 0; rail < survey_rails(survey); rail++) {
            const struct figures link = survey_link(survey, rail, host);
            const struct finding entry = {rail, host, -1, survey_judge(survey, rail, link), link};
            write_object(report, &entry, index++, out);
        }
    }
    fputs("\n  ],\n  \"problems\": [", out);
    write_findings(report, write_object, out);
    fputs("\n  ]\n}\n", out);
}
