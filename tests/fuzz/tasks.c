/* The two files of `rollcall batch`. */
#include "tests/fuzz/fuzz.h"

#include "launcher/pool/tasks.h"

static bool is_logged(const struct tasklog *log, uint32_t number)
{
    for (size_t i = 0; i < log->count; i++) {
        if (log->results[i].number == number)
            return true;
    }
    return false;
}

/* A number names an output file, so a new one must be no other task's. */
static void check_numbers(const struct tasks *tasks, const struct tasklog *log)
{
    for (size_t i = 0; i < tasks->count; i++) {
        const uint32_t number = tasks->all[i].result.number;
        REQUIRE(number > 0);
        for (size_t j = 0; j < i; j++)
            REQUIRE(tasks->all[j].result.number != number || is_logged(log, number));
    }
}

static bool resume(struct span file, struct span logged)
{
    struct error error;
    struct tasks tasks = {0};
    struct tasklog log = {0};
    world_set_file(file);
    const bool read = tasks_read(&tasks, "tasks", &(struct env){0}, &error) == 0 &&
                      tasklog_parse(&log, logged, &error) == 0;
    if (read) {
        REQUIRE(log.whole == 0 || (log.whole <= logged.size && logged.data[log.whole - 1] == '\n'));
        tasks_recall(&tasks, &log);
        check_numbers(&tasks, &log);
    }
    const bool accepted = read && !log.damaged;
    tasklog_clear(&log);
    tasks_clear(&tasks);
    return accepted;
}

bool fuzz_task_file(struct span input)
{
    return resume(input, (struct span){"", 0});
}

bool fuzz_task_log(struct span input)
{
    static const char file[] = "-n 2 a\nb\nb\nc\n";
    return resume((struct span){file, strlen(file)}, input);
}
