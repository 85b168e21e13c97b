/* The files of `rollcall batch`: its tasks and its log. */
#include "tests/unit/unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "launcher/pool/tasks.h"

#define HEADER "rollcall task log, version 1\n"

/* "number:ranks:arguments" for each task, with a star on those that are done, or the error. */
static void check(const char *file, const char *log_text, const char *expected)
{
    const int fd = memfd_create("tasks", 0);
    dprintf(fd, "%s", file);
    char *path = xasprintf("/proc/self/fd/%d", fd);
    struct error error;
    struct tasks tasks = {0};
    struct tasklog log = {0};
    struct words found = {0};
    assert_int_equal(tasklog_parse(&log, span_from(log_text), &error), 0);
    if (tasks_read(&tasks, path, &(struct env){0}, &error) < 0)
        words_add(&found, error.text + strlen(path));
    else
        tasks_recall(&tasks, &log);
    for (size_t i = 0, count = found.count ? 0 : tasks.count; i < count; i++) {
        const struct task *task = &tasks.all[i];
        words_take(&found, xasprintf("%s%u:%u:%s", task->done ? "*" : "", task->result.number,
                                     task->ranks, task->result.arguments));
    }
    assert_made(words_join(&found, ", "), expected);
    words_clear(&found);
    tasklog_clear(&log);
    tasks_clear(&tasks);
    free(path);
    close(fd);
}

TEST(lines_are_read_as_people_write_them)
{
    check("\xef\xbb\xbf# sweep\r\n\r\n  -n 2\t./a \"x y\" '$z' # first\r\nmpiexec -n 1 a#b : -n 3 "
          "c\r./d",
          "", "3:2:-n 2 ./a 'x y' '$z', 4:4:-n 1 'a#b' ':' -n 3 c, 5:0:./d");
}

TEST(a_bad_line_is_named)
{
    check("a\n-n 1 b >out\n", "", ":2: no shell reads this line; quote the >, or use sh -c '...'");
    check("a $HOME\n", "", ":1: no shell reads this line; quote the $, or use sh -c '...'");
    check("a \\\n b\n", "", ":1: a task cannot go on in the next line");
    check("a 'b\n", "", ":1: a quote is left open");
    check("a\n\n--lable a\n", "", ":3: unknown option --lable; did you mean --label?");
    check("mpirun\n", "", ":1: no program to run; `mpiexec.rollcall --help` shows the usage");
    check("# nothing\n", "", ": the file has no task");
}

TEST(the_last_result_of_a_task_counts)
{
    check("a\nb\nc\n", HEADER "1\t3\t0\t0\ta\n2\t0\t0\t0\tb\n1\t0\t0\t0\ta\n3\t1\t0\t0\tc\n",
          "*1:0:a, *2:0:b, 3:0:c");
}

TEST(equal_lines_are_separate_tasks)
{
    check("a\na\na\n", HEADER "2\t0\t0\t1\ta\n", "1:0:a, *2:0:a, 3:0:a");
}

TEST(moved_lines_keep_their_results_and_outputs)
{
    check("new\nb\na\nlast\n", HEADER "1\t0\t0\t0\ta\n2\t9\t0\t0\tb\n",
          "5:0:new, 2:0:b, *1:0:a, 4:0:last");
}

TEST(a_log_may_be_cut_anywhere)
{
    static const char text[] = HEADER "1\t0\t5\t0\t-n 1 'a\tb'\n2\t0\t6\t0\tc\n";
    const size_t ends[] = {strlen(HEADER), (size_t)(strstr(text, "2\t0") - text), strlen(text)};
    for (size_t size = 0; size <= strlen(text); size++) {
        struct tasklog log = {0};
        const size_t lines = (size >= ends[0]) + (size >= ends[1]) + (size >= ends[2]);
        assert_int_equal(tasklog_parse(&log, (struct span){text, size}, &(struct error){{0}}), 0);
        assert_int_equal(log.count, lines ? lines - 1 : 0);
        assert_int_equal(log.whole, lines ? ends[lines - 1] : 0);
        assert_int_equal(log.damaged, 0);
        if (log.count)
            assert_string_equal(log.results[0].arguments, "-n 1 'a\tb'");
        tasklog_clear(&log);
    }
}

TEST(damaged_lines_are_skipped_and_other_files_refused)
{
    static const char text[] = HEADER "1\t0\t0\t0\ta\0\0\n1\tx\t0\t0\ta\n\n7\t0\t0\t0\tb\n";
    struct tasklog log = {0};
    struct error error;
    assert_int_equal(tasklog_parse(&log, (struct span){text, sizeof text - 1}, &error), 0);
    assert_int_equal(log.damaged, 3);
    assert_int_equal(log.count, 1);
    assert_int_equal(log.results[0].number, 7);
    tasklog_clear(&log);
    assert_int_equal(tasklog_parse(&log, span_from("rollcall task log, version 12\n"), &error), -1);
    assert_contains(error.text, "another version");
    assert_int_equal(tasklog_parse(&log, span_from("notes\n"), &error), -1);
    assert_contains(error.text, "not a log");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_read_as_people_write_them),
        cmocka_unit_test(a_bad_line_is_named),
        cmocka_unit_test(the_last_result_of_a_task_counts),
        cmocka_unit_test(equal_lines_are_separate_tasks),
        cmocka_unit_test(moved_lines_keep_their_results_and_outputs),
        cmocka_unit_test(a_log_may_be_cut_anywhere),
        cmocka_unit_test(damaged_lines_are_skipped_and_other_files_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
