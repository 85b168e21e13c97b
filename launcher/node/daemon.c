#include "launcher/node/daemon.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/agents/agent.h"
#include "launcher/agents/surroundings.h"
#include "launcher/node/echo.h"
#include "launcher/node/jobdir.h"
#include "launcher/node/sweep.h"
#include "launcher/node/tenants.h"
#include "launcher/pool/outpost.h"
#include "util/fd.h"
#include "util/process.h"

enum phase {
    PHASE_RUNNING,
    PHASE_FINISHING, /* every rank has exited; waiting for the children, and for last words */
    PHASE_DRAINING,  /* nothing is left alive; the pipes may still hold output */
    PHASE_LEAVING,
};

struct daemon {
    pid_t keeper;
    const char *directory;
    const struct caller *caller;
    struct event_base *loop;
    int signals;
    struct watch *signalled;
    struct watch *step;
    struct tree *tree;
    struct tenants *tenants;
    struct outpost *outpost; /* only in a pool's own daemon */
    struct echo *echo;       /* only in a batch job */
    enum phase phase;
    bool spare_leftovers;
};

static void sweep(struct daemon *daemon)
{
    const unsigned killed = daemon->spare_leftovers ? 0 : sweep_descendants();
    if (!killed)
        return;
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, tree_hosts(daemon->tree).first);
    pack_u32(body, killed);
    tree_send(daemon->tree, FRAME_LEFTOVERS, EVERY_JOB, TO_HEAD, body);
}

static void on_step(void *owner)
{
    struct daemon *daemon = owner;
    if (daemon->phase == PHASE_FINISHING && tree_is_childless(daemon->tree) &&
        !tenants_are_lingering(daemon->tenants)) {
        daemon->phase = PHASE_DRAINING;
        sweep(daemon);
        tenants_drain(daemon->tenants);
    }
    if (daemon->phase == PHASE_DRAINING && tenants_are_drained(daemon->tenants) &&
        tree_has_room(daemon->tree)) {
        daemon->phase = PHASE_LEAVING;
        tree_leave(daemon->tree);
    }
}

static void on_output_progress(void *owner)
{
    const struct daemon *daemon = owner;
    if (daemon->phase != PHASE_RUNNING)
        watch_trigger(daemon->step);
}

static void on_tree_progress(void *owner)
{
    struct daemon *daemon = owner;
    if (daemon->tenants)
        tenants_resume_output(daemon->tenants);
    on_output_progress(daemon);
}

static void on_parted(void *owner)
{
    const struct daemon *daemon = owner;
    event_base_loopbreak(daemon->loop);
}

void daemon_complain(const struct caller *caller, const char *text)
{
    if (caller)
        dprintf(STDERR_FILENO, DAEMON_SIGNATURE "%s: %s\n", caller->host, text);
    else
        dprintf(STDERR_FILENO, "%s\n", text);
}

static void quit(struct daemon *daemon, const char *why)
{
    daemon_complain(daemon->caller, why);
    on_parted(daemon);
}

static void reap(struct daemon *daemon)
{
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
        if (!daemon->tenants || !tenants_reaped(daemon->tenants, pid, status, &usage))
            tree_reaped(daemon->tree, pid, status);
    }
}

static void on_held_signal(void *owner, int number)
{
    tenants_signal(((struct daemon *)owner)->tenants, EVERY_JOB,
                   &(struct signal_order){.number = number});
}

static void on_signal_frame(struct daemon *daemon, uint32_t job, struct reader *in)
{
    struct signal_order order;
    signal_order_unpack(&order, in);
    const int number = order.number;
    const bool for_all = job == EVERY_JOB;
    if (for_all && daemon->echo && echo_absorb(daemon->echo, number, order.passed_on))
        order.number = 0;
    /* A rank that is already dead did not die of this. */
    reap(daemon);
    tenants_signal(daemon->tenants, job, &order);
    if (for_all && order.stopping)
        tree_cancel(daemon->tree, false);
    if (for_all && (number == SIGSTOP || number == SIGCONT))
        tree_suspend(daemon->tree, number == SIGSTOP);
    rankset_clear(&order.ranks);
}

