#include "launcher/agents/fleet.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/plan/hostlist.h"
#include "util/channel.h"
#include "util/fd.h"
#include "util/process.h"

enum {
    CLEAN_UP_MS = 5000,
    STOP_MS = 2000,
    QUOTED_LINES = 3,
    LONGEST_LINE = 4096,
};

static const char announcement[] = "rollcall is ";

struct fleet {
    const struct agent *agent;
    const struct fleet_ops *ops;
    void *owner;
    bool verbose;
    pid_t escort; /* 0 once reaped */
    int leash;    /* the escort starts its clock when this closes, and cuts it short on a byte */
    struct channel *talk;
    char *last_lines[QUOTED_LINES];
};

/* Whether the worker ends within the time, which starts when the leash goes. */
static bool outwait(pid_t worker, int signals, int leash, int milliseconds, int *status)
{
    struct pollfd watched[] = {{signals, POLLIN, 0}, {leash, POLLIN, 0}};
    while (waitpid(worker, status, WNOHANG) == 0) {
        if (poll(watched, COUNT_OF(watched), watched[1].fd < 0 ? milliseconds : -1) == 0)
            return false;
        signals_next(signals);
        if (watched[1].revents && read(leash, &(char){0}, 1) == 1)
            return false;
        if (watched[1].revents)
            watched[1].fd = -1;
    }
    return true;
}

/* Returns the worker's wait status, which is 0 if we had to stop it. */
static int oversee(const struct agent *agent, const struct order *order, int signals, int leash,
                   struct error *error)
{
    const pid_t worker = agent->start_all(order, error);
    if (worker < 0)
        return -1;
    int status;
    if (outwait(worker, signals, leash, CLEAN_UP_MS, &status))
        return status;
    kill(worker, agent->stop_signal);
    if (!outwait(worker, signals, -1, STOP_MS, &status)) {
        kill(worker, SIGKILL);
        waitpid(worker, NULL, 0);
    }
    return 0;
}

/* Keeps the pipe's reading end too, or the launcher's death would bring the worker a SIGPIPE. */
static _Noreturn void escort(const struct agent *agent, const struct order *order, int leash,
                             const int talk[2])
{
    process_rename("rollcall-escort");
    setpgid(0, 0);
    dup2(leash, STDIN_FILENO);
    dup2(talk[1], STDOUT_FILENO);
    dup2(talk[1], STDERR_FILENO);
    dup2(talk[0], STDERR_FILENO + 1);
    fd_close_range(STDERR_FILENO + 2, UINT_MAX);

    struct error error;
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    const int signals = signals_open(&wanted, &error);
    const int status = signals < 0 ? -1 : oversee(agent, order, signals, STDIN_FILENO, &error);
    if (status < 0) {
        dprintf(STDERR_FILENO, "%s\n", error.text);
        _exit(STATUS_OUR_ERROR);
    }
    if (status != 0)
        dprintf(STDERR_FILENO, "it %s\n", process_describe_end(status));
    const bool killed = WIFSIGNALED(status) || WEXITSTATUS(status) == STATUS_SIGNAL_BASE + SIGKILL;
    if (killed && agent->kills_keepers) {
        struct order sweep = *order;
        sweep.contact = SWEEP_CONTACT;
        oversee(agent, &sweep, signals, -1, &error);
    }
    _exit(0);
}

void fleet_announce(const struct order *order, const char *how, const struct words *command)
{
    char *text = words_join(command, " ");
    if (order->settings->verbose)
        dprintf(STDERR_FILENO, "%s%s %s\n", announcement, how, text);
    free(text);
}

static void tell_ends(const struct fleet *fleet, const struct news *news)
{
    struct error ignored;
    struct hosts hosts = {0};
    struct hostlist list = {0};
    hostlist_parse(&list, &hosts, news->hosts, &(struct host_details){0}, &ignored);
    for (size_t i = 0; i < hosts.count; i++)
        fleet->ops->ended(fleet->owner, hosts.all[i]->name, news->status, news->how);
    hostlist_clear(&list);
    hosts_clear(&hosts);
}

