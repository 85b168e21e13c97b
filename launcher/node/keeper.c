#include "launcher/node/keeper.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/agents/agent.h"
#include "launcher/agents/pool.h"
#include "launcher/node/daemon.h"
#include "launcher/node/jobdir.h"
#include "launcher/node/remains.h"
#include "launcher/node/sweep.h"
#include "launcher/tree/join.h"
#include "util/fd.h"
#include "util/loop.h"
#include "util/process.h"

/* A daemon that outlives its link by this long is stopped or stuck. */
enum {
    PATIENCE_MS = 1000
};

static _Noreturn void give_up(const struct caller *caller, const struct error *error)
{
    daemon_complain(caller, error->text);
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

/* The directory is made only now, when either process can die and the other will remove it. */
static _Noreturn void become_daemon(pid_t keeper, const struct jobdir_name *name,
                                    const struct caller *caller)
{
    struct error error;
    char *directory = jobdir_create(name, &error);
    if (!directory)
        give_up(caller, &error);
    if (caller)
        remains_mark(&caller->secret, directory);
    const int status = daemon_run(keeper, directory, caller);
    free(directory);
    exit(status);
}

static _Noreturn void keep(const struct caller *caller, int hatch)
{
    struct error error;
    signals_block();
    process_rename("rollcall-keeper");
    if (hatch >= 0)
        pool_agent_attach(dup2(hatch, STDERR_FILENO + 1));
    fd_close_range(STDERR_FILENO + 1 + (hatch >= 0), UINT_MAX);
    /* Out of the launcher's process group, which a terminal or a user may kill whole. PBS kills a
     * whole session, and accounts by it, so there we leave that, once the daemon is in it. */
    const bool leaves_session = getenv("PBS_JOBID");
    if (!leaves_session)
        setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct jobdir_name name;
    if (jobdir_choose_name(&name, &error) < 0)
        give_up(caller, &error);

    const pid_t keeper = getpid();
    const pid_t daemon = fork();
    if (daemon == 0)
        become_daemon(keeper, &name, caller);
    if (daemon < 0) {
        error_set_errno(&error, "cannot create a process");
        give_up(caller, &error);
    }
    if (leaves_session)
        setsid();
    const int status = await(daemon);
    /* A daemon that exits with 0 has cleaned up, and what it left it was told to spare. */
    if (status != 0) {
        if (WIFSIGNALED(status))
            daemon_complain(caller, xasprintf("it %s", process_describe_end(status)));
        sweep_descendants();
        const char *directory = jobdir_find(&name);
        if (directory)
            jobdir_remove(directory);
    }
    _exit(status == 0 ? 0 : STATUS_OUR_ERROR);
}

void keeper_run(int hatch)
{
    keep(NULL, hatch);
}

/* A PBS task leads its session, so it cannot leave it, and the session is killed when it exits. It
 * stays behind as the keeper's parent, and returns only in the keeper. */
static void stay_behind(const struct caller *caller, int link)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t keeper = fork();
    if (keeper == 0)
        return;
    if (keeper < 0) {
        struct error error;
        error_set_errno(&error, "cannot create a process");
        give_up(caller, &error);
    }
    process_rename("rollcall-task");
    close(link);
    int status;
    waitpid(keeper, &status, 0);
    /* If the keeper was killed, the daemon is now ours, and is cleaning up. */
    while (WIFSIGNALED(status) && wait(NULL) > 0)
        continue;
    _exit(status == 0 ? 0 : STATUS_OUR_ERROR);
}

void keeper_main(char *const *arguments)
{
    if (!*arguments)
        keep(NULL, -1);
    signals_block();
    struct caller caller;
    join_prepare(&caller, arguments);
    if (strcmp(arguments[0], SWEEP_CONTACT) == 0) {
        remains_remove(&caller.secret);
        _exit(0);
    }
    const int link = join_tree(&caller, arguments[0]);
    if (getenv("PBS_JOBID") && getsid(0) == getpid())
        stay_behind(&caller, link);
    dup2(link, STDIN_FILENO);
    dup2(link, STDOUT_FILENO);
    keep(&caller, -1);
}