static void on_frame(void *owner, const struct frame *frame)
{
    struct daemon *daemon = owner;
    struct reader in = {.rest = frame->body};
    if (frame_is_pools(frame)) {
        if (!daemon->outpost)
            daemon->outpost = outpost_create(daemon->loop, daemon->tree);
        outpost_deliver(daemon->outpost, frame);
        return;
    }
    if (!daemon->tenants)
        daemon->tenants = tenants_create(daemon->loop, daemon->tree, daemon->directory,
                                         on_output_progress, daemon);
    if (frame->type == FRAME_SIGNAL) {
        on_signal_frame(daemon, frame->job, &in);
    } else if (frame->type == FRAME_FINISH) {
        daemon->phase = PHASE_FINISHING;
        daemon->spare_leftovers = unpack_u32(&in);
        tenants_finish(daemon->tenants, unpack_u32(&in));
        tree_cancel(daemon->tree, false);
        watch_trigger(daemon->step);
    } else if (!tenants_deliver(daemon->tenants, frame)) {
        quit(daemon, "it could not read the job");
    }
}

static void on_signal(void *owner)
{
    struct daemon *daemon = owner;
    struct signalfd_siginfo info;
    if (read(daemon->signals, &info, sizeof info) != sizeof info)
        return;
    const int number = (int)info.ssi_signo;
    /* A scheduler runs as root, and what it sends us it has sent to the ranks too. */
    const bool broadcast = info.ssi_uid == 0 || number == SIGUSR1 || number == SIGUSR2;
    if (number == SIGCHLD && getppid() != daemon->keeper)
        quit(daemon, "its keeper was killed");
    else if (number == SIGCHLD)
        reap(daemon);
    else if (daemon->echo && broadcast)
        echo_hear(daemon->echo, number);
    else if (daemon->tenants)
        tree_say(daemon->tree, FRAME_FAULT, "%s: the daemon was sent %s",
                 tree_host_name(daemon->tree, tree_hosts(daemon->tree).first), signal_name(number));
    else
        quit(daemon, "it was told to end");
}

/* Moves the link off stdin and stdout, where a library's printf would garble it. */
static int take_link(int link[2], struct error *error)
{
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++) {
        if ((link[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
            return FAIL_ERRNO(error, "cannot take up the link");
        fd_set_nonblocking(link[fd]);
    }
    close(STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return open("/dev/null", O_RDWR) < 0 ? FAIL_ERRNO(error, "/dev/null") : 0;
}

static int serve(struct daemon *daemon, struct error *error)
{
    static const struct tree_ops ops = {on_frame, on_tree_progress, on_parted};
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    sigset_t wanted;
    sigemptyset(&wanted);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&wanted, numbers[i]);
    const bool batch = surroundings_are_batch();
    if (batch) {
        sigaddset(&wanted, SIGUSR1);
        sigaddset(&wanted, SIGUSR2);
    }
    int link[2];
    if (take_link(link, error) < 0 || !(daemon->loop = loop_create(error)) ||
        (daemon->signals = signals_open(&wanted, error)) < 0)
        return -1;
    daemon->signalled = watch_create(daemon->loop, daemon->signals, EV_READ, on_signal, daemon);
    daemon->step = timer_new(daemon->loop, on_step, daemon);
    daemon->echo = batch ? echo_create(daemon->loop, on_held_signal, daemon) : NULL;
    daemon->tree = tree_create_branch(daemon->loop, link[0], link[1], daemon->caller, &ops, daemon);
    watch_start(daemon->signalled);
    if (getppid() == daemon->keeper)
        event_base_dispatch(daemon->loop);
    return 0;
}

int daemon_run(pid_t keeper, const char *directory, const struct caller *caller)
{
    process_rename("rollcall-daemon");
    setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    /* For agents whose daemon ends up on this very host. */
    setenv(JOBDIR_VARIABLE, directory, false);

    struct daemon daemon = {.keeper = keeper, .directory = directory, .caller = caller};
    struct error error;
    if (serve(&daemon, &error) < 0)
        daemon_complain(caller, error.text);
    echo_destroy(daemon.echo);
    tenants_destroy(daemon.tenants);
    outpost_destroy(daemon.outpost);
    tree_destroy(daemon.tree);
    watch_destroy(daemon.step);
    watch_destroy(daemon.signalled);
    if (daemon.loop)
        event_base_free(daemon.loop);
    if (daemon.phase != PHASE_LEAVING)
        sweep_descendants();
    jobdir_remove(directory);
    return daemon.phase == PHASE_LEAVING ? 0 : STATUS_OUR_ERROR;
}
