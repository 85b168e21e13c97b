/* Orders of events that a real job gives only by chance. */
#include "tests/unit/unit.h"

#include "launcher/head/report.h"

static struct job job;
static const struct exit_policy policy;
static struct verdict verdict;

static int set_up(void **state)
{
    (void)state;
    job.layout.size = 4;
    words_split(&job.layout.nodes, "a b", " ");
    layout_append(&job.layout, 0, 2);
    layout_append(&job.layout, 1, 2);
    verdict_init(&verdict, 4, &policy);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    verdict_clear(&verdict);
    job_clear(&job);
    return 0;
}

#define EXIT(...) verdict_exit(&verdict, &(struct rank_exit){__VA_ARGS__})

static void assert_report(int status, const char *expected)
{
    struct words lines = {0};
    struct rankset told = {0};
    AUTO(words_clear) struct words details = {0};
    report_failures(&(struct roster){(const struct job *[]){&job}, 1}, &verdict, &told, &lines,
                    &details);
    assert_int_equal(details.count, lines.count);
    rankset_clear(&told);
    assert_int_equal(verdict.status, status);
    assert_made(words_join(&lines, "\n"), expected);
    words_clear(&lines);
}

TEST(the_first_failure_decides_and_later_ones_are_told)
{
    EXIT(.rank = 2, .code = 3);
    assert_int_equal(verdict.reaction, REACT_SOON);
    EXIT(.rank = 0, .end = END_KILLED, .code = 11);
    assert_int_equal(verdict.reaction, REACT_NOW);
    EXIT(.rank = 1, .end = END_KILLED, .code = 15, .stopped = true);
    assert_report(3, "rank 2 on b exited with status 3; stopping 1 other rank\n"
                     "rank 0 on a was killed by SIGSEGV");
}

TEST(a_rank_that_fails_because_its_peers_were_stopped_does_not_count)
{
    EXIT(.rank = 1, .end = END_KILLED, .code = 11);
    verdict_abort(&verdict, 2, 15, false, "");
    EXIT(.rank = 2, .code = 15);
    EXIT(.rank = 3, .end = END_KILLED, .code = 11);
    assert_report(139, "ranks 1 on a, 3 on b were killed by SIGSEGV; stopping 1 other rank");
}

TEST(a_status_that_says_why_beats_a_bare_early_exit)
{
    EXIT(.rank = 3, .inits = 1, .initialized = true);
    EXIT(.rank = 0, .code = 2, .inits = 1, .initialized = true);
    assert_int_equal(verdict.status, 2);
}

TEST(an_abort_stands_whatever_the_rank_then_exits_with)
{
    verdict_abort(&verdict, 0, -256, false, "no input");
    EXIT(.rank = 0, .code = 0);
    assert_report(1, "rank 0 on a called MPI_Abort with code -256: no input");
}

TEST(a_crash_after_finalize_stops_nobody_but_a_later_failure_does)
{
    EXIT(.rank = 0, .end = END_KILLED, .code = 6, .inits = 1);
    assert_int_equal(verdict.reaction, REACT_NOT);
    EXIT(.rank = 1, .code = 1, .inits = 1, .initialized = true);
    assert_int_equal(verdict.reaction, REACT_SOON);
    assert_int_equal(verdict.status, 134);
}

TEST(an_interruption_decides_unless_a_failure_came_first)
{
    verdict_stop(&verdict, 130);
    EXIT(.rank = 0, .code = 1);
    verdict_stop(&verdict, 124);
    assert_report(130, "");
}

TEST(ending_the_job_with_0_is_success_until_output_is_lost)
{
    verdict_abort(&verdict, 1, 0, true, "");
    EXIT(.rank = 0, .code = 1);
    assert_report(0, "");
    verdict_stop(&verdict, 125);
    assert_int_equal(verdict.status, 125);
}

TEST(a_job_is_forgotten_only_if_no_rank_of_it_has_failed)
{
    for (int spawn = 0; spawn < 3; spawn++)
        verdict_grow(&verdict, 2);
    for (uint32_t rank = 4; rank < 10; rank++)
        EXIT(.rank = rank, .code = rank == 7 ? 3 : 0, .inits = 1);
    assert_true(verdict_forget(&verdict, 4));
    assert_false(verdict_forget(&verdict, 6));
    assert_true(verdict_forget(&verdict, 8));
    AUTO(rankset_clear) struct rankset kept = {0};
    VERDICT_FOREACH (rank, &verdict)
        rankset_add(&kept, rank);
    assert_made(rankset_format(&kept), "0-3,6-7");
    assert_int_equal(verdict_rank_of(&verdict, verdict.culprit), 7);
    assert_true(verdict_record(&verdict, 5)->gone && verdict_record(&verdict, 9)->gone);
}

TEST(a_job_that_is_stopped_for_a_failure_is_not_forgotten)
{
    verdict_grow(&verdict, 1);
    EXIT(.rank = 0, .code = 3);
    EXIT(.rank = 4, .stopped = true);
    assert_false(verdict_forget(&verdict, 4));
    assert_report(3, "rank 0 on a exited with status 3; stopping 1 other rank");
}

TEST(ranks_that_a_signal_to_the_whole_job_has_reached_first_are_not_blamed)
{
    EXIT(.rank = 1, .code = 143);
    EXIT(.rank = 2, .end = END_KILLED, .code = 15);
    verdict_stop(&verdict, 143);
    verdict_excuse_signal(&verdict, 15);
    EXIT(.rank = 3, .end = END_KILLED, .code = 15);
    assert_report(143, "");
    for (uint32_t rank = 1; rank < 4; rank++)
        assert_int_equal(verdict_record(&verdict, rank)->fate, FATE_STOPPED);
}

TEST(a_signal_to_the_whole_job_excuses_nobody_beside_another_failure)
{
    EXIT(.rank = 1, .code = 143);
    EXIT(.rank = 2, .end = END_KILLED, .code = 11);
    verdict_excuse_signal(&verdict, 15);
    assert_report(143, "rank 1 on a exited with status 143\n"
                       "rank 2 on b was killed by SIGSEGV");
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(the_first_failure_decides_and_later_ones_are_told),
        CASE(a_rank_that_fails_because_its_peers_were_stopped_does_not_count),
        CASE(a_status_that_says_why_beats_a_bare_early_exit),
        CASE(an_abort_stands_whatever_the_rank_then_exits_with),
        CASE(a_crash_after_finalize_stops_nobody_but_a_later_failure_does),
        CASE(an_interruption_decides_unless_a_failure_came_first),
        CASE(ending_the_job_with_0_is_success_until_output_is_lost),
        CASE(a_job_is_forgotten_only_if_no_rank_of_it_has_failed),
        CASE(a_job_that_is_stopped_for_a_failure_is_not_forgotten),
        CASE(ranks_that_a_signal_to_the_whole_job_has_reached_first_are_not_blamed),
        CASE(a_signal_to_the_whole_job_excuses_nobody_beside_another_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
