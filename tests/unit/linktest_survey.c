/* Who meets whom, and who is blamed, on made-up networks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "backends/linktest/report.h"

enum {
    RAILS = 2,
    MOST_HOSTS = 17,
};

static const struct figures fast = {10, 1000}, narrow = {10, 400}, late = {900, 1000}, dead = {0};

/* On rail 1, the pairs of `host` have these figures: all of them, or the one with `partner`. */
static struct survey *survey_with_fault(int hosts, int host, int partner, struct figures figures)
{
    struct survey *survey = survey_create(hosts, RAILS, 3, 50);
    for (int round = 0; round < survey_rounds(survey); round++) {
        for (int a = 0; a < hosts; a++) {
            const int b = survey_partner(survey, round, a);
            const int other = a == host ? b : b == host ? a : -1;
            const bool faulty = other >= 0 && (partner < 0 || other == partner);
            if (a < b) {
                survey_record(survey, round, 0, a, fast);
                survey_record(survey, round, 1, a, faulty ? figures : fast);
            }
        }
    }
    survey_find_usual(survey);
    return survey;
}

static void assert_report(void (*write)(const struct report *, FILE *), struct survey *survey,
                          char *const *hosts, const char *part)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    write(&(struct report){survey, hosts, (char *[]){"ib0", "ib1"}}, out);
    fclose(out);
    if (!strstr(text, part))
        fail_msg("no \"%s\" in:\n%s", part, text);
    free(text);
    survey_destroy(survey);
}

static void assert_schedule(int hosts, int rounds)
{
    struct survey *survey = survey_create(hosts, RAILS, rounds, 50);
    bool met[MOST_HOSTS][MOST_HOSTS] = {{false}};
    int meetings = 0;
    for (int round = 0; round < survey_rounds(survey); round++) {
        for (int host = 0; host < hosts; host++) {
            const int partner = survey_partner(survey, round, host);
            if (partner < 0)
                continue;
            assert_true(partner < hosts && partner != host && !met[host][partner]);
            assert_int_equal(survey_partner(survey, round, partner), host);
            met[host][partner] = true;
            meetings++;
        }
    }
    assert_int_equal(meetings, rounds >= hosts ? hosts * (hosts - 1) : rounds * (hosts / 2 * 2));
    survey_destroy(survey);
}

static void pairs_are_disjoint_and_never_repeat(void **state)
{
    (void)state;
    for (int hosts = 1; hosts <= MOST_HOSTS; hosts++)
        for (int rounds = 3; rounds <= MOST_HOSTS; rounds++)
            assert_schedule(hosts, rounds);
}

static void assert_blamed_alone(int hosts, int bad, struct figures figures, enum health expected)
{
    struct survey *survey = survey_with_fault(hosts, bad, -1, figures);
    assert_false(survey_is_healthy(survey));
    for (int rail = 0; rail < RAILS; rail++) {
        for (int host = 0; host < hosts; host++) {
            assert_int_equal(survey_judge(survey, rail, survey_link(survey, rail, host)),
                             rail == 1 && host == bad ? expected : HEALTH_OK);
            for (int round = 0; round < survey_rounds(survey); round++)
                assert_int_equal(survey_judge_path(survey, round, rail, host), HEALTH_OK);
        }
    }
    survey_destroy(survey);
}

static void a_bad_link_is_blamed_and_its_partners_are_not(void **state)
{
    (void)state;
    for (int hosts = 3; hosts <= MOST_HOSTS; hosts++) {
        for (int bad = 0; bad < hosts; bad++) {
            assert_blamed_alone(hosts, bad, narrow, HEALTH_SLOW);
            assert_blamed_alone(hosts, bad, late, HEALTH_SLOW);
            assert_blamed_alone(hosts, bad, dead, HEALTH_DEAD);
        }
    }
}

static char *const names[] = {"a", "b", "c", "d"};

static void a_fault_between_two_good_links_is_reported(void **state)
{
    (void)state;
    struct survey *survey = survey_with_fault(4, 1, 3, dead);
    assert_false(survey_is_healthy(survey));
    assert_report(report_table, survey, names, "\nib1 between b and d is dead\n");
    assert_report(report_json, survey_with_fault(4, 1, 3, narrow), names,
                  "{\"host\": \"b\", \"partner\": \"d\", \"rail\": \"ib1\", \"status\": \"slow\"");
}

static void two_hosts_compare_their_rails(void **state)
{
    (void)state;
    assert_report(report_table, survey_with_fault(2, 0, -1, narrow), names,
                  "ib1 on a is slow: 400.0 MB/s and 10.0 us, where 1000.0 MB/s");
}

static void a_better_second_try_stands(void **state)
{
    (void)state;
    struct survey *survey = survey_with_fault(2, 0, -1, narrow);
    survey_record(survey, 0, 1, 0, fast);
    survey_record(survey, 0, 0, 0, dead);
    assert_true(survey_is_healthy(survey));
    assert_report(report_table, survey, names, "all 4 links are healthy");
}

static void names_stay_text_in_json(void **state)
{
    (void)state;
    char *const odd[] = {"007", "a\"b"};
    assert_report(report_json, survey_with_fault(2, 0, -1, fast), odd, "{\"host\": \"007\",");
    assert_report(report_json, survey_with_fault(2, 0, -1, fast), odd, "{\"host\": \"a\\\"b\",");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pairs_are_disjoint_and_never_repeat),
        cmocka_unit_test(a_bad_link_is_blamed_and_its_partners_are_not),
        cmocka_unit_test(a_fault_between_two_good_links_is_reported),
        cmocka_unit_test(two_hosts_compare_their_rails),
        cmocka_unit_test(a_better_second_try_stands),
        cmocka_unit_test(names_stay_text_in_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
