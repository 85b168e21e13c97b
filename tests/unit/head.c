/* The stages of a launch. It has four ranks: 0 and 1 on h0, 2 on h1, which is beneath h0, and 3 on
 * h2. The test speaks for the daemons. */
#include "tests/unit/cluster.h"

#include "launcher/head/head.h"

enum {
    HOSTS = 3,
    RANKS = 4,
};

static struct words arguments;
static struct launch launch;
static struct head *head;
static struct words events; /* the head's calls to its client */

#define assert_client_got(expected) assert_lines(&events, (expected))
#define assert_all_got(expected) assert_hosts_got(0, HOSTS, (expected))

static void on_output(void *client, const struct job *job, uint32_t rank, enum stream_kind kind,
                      struct span text)
{
    (void)job;
    words_take(client, xasprintf("%s of %u: %.*s", kind == STREAM_OUT ? "stdout" : "stderr", rank,
                                 (int)text.size, (const char *)text.data));
}

static void on_text(void *client, const char *text)
{
    words_add(client, text);
}

static void on_want_input(void *client)
{
    words_add(client, "want input");
}

static void on_hurry(void *client, uint64_t patience_ms)
{
    words_take(client, xasprintf("hurry %u", (unsigned)patience_ms));
}

static void on_finished(void *client)
{
    words_add(client, "finished");
}

static int set_up(void **state)
{
    (void)state;
    cluster_set_up();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    head_destroy(head);
    head = NULL;
    cluster_tear_down();
    launch_clear(&launch);
    launch = (struct launch){0};
    words_clear(&arguments);
    words_clear(&events);
    return 0;
}

/* The hosts are a pool's, so the plan neither looks their names up nor measures them. */
static void create(const char *options, struct survey *survey)
{
    static const struct head_client ops = {on_output, on_text,     on_want_input,
                                           on_hurry,  on_finished, NULL};
    static struct inventory_host pooled[HOSTS] = {
        {.login = "h0", .slots = 2}, {.login = "h1", .slots = 1}, {.login = "h2", .slots = 1}};
    static const struct inventory inventory = {"test", pooled, HOSTS};
    static const struct env env;
    struct error error;
    char *line = xasprintf("-n 4 %s program", options);
    words_split(&arguments, line, " ");
    free(line);
    if (options_parse(&launch.options, arguments.items, &env, &error) < 0 ||
        launch_plan(&launch, &env, &inventory, NULL, &error) != 0 ||
        launch_prepare(&launch, &error) < 0)
        fail_msg("%s", error.text);
    assert_int_equal(launch.tree.agent, AGENT_POOL);
    launch.tree.fanout = 2;
    launch.tree.heartbeat_timeout_ms = 0;
    launch.options.policy.grace_ms = 5000;
    launch.pool_socket = pool_sockets[0];
    head = head_create(loop, &launch, survey, &ops, &events, &error);
    assert_non_null(head);
    settle();
}

static void start(const char *options)
{
    create(options, NULL);
    assert_all_got("job of 4");
    assert_client_got("");
}

static void send_for(uint32_t rank, const struct message *message)
{
    tree_send(hosts[job_host_of(&launch.plan.job, rank)].tree, TO_HEAD, message);
    settle();
}

#define EXIT(number, ...) send_for(number, MESSAGE(0, rank_exit, number, .note = "", __VA_ARGS__))

/* The ranks from `first` on die of a signal that the head has ordered. */
static void stop_from(uint32_t first, int number)
{
    for (uint32_t rank = first; rank < RANKS; rank++)
        EXIT(rank, .end = END_KILLED, .code = number, .stopped = true);
}

static void signal_head(int number)
{
    head_signal(head, number);
    settle();
}

static void assert_nothing_happens_until(int64_t milliseconds)
{
    pass_time(milliseconds - TICK_MS);
    assert_all_got("");
    assert_client_got("");
    pass_time(TICK_MS);
}

static int final_status(void)
{
    int status = -1;
    assert_int_equal(head_conclude(head, &status, &(struct error){{0}}), 0);
    return status;
}

TEST(a_clean_launch_finishes_when_its_last_daemon_has_left)
{
    start("");
    for (uint32_t rank = 0; rank < RANKS - 1; rank++)
        EXIT(rank, .code = 0);
    assert_nothing_happens_until(5000);
    hosts[1].holds_down = true;
    EXIT(3, .code = 0);
    assert_client_got("");
    resume(&hosts[1]);
    assert_all_got("finish");
    assert_client_got("finished");
    assert_int_equal(final_status(), 0);
}

