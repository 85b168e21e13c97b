#include "launcher/node/keeper.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/node/daemon.h"
#include "launcher/node/jobdir.h"
#include "launcher/node/sweep.h"
#include "util/fd.h"
#include "util/loop.h"
#include "util/process.h"

/* A daemon that outlives its link by this long is stopped or stuck. */
enum {
    PATIENCE_MS = 1000
};

static _Noreturn void give_up(const struct error *error, const char *directory)
{
    dprintf(STDERR_FILENO, "%s\n", error->text);
    if (directory)
        jobdir_remove(directory);
    _exit(STATUS_OUR_ERROR);
}

static int await(pid_t daemon)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    struct error ignored;
    struct pollfd watched[] = {
        {.fd = signals_open(&wanted, &ignored), .events = POLLIN},
        {.fd = STDIN_FILENO, .events = POLLRDHUP},
    };
    int status = 0;
    while (waitpid(daemon, &status, watched[0].fd < 0 ? 0 : WNOHANG) == 0) {
        if (poll(watched, COUNT_OF(watched), watched[1].fd < 0 ? PATIENCE_MS : -1) == 0)
            kill(daemon, SIGKILL);
        if (watched[0].revents)
            signals_next(watched[0].fd);
        if (watched[1].revents)
            watched[1].fd = -1;
    }
    return status;
}

void keeper_run(void)
{
    struct error error;
    signals_block();
    process_rename("rollcall-keeper");
    fd_close_range(STDERR_FILENO + 1, UINT_MAX);
    /* Out of the launcher's process group, which a terminal or a user may kill whole. */
    setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    char *directory = jobdir_create(&error);
    if (!directory)
        give_up(&error, NULL);

    const pid_t keeper = getpid();
    const pid_t daemon = fork();
    if (daemon == 0)
        exit(daemon_run(keeper, directory));
    if (daemon < 0) {
        error_set_errno(&error, "cannot create a process");
        give_up(&error, directory);
    }
    const int status = await(daemon);
    /* A daemon that exits with 0 has cleaned up, and what it left it was told to spare. */
    if (status != 0) {
        if (WIFSIGNALED(status))
            dprintf(STDERR_FILENO, "it %s\n", process_describe_end(status));
        sweep_descendants();
        jobdir_remove(directory);
    }
    _exit(status == 0 ? 0 : STATUS_OUR_ERROR);
}

void keeper_main(char *const *arguments)
{
    if (*arguments)
        give_up(&(struct error){"--daemon takes no arguments"}, NULL);
    keeper_run();
}
