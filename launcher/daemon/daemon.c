#include "launcher/daemon/daemon.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "launcher/daemon/descendants.h"
#include "launcher/daemon/job_table.h"
#include "launcher/daemon/jobdir.h"
#include "launcher/daemon/keeper.h"
#include "launcher/daemon/scripts.h"
#include "launcher/daemon/signal_dedup.h"
#include "launcher/files/bundle.h"
#include "launcher/overlay/callback/client.h"
#include "launcher/sched/scheduler.h"
#include "util/fd.h"
#include "wireup/pmi/shm_files.h"

enum phase {
    PHASE_RUNNING,
    PHASE_FINISHING, /* every rank has exited; waiting for the children, and for lingering output */
    PHASE_DRAINING,  /* nothing is left alive; the pipes may still hold output */
    PHASE_EPILOGUE,
    PHASE_LEAVING,
};

struct daemon {
    const struct daemon_config *config;
    pid_t keeper;
    const char *directory;
    struct event_base *loop;
    int signals;
    struct watch *signalled;
    struct watch *step;
    struct tree *tree;
    struct job_table *jobs;     /* NULL until the first message about a job */
    void *extension;            /* its state, only in a pool's own daemon */
    struct signal_dedup *dedup; /* only in a batch job */
    enum phase phase;
    struct finish finish; /* the latest order */
    bool orphaned;        /* it is to quit, once the epilogue has ended */
    struct timespec started;
};

static void end_try(struct daemon *daemon)
{
    if (daemon->orphaned) {
        event_base_loopbreak(daemon->loop);
    } else if (daemon->finish.stay) {
        daemon->phase = PHASE_RUNNING;
        shm_files_remove_abandoned(daemon->started);
        tree_send(daemon->tree, TO_HEAD, MESSAGE(EVERY_JOB, try_over));
    } else {
        daemon->phase = PHASE_LEAVING;
        tree_leave(daemon->tree);
    }
}

static void on_step(void *owner)
{
    struct daemon *daemon = owner;
    if (daemon->phase == PHASE_FINISHING && tree_is_childless(daemon->tree) &&
        job_table_has_reached(daemon->jobs, LOCAL_SWEEP) &&
        job_table_await_filters(daemon->jobs, daemon->finish.spare_leftovers)) {
        daemon->phase = PHASE_DRAINING;
        const unsigned killed = daemon->finish.spare_leftovers ? 0 : kill_descendants();
        if (killed)
            tree_send(daemon->tree, TO_HEAD, MESSAGE(EVERY_JOB, leftovers_killed, killed));
        job_table_note_swept(daemon->jobs);
    }
    if (daemon->phase == PHASE_DRAINING && job_table_has_reached(daemon->jobs, LOCAL_OVER) &&
        tree_has_room(daemon->tree))
        daemon->phase = PHASE_EPILOGUE;
    if (daemon->phase == PHASE_EPILOGUE &&
        job_table_run_epilogue(daemon->jobs, daemon->finish.status, daemon->finish.spare_leftovers))
        end_try(daemon);
}

static void on_job_progress(void *owner)
{
    const struct daemon *daemon = owner;
    if (daemon->phase != PHASE_RUNNING)
        watch_trigger(daemon->step);
}

static void on_tree_progress(void *owner)
{
    struct daemon *daemon = owner;
    if (daemon->jobs)
        job_table_resume_output(daemon->jobs);
    on_job_progress(daemon);
}

static void quit(void *owner, const char *why)
{
    struct daemon *daemon = owner;
    if (why)
        caller_print_error(daemon->config->caller, why);
    job_table_note_ending(daemon->jobs);
    if (daemon->phase == PHASE_EPILOGUE) {
        kill(daemon->keeper, KEEPER_WAIT_SIGNAL);
        daemon->orphaned = true;
    } else if (why || daemon->phase == PHASE_LEAVING || !job_table_outlive_link(daemon->jobs))
        event_base_loopbreak(daemon->loop);
}

static void on_spare_routes_in_use(void *owner)
{
    kill(((struct daemon *)owner)->keeper, KEEPER_ROUTE_SIGNAL);
}

static void on_held_signal(void *owner, int number)
{
    job_table_deliver(((struct daemon *)owner)->jobs,
                      MESSAGE(EVERY_JOB, signal_order, .number = number));
}

/* What a signal for the whole launch means for the daemon itself. */
static void note_launch_signal(struct daemon *daemon, struct signal_order *order)
{
    if (order->stopping)
        tree_cancel(daemon->tree, false);
    if (order->number == SIGSTOP || order->number == SIGCONT)
        tree_suspend(daemon->tree, order->number == SIGSTOP);
    if (daemon->dedup && signal_dedup_absorb(daemon->dedup, order->number, order->may_be_copy))
        order->number = 0;
}