TEST(the_launch_does_not_finish_before_its_output_is_handed_over)
{
    start("");
    head_set_room(head, false);
    send_for(2, MESSAGE(0, output, 2, STREAM_ERR, span_from("late")));
    for (uint32_t rank = 0; rank < RANKS; rank++)
        EXIT(rank, .code = 0);
    assert_client_got("");
    head_set_room(head, true);
    settle();
    assert_client_got("stderr of 2: late | finished");
}

TEST(a_non_zero_exit_brings_sigterm_and_then_sigkill)
{
    start("");
    EXIT(0, .code = 3);
    assert_nothing_happens_until(1000);
    assert_all_got("SIGTERM stopping");
    assert_nothing_happens_until(1000);
    assert_all_got("SIGKILL stopping");
    stop_from(1, SIGKILL);
    assert_all_got("finish");
    assert_client_got("rank 0 on h0 exited with status 3; stopping 3 other ranks | finished");
    assert_int_equal(final_status(), 3);
}

TEST(ranks_that_fail_together_need_no_signal)
{
    start("");
    for (uint32_t rank = 0; rank < RANKS; rank++)
        EXIT(rank, .code = 2);
    assert_all_got("finish");
    assert_client_got("ranks 0-1 on h0, 2 on h1, 3 on h2 exited with status 2 | finished");
    assert_int_equal(final_status(), 2);
}

TEST(a_killed_rank_stops_the_others_at_once)
{
    start("");
    EXIT(0, .end = END_KILLED, .code = SIGSEGV);
    assert_all_got("SIGTERM stopping");
    stop_from(1, SIGTERM);
    assert_all_got("finish patiently");
    assert_client_got("rank 0 on h0 was killed by SIGSEGV; stopping 3 other ranks | finished");
    assert_int_equal(final_status(), 128 + SIGSEGV);
}

TEST(a_death_by_sigterm_may_be_a_schedulers_doing)
{
    start("");
    EXIT(0, .end = END_KILLED, .code = SIGTERM);
    assert_all_got("SIGTERM stopping (copy?)");
    stop_from(1, SIGTERM);
    assert_all_got("finish patiently");
    assert_client_got("rank 0 on h0 was killed by SIGTERM; stopping 3 other ranks | finished");
}

TEST(the_users_signal_is_passed_on_and_sigkill_follows_the_grace)
{
    start("");
    signal_head(SIGHUP);
    assert_client_got("interrupted by SIGHUP; stopping 4 ranks | hurry 5000");
    assert_all_got("interrupted | SIGHUP stopping (copy?)");
    signal_head(SIGTERM);
    assert_nothing_happens_until(5000);
    assert_all_got("SIGKILL stopping (copy?)");
    stop_from(0, SIGKILL);
    assert_client_got("hurry 0 | finished");
    assert_int_equal(final_status(), 128 + SIGHUP);
}

TEST(a_second_ctrl_c_kills_at_once)
{
    start("");
    signal_head(SIGINT);
    signal_head(SIGINT);
    signal_head(SIGINT);
    assert_all_got("interrupted | SIGINT stopping (copy?) | SIGKILL stopping (copy?)");
    stop_from(0, SIGKILL);
    assert_client_got("interrupted by SIGINT; stopping 4 ranks | hurry 5000 | hurry 0 | finished");
    assert_int_equal(final_status(), 128 + SIGINT);
}

TEST(a_rank_that_outlives_sigkill_is_given_up_on)
{
    start("");
    signal_head(SIGINT);
    signal_head(SIGINT);
    stop_from(1, SIGKILL);
    words_clear(&events);
    assert_all_got("interrupted | SIGINT stopping (copy?) | SIGKILL stopping (copy?)");
    assert_nothing_happens_until(3000);
    assert_client_got("no word of rank 0 on h0 since SIGKILL; not waiting any longer | finished");
    assert_int_equal(final_status(), 128 + SIGINT);
}

TEST(other_signals_are_only_passed_on)
{
    start("");
    signal_head(SIGUSR1);
    assert_all_got("SIGUSR1 (copy?)");
    assert_nothing_happens_until(6000);
}

TEST(the_time_limit_ends_the_launch)
{
    start("--timeout 2");
    EXIT(0, .code = 0);
    assert_nothing_happens_until(2000);
    assert_client_got("  rank 0 on h0   [exited] |   ranks 1-3      [not running] | "
                      "timed out after 2 s; stopping 3 ranks | hurry 5000");
    assert_all_got("SIGTERM stopping");
    stop_from(1, SIGTERM);
    assert_client_got("finished");
    assert_int_equal(final_status(), 124);
}

