/* The measurements of one run, who takes part in which, and what they amount to. No I/O. */
#ifndef BACKENDS_LINKTEST_SURVEY_H
#define BACKENDS_LINKTEST_SURVEY_H

#include <stdbool.h>

/* In order of severity. */
enum health {
    HEALTH_OK,
    HEALTH_SLOW,
    HEALTH_DEAD,
};

/* All zero: dead, or not measured. */
struct figures {
    double latency_us;   /* one way */
    double bandwidth_mb; /* 10^6 bytes a second, in the slower direction */
};

struct survey;

/* There are fewer rounds if that is enough for every pair to meet. */
struct survey *survey_create(int hosts, int rails, int rounds, int threshold_percent);
void survey_destroy(struct survey *survey);

int survey_hosts(const struct survey *survey);
int survey_rails(const struct survey *survey);
int survey_rounds(const struct survey *survey);

/* No two hosts meet twice. -1 for the host that an odd number leaves out. */
int survey_partner(const struct survey *survey, int round, int host);

/* Of the host and its partner. If they were measured before, the better figures stand. */
void survey_record(struct survey *survey, int round, int rail, int host, struct figures figures);
struct figures survey_pair(const struct survey *survey, int round, int rail, int host);

/* Takes the yardstick for the judgements below from what has been recorded so far. */
void survey_find_usual(struct survey *survey);

/* A host's best with any partner: a bad link spoils all of its own pairs, but just one of each
 * partner's. */
struct figures survey_link(const struct survey *survey, int rail, int host);
struct figures survey_usual(const struct survey *survey, int rail);
enum health survey_judge(const struct survey *survey, int rail, struct figures figures);

/* How a pair fared, if that is worse than its two links explain: the fault is between them. */
enum health survey_judge_path(const struct survey *survey, int round, int rail, int host);

bool survey_is_healthy(const struct survey *survey);

#endif