static void on_message(void *owner, struct message *message)
{
    struct daemon *daemon = owner;
    const struct daemon_extension *extension = daemon->config->extension;
    if (daemon->finish.retired)
        return;
    if (extension && !daemon->extension && message_traffic(message->type) == TRAFFIC_POOL)
        daemon->extension = extension->create(daemon->tree);
    if (extension && daemon->extension) {
        extension->deliver(daemon->extension, message);
        if (message->type != MESSAGE_finish)
            return;
    }
    if (!daemon->jobs)
        daemon->jobs = job_table_create(daemon->tree, daemon->directory, on_job_progress, daemon);
    if (message->type == MESSAGE_signal_order) {
        /* A rank that is dead already did not die of this signal. */
        reaper_collect(tree_context(daemon->tree)->reaper);
        if (message->job == EVERY_JOB)
            note_launch_signal(daemon, &message->signal_order);
    } else if (message->type == MESSAGE_finish) {
        daemon->phase = daemon->phase == PHASE_RUNNING ? PHASE_FINISHING : daemon->phase;
        daemon->finish = message->finish;
        tree_cancel(daemon->tree, false);
        watch_trigger(daemon->step);
    }
    if (!job_table_deliver(daemon->jobs, message))
        quit(daemon, "it was sent a job out of order");
}

static void on_signal(void *owner)
{
    struct daemon *daemon = owner;
    struct signalfd_siginfo info;
    if (read(daemon->signals, &info, sizeof info) != sizeof info)
        return;
    const int number = (int)info.ssi_signo;
    /* A scheduler runs as root, and what it sends us it has sent to the ranks too. */
    const bool broadcast =
        info.ssi_uid == 0 || number == SIGUSR1 || number == SIGUSR2 || number == SIGQUIT;
    if (daemon->dedup && broadcast && number != SIGCHLD && daemon->phase != PHASE_LEAVING)
        job_table_note_scheduler_signal(daemon->jobs, number);
    if (number == SIGCHLD && getppid() != daemon->keeper && daemon->phase != PHASE_EPILOGUE)
        quit(daemon, "its keeper was killed");
    else if (number == SIGCHLD)
        reaper_collect(tree_context(daemon->tree)->reaper);
    else if (daemon->dedup && broadcast)
        signal_dedup_note_direct(daemon->dedup, number);
    else if (daemon->jobs && !tree_context(daemon->tree)->settings->outlives_hosts)
        tree_report(daemon->tree, MESSAGE_fault, EVERY_JOB, "%s: the daemon was sent %s",
                    tree_host_name(daemon->tree, tree_hosts(daemon->tree).first),
                    signal_name(number));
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
    static const struct tree_ops ops = {on_message, on_tree_progress, quit};
    const bool batch = scheduler_of_process();
    const int wanted[] = {SIGCHLD, SIGHUP,  SIGINT, SIGTERM, batch ? SIGUSR1 : 0,
                          SIGUSR2, SIGQUIT, 0};
    int link[2];
    if (take_link(link, error) < 0 || !(daemon->loop = loop_create(error)) ||
        (daemon->signals = signals_open(wanted, error)) < 0)
        return -1;
    daemon->signalled = watch_create(daemon->loop, daemon->signals, EV_READ, on_signal, daemon);
    daemon->step = timer_new(daemon->loop, on_step, daemon);
    daemon->dedup = batch ? signal_dedup_create(daemon->loop, on_held_signal, daemon) : NULL;
    const struct daemon_config *config = daemon->config;
    const struct agent_context context = {.loop = daemon->loop,
                                          .pool_socket = config->pool_socket,
                                          .after_login = config->after_login,
                                          .become_daemon = keeper_become,
                                          .argument = config->extension};
    daemon->tree = tree_create_branch(context, link[0], link[1], config->caller, &ops, daemon);
    tree_watch_spare_routes(daemon->tree, on_spare_routes_in_use);
    watch_start(daemon->signalled);
    if (getppid() == daemon->keeper)
        event_base_dispatch(daemon->loop);
    return 0;
}

int daemon_run(const struct daemon_config *config, pid_t keeper, const char *directory)
{
    process_rename("rollcall-daemon");
    setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    /* For agents whose daemon ends up on this very host. */
    setenv(JOBDIR_VARIABLE, directory, false);
    /* The shell that has unpacked it removes it too, unless that is killed. */
    if (config->after_login && bundle_own_directory())
        jobdir_adopt(directory, bundle_own_directory());

    struct daemon daemon = {
        .keeper = keeper, .directory = directory, .config = config, .started = shm_files_now()};
    struct error error;
    if (serve(&daemon, &error) < 0)
        caller_print_error(config->caller, error.text);
    struct scripts *scripts = job_table_take_scripts(daemon.jobs);
    if (scripts_owe_epilogue(scripts))
        kill(keeper, KEEPER_WAIT_SIGNAL);
    scripts_leave_tree(scripts);
    signal_dedup_destroy(daemon.dedup);
    job_table_destroy(daemon.jobs);
    if (config->extension && daemon.extension)
        config->extension->destroy(daemon.extension);
    tree_destroy(daemon.tree);
    watch_destroy(daemon.step);
    watch_destroy(daemon.signalled);
    if (daemon.loop)
        event_base_free(daemon.loop);
    if (daemon.phase != PHASE_LEAVING)
        kill_descendants();
    if (scripts_owe_epilogue(scripts)) {
        scripts_run_epilogue_alone(scripts);
        kill_descendants();
    }
    scripts_destroy(scripts);
    shm_files_remove_abandoned(daemon.started);
    jobdir_remove(directory);
    return daemon.phase == PHASE_LEAVING ? 0 : STATUS_OUR_ERROR;
}
