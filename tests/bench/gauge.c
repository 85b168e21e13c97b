/* gauge COMMAND...: runs it, and adds to its stderr a line of what that one process used, without
 * its children: milliseconds of CPU time and of wall time, peak KiB, and the most descriptors. */
#include <dirent.h>
#include <err.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double read_ms(clockid_t clock)
{
    struct timespec time;
    if (clock_gettime(clock, &time) < 0)
        err(1, "clock");
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static long count_descriptors(pid_t pid)
{
    char path[64];
    long count = 0;
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *entries = opendir(path);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        count += entry->d_name[0] != '.';
    if (entries)
        closedir(entries);
    return count;
}

static long read_peak(pid_t pid)
{
    char text[128];
    long peak = 0;
    snprintf(text, sizeof text, "/proc/%d/status", pid);
    FILE *status = fopen(text, "r");
    while (status && fgets(text, sizeof text, status)) {
        if (strncmp(text, "VmHWM:", strlen("VmHWM:")) == 0)
            peak = atol(text + strlen("VmHWM:"));
    }
    if (status)
        fclose(status);
    return peak;
}

int main(int argc, char **argv)
{
    pid_t pid;
    clockid_t cpu;
    const double start = read_ms(CLOCK_MONOTONIC);
    if (argc < 2 || posix_spawnp(&pid, argv[1], NULL, NULL, argv + 1, environ) != 0 ||
        clock_getcpuclockid(pid, &cpu) != 0)
        errx(2, "usage: gauge COMMAND...");
    struct pollfd process = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    long peak = 0;
    long descriptors = 0;
    while (poll(&process, 1, 1) == 0) {
        const long now_peak = read_peak(pid);
        const long now_open = count_descriptors(pid);
        peak = MAX(peak, now_peak);
        descriptors = MAX(descriptors, now_open);
    }
    /* Its clock can be read until it is reaped. */
    fprintf(stderr, "%.1f %.1f %ld %ld\n", read_ms(cpu), read_ms(CLOCK_MONOTONIC) - start, peak,
            descriptors);
    int status;
    waitpid(pid, &status, 0);
    return status != 0;
}