static void keep_line(struct fleet *fleet, const char *line)
{
    char **lines = fleet->last_lines;
    free(lines[0]);
    memmove(lines, lines + 1, (QUOTED_LINES - 1) * sizeof *lines);
    lines[QUOTED_LINES - 1] = xstrdup(line);
}

static void take_line(struct fleet *fleet, const char *line)
{
    if (starts_with(line, announcement)) {
        fleet->ops->note(fleet->owner, line + strlen(announcement), false);
        return;
    }
    struct news news = {.kind = starts_with(line, DAEMON_SIGNATURE) ? NEWS_NOTICE : NEWS_TALK,
                        .status = -1};
    fleet->agent->interpret(line, &news);
    if (fleet->verbose || news.kind == NEWS_NOTICE)
        fleet->ops->note(fleet->owner, line, !fleet->verbose);
    if (news.kind == NEWS_ENDED)
        tell_ends(fleet, &news);
    else
        keep_line(fleet, line);
    /* The launcher may be outside the job, where the scheduler's own SIGTERM misses it. */
    if (news.kind == NEWS_JOB_ENDING && fleet->leash >= 0)
        kill(getpid(), SIGTERM);
    free(news.hosts);
}

static void on_talk(void *owner)
{
    struct fleet *fleet = owner;
    struct evbuffer *input = channel_input(fleet->talk);
    for (char *line; (line = evbuffer_readln(input, NULL, EVBUFFER_EOL_ANY)); free(line)) {
        if (*line)
            take_line(fleet, line);
    }
    if (evbuffer_get_length(input) > LONGEST_LINE)
        evbuffer_drain(input, evbuffer_get_length(input) - LONGEST_LINE);
}

static void on_talk_closed(void *owner)
{
    struct fleet *fleet = owner;
    channel_destroy(fleet->talk);
    fleet->talk = NULL;
}

struct fleet *fleet_create(struct event_base *loop, const struct order *order,
                           const struct fleet_ops *ops, void *owner, struct error *error)
{
    static const struct channel_ops talk_ops = {on_talk, NULL, on_talk_closed};
    const struct agent *agent = agents[order->settings->agent];
    int leash[2] = {-1, -1};
    int talk[2] = {-1, -1};
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, leash) == 0 &&
        pipe2(talk, O_CLOEXEC) == 0)
        pid = fork();
    if (pid == 0)
        escort(agent, order, leash[1], talk);
    fd_close(&leash[1]);
    fd_close(&talk[1]);
    if (pid < 0) {
        error_set_errno(error, "cannot start the %s agent", agent->name);
        fd_close(&leash[0]);
        fd_close(&talk[0]);
        return NULL;
    }
    fd_set_nonblocking(talk[0]);
    struct fleet *fleet = xmalloc(sizeof *fleet);
    *fleet = (struct fleet){
        .agent = agent,
        .ops = ops,
        .owner = owner,
        .verbose = order->settings->verbose,
        .escort = pid,
        .leash = leash[0],
        .talk = channel_create(loop, talk[0], -1, &talk_ops, fleet),
    };
    return fleet;
}

void fleet_destroy(struct fleet *fleet)
{
    if (!fleet)
        return;
    fd_close(&fleet->leash);
    channel_destroy(fleet->talk);
    for (size_t i = 0; i < QUOTED_LINES; i++)
        free(fleet->last_lines[i]);
    free(fleet);
}

void fleet_dismiss(struct fleet *fleet, bool hurry)
{
    if (hurry && fleet->leash >= 0)
        send(fleet->leash, "", 1, MSG_NOSIGNAL);
    fd_close(&fleet->leash);
}

bool fleet_reaped(struct fleet *fleet, pid_t pid)
{
    if (pid != fleet->escort)
        return false;
    fleet->escort = 0;
    if (fleet->talk)
        channel_poll(fleet->talk);
    fleet->ops->over(fleet->owner);
    return true;
}

bool fleet_is_over(const struct fleet *fleet)
{
    return !fleet->escort;
}

char *fleet_last_words(const struct fleet *fleet)
{
    size_t skipped = 0;
    while (skipped < QUOTED_LINES && !fleet->last_lines[skipped])
        skipped++;
    const struct words lines = {(char **)fleet->last_lines + skipped, QUOTED_LINES - skipped};
    return words_join(&lines, " | ");
}
