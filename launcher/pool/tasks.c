#include "launcher/pool/tasks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "launcher/request/request.h"
#include "util/rankset.h"
#include "util/textfile.h"

enum {
    MOST_MIB = 64
};

struct reading {
    struct tasks *tasks;
    const struct env *env;
    uint32_t line;
};

/* Cuts off a comment. What only a shell would understand must not pass for an argument. */
static int check_syntax(char *line, struct error *error)
{
    char quote = '\0';
    for (char *at = line; *at; at++) {
        if (*at == '\\' && quote != '\'') {
            if (!*++at)
                return FAIL(error, "a task cannot go on in the next line");
        } else if (*at == quote || (!quote && strchr("'\"", *at))) {
            quote = quote ? '\0' : *at;
        } else if (!quote && *at == '#' && (at == line || strchr(" \t", at[-1]))) {
            *at = '\0';
            break;
        } else if (!quote && strchr("<>|&;$`", *at)) {
            return FAIL(error, "no shell reads this line; quote the %c, or use sh -c '...'", *at);
        }
    }
    return quote ? FAIL(error, "a quote is left open") : 0;
}

static int add_task(struct reading *reading, struct words arguments, struct error *error)
{
    /* Lines that come from a script often keep the command's name. */
    if (starts_with(arguments.items[0], "mpiexec") || starts_with(arguments.items[0], "mpirun"))
        arguments = (struct words){arguments.items + 1, arguments.count - 1};
    struct request request;
    const int result = request_parse(&request, arguments.items, reading->env, error);
    struct task task = {.line = reading->line, .result.arguments = words_join_quoted(&arguments)};
    for (size_t i = 0; i < request.program_count && (i == 0 || task.ranks); i++) {
        const uint32_t count = request.programs[i].count;
        task.ranks = count ? (uint32_t)MIN((uint64_t)task.ranks + count, INT32_MAX) : 0;
    }
    APPEND(reading->tasks->all, reading->tasks->count, task);
    request_clear(&request);
    return result;
}

static int take_line(void *owner, char *line, struct error *error)
{
    struct reading *reading = owner;
    reading->line++;
    if (check_syntax(line, error) < 0)
        return -1;
    struct words words = {0};
    words_split_quoted(&words, line);
    const int result = words.count ? add_task(reading, words, error) : 0;
    words_clear(&words);
    return result;
}

int tasks_read(struct tasks *tasks, const char *path, const struct env *env, struct error *error)
{
    if (textfile_read(path, MOST_MIB, take_line, &(struct reading){tasks, env, 0}, error) < 0)
        return -1;
    return tasks->count ? 0 : FAIL(error, "%s: the file has no task", path);
}

void tasks_clear(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++)
        free(tasks->all[i].result.arguments);
    free(tasks->all);
    *tasks = (struct tasks){0};
}

static int compare_tasks(const void *one, const void *other)
{
    const struct task_result *left = &(*(struct task *const *)one)->result;
    const struct task_result *right = &(*(struct task *const *)other)->result;
    const int order = strcmp(left->arguments, right->arguments);
    return order ? order : (left->copy > right->copy) - (left->copy < right->copy);
}

/* Also tells lines that are the same apart. The caller frees the list. */
static struct task **sort(struct tasks *tasks)
{
    struct task **sorted = xcalloc(tasks->count, sizeof *sorted);
    for (size_t i = 0; i < tasks->count; i++) {
        sorted[i] = &tasks->all[i];
        sorted[i]->result.copy = sorted[i]->line;
    }
    qsort(sorted, tasks->count, sizeof *sorted, compare_tasks);
    for (size_t i = 0; i < tasks->count; i++) {
        const struct task_result *before = i ? &sorted[i - 1]->result : NULL;
        const bool same = before && strcmp(before->arguments, sorted[i]->result.arguments) == 0;
        sorted[i]->result.copy = same ? before->copy + 1 : 0;
    }
    return sorted;
}

void tasks_recall(struct tasks *tasks, const struct tasklog *log)
{
    struct task **sorted = sort(tasks);
    struct rankset used = {0};
    uint32_t highest = tasks->all[tasks->count - 1].line;
    for (size_t i = 0; i < log->count; i++) {
        const struct task_result *result = &log->results[i];
        const struct task *wanted = &(struct task){.result = *result};
        struct task **found = bsearch(&wanted, sorted, tasks->count, sizeof *sorted, compare_tasks);
        if (found) {
            (*found)->result.number = result->number;
            (*found)->done = result->status == 0;
        }
        rankset_add(&used, result->number);
        highest = MAX(highest, result->number);
    }
    /* A task's number is its line's, unless another task's output already has that name. */
    for (struct task *task = tasks->all; task < tasks->all + tasks->count; task++) {
        if (!task->result.number)
            task->result.number = rankset_has(&used, task->line) ? ++highest : task->line;
    }
    rankset_clear(&used);
    free(sorted);
}
