/* race ROUNDS BYTES NAME COMMAND... [--next NAME COMMAND...]...
 *
 * Runs the commands in turns, and prints each one's name and median time in milliseconds. A run
 * counts if it exits with 0 within the time limit, having written at least BYTES to stdout. A
 * command with a run that does not count is dropped, and gets "failed" for a time. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    LIMIT_MS = 20 * 1000,
    MOST_RUNNERS = 16,
    MOST_ROUNDS = 1000
};

struct runner {
    const char *name;
    char **argv;
    double times[MOST_ROUNDS];
    bool failed;
};

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static bool await(int fd, double deadline)
{
    const double left = deadline - now_ms();
    return left > 0 && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left + 1) > 0;
}

static bool run(const struct runner *runner, long long least_bytes, double *time)
{
    static char bytes[1 << 16];
    int output[2];
    pid_t pid;
    posix_spawn_file_actions_t actions;
    if (pipe2(output, O_CLOEXEC) < 0)
        err(1, "pipe");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    const double start = now_ms();
    if (posix_spawnp(&pid, runner->argv[0], &actions, NULL, runner->argv, environ) != 0)
        errx(1, "cannot run %s", runner->argv[0]);
    close(output[1]);
    const int process = (int)syscall(SYS_pidfd_open, pid, 0);

    long long total = 0;
    for (ssize_t got = 1; got > 0 && await(output[0], start + LIMIT_MS); total += got)
        got = read(output[0], bytes, sizeof bytes);
    if (!await(process, start + LIMIT_MS))
        kill(pid, SIGKILL);
    int status;
    waitpid(pid, &status, 0);
    *time = now_ms() - start;
    close(process);
    close(output[0]);
    posix_spawn_file_actions_destroy(&actions);
    return status == 0 && total >= least_bytes;
}

static int compare_times(const void *one, const void *other)
{
    const double difference = *(const double *)one - *(const double *)other;
    return (difference > 0) - (difference < 0);
}

int main(int argc, char **argv)
{
    static struct runner runners[MOST_RUNNERS];
    const int rounds = argc > 4 ? atoi(argv[1]) : 0;
    if (rounds < 1 || rounds > MOST_ROUNDS)
        errx(2, "usage: race ROUNDS BYTES NAME COMMAND... [--next NAME COMMAND...]...");
    int count = 0;
    for (int i = 3; i + 1 < argc && count < MOST_RUNNERS; i++) {
        runners[count].name = argv[i];
        runners[count++].argv = argv + i + 1;
        while (i < argc && strcmp(argv[i], "--next") != 0)
            i++;
        argv[i] = NULL;
    }
    /* Each round takes them in a new order, so that none always follows the same one. */
    int order[MOST_RUNNERS] = {0};
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < count; i++) {
            const int other = (int)(random() % (i + 1));
            order[i] = order[other];
            order[other] = i;
        }
        for (int i = 0; i < count; i++) {
            struct runner *runner = &runners[order[i]];
            runner->failed = runner->failed || !run(runner, atoll(argv[2]), &runner->times[round]);
        }
    }
    for (struct runner *runner = runners; runner < runners + count; runner++) {
        qsort(runner->times, (size_t)rounds, sizeof *runner->times, compare_times);
        if (runner->failed)
            printf("%s failed\n", runner->name);
        else
            printf("%s %.2f\n", runner->name, runner->times[rounds / 2]);
    }
    return 0;
}