TEST(a_lost_host_ends_the_launch_without_its_ranks)
{
    start("");
    assert_int_equal(write(hosts[0].errors, "out of memory\n", 14), 14);
    end_host(&hosts[0]);
    settle();
    assert_client_got("lost the daemon on h0: out of memory");
    assert_host_got(2, "SIGTERM stopping");
    stop_from(3, SIGTERM);
    assert_client_got("finished");
    assert_int_equal(final_status(), 125);
}

TEST(a_fault_that_many_hosts_find_is_told_once)
{
    start("");
    for (uint32_t rank = 0; rank < RANKS; rank++)
        send_for(rank, MESSAGE(0, fault, "no space left"));
    assert_all_got("SIGTERM stopping");
    stop_from(0, SIGTERM);
    assert_client_got("no space left | finished");
    assert_int_equal(final_status(), 125);
}

static void answer_census(uint32_t host, struct rank_range waiting)
{
    const struct census_reply census = {.waiting = {&waiting, waiting.first < waiting.end}};
    request_reply(hosts[host].tree, hosts[host].inbox.request, &census);
    settle();
}

TEST(a_stall_brings_one_census_that_names_the_missing_ranks)
{
    start("--warn-after 7");
    EXIT(1, .code = 0);
    send_for(0, MESSAGE(0, stalled));
    assert_all_got("request");
    answer_census(0, (struct rank_range){0, 1});
    answer_census(2, (struct rank_range){0});
    assert_nothing_happens_until(1000);
    assert_client_got("still waiting after 7 s: rank 3 on h2 has not checked in; rank 2 on h1 is "
                      "on a host that has not answered; rank 1 on h0 has exited");
    send_for(3, MESSAGE(0, stalled));
    assert_all_got("");
}

TEST(sigquit_brings_a_census_and_stops_nothing)
{
    start("");
    pass_time(2000);
    signal_head(SIGQUIT);
    assert_client_got("  ranks 0-3   [not running]");
    for (uint32_t host = 0; host < HOSTS; host++)
        answer_census(host, (struct rank_range){0});
    assert_client_got(
        "no rank is waiting after 2 s: ranks 0-1 on h0, 2 on h1, 3 on h2 are running");
    assert_all_got("request");
}

TEST(a_dry_run_ends_when_every_host_has_sent_its_survey)
{
    struct survey survey = {0};
    create("--dry-run", &survey);
    for (uint32_t host = 0; host < HOSTS; host++) {
        assert_host_got(host, "job of 4 | request");
        assert_int_equal(hosts[host].inbox.request.kind, REQUEST_SURVEY);
        assert_int_equal(survey.count, 0);
        struct host_survey own = {.node = host, .size = {{[LEVEL_CORE] = 10 + host}}};
        request_reply(hosts[host].tree, hosts[host].inbox.request, &(struct survey){&own, 1});
        settle();
    }
    assert_all_got("SIGTERM stopping");
    for (uint32_t rank = 0; rank < RANKS; rank++)
        EXIT(rank, .end = END_UNSTARTED);
    assert_client_got("finished");
    assert_int_equal(final_status(), 0);
    assert_int_equal(survey.count, HOSTS);
    for (uint32_t host = 0; host < HOSTS; host++) {
        assert_int_equal(survey.hosts[host].node, host);
        assert_int_equal(survey.hosts[host].size.objects[LEVEL_CORE], 10 + host);
    }
    record_clear(survey_visit, &survey);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(a_clean_launch_finishes_when_its_last_daemon_has_left),
        CASE(the_launch_does_not_finish_before_its_output_is_handed_over),
        CASE(a_non_zero_exit_brings_sigterm_and_then_sigkill),
        CASE(ranks_that_fail_together_need_no_signal),
        CASE(a_killed_rank_stops_the_others_at_once),
        CASE(a_death_by_sigterm_may_be_a_schedulers_doing),
        CASE(the_users_signal_is_passed_on_and_sigkill_follows_the_grace),
        CASE(a_second_ctrl_c_kills_at_once),
        CASE(a_rank_that_outlives_sigkill_is_given_up_on),
        CASE(other_signals_are_only_passed_on),
        CASE(the_time_limit_ends_the_launch),
        CASE(a_lost_host_ends_the_launch_without_its_ranks),
        CASE(a_fault_that_many_hosts_find_is_told_once),
        CASE(a_stall_brings_one_census_that_names_the_missing_ranks),
        CASE(sigquit_brings_a_census_and_stops_nothing),
        CASE(a_dry_run_ends_when_every_host_has_sent_its_survey),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
