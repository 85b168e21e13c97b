#include "launcher/overlay/vertex.h"

#include <stdlib.h>

#include "launcher/agents/feeder.h"
#include "launcher/agents/ssh_socket.h"
#include "launcher/model/hostlist.h"
#include "launcher/overlay/host_wait.h"

enum {
    /* The link's end and the agent's exit come in either order. Its stderr comes with the exit. */
    BOTH_ENDS_MS = 1000,
    /* Time for a keeper to clean up, or for ssh to close its connection. */
    AGENT_EXIT_MS = 5000,
    PROMPT_MS = 500,
    /* Time for a login that was reading stdin to go on, once that has ended. */
    OVERDUE_MS = 750,
};

static void start_agent(struct child *child);

static void close_link(struct child *child)
{
    watch_stop(child->prompt);
    link_destroy(child->link);
    child->link = NULL;
    route_unblocked(child->tree);
}

static void begin_closing(struct child *child)
{
    child->state = CHILD_CLOSING;
    close_link(child);
    watch_stop(child->timer);
    if (subprocess_is_running(child->process))
        subprocess_set_deadline(child->process, AGENT_EXIT_MS);
    else
        watch_trigger(child->timer);
}

/* With no cause, what the agent said or how it ended takes its place. */
static void lose(struct child *child, enum loss_kind kind, const char *cause)
{
    AUTO_FREE char *tail =
        child->process && kind != LOSS_GIVEN_UP ? subprocess_tail(child->process) : xstrdup("");
    cause = cause ? cause : *tail ? "" : child->ending ? child->ending : "its link closed";
    const char *advice =
        *tail && !child->greeted
            ? agent_advice(&child->order, subprocess_wait_status(child->process), tail)
            : "";
    AUTO_FREE char *text =
        xasprintf("%s%s%s%s", cause, *cause && *tail ? "; it said: " : "", tail, advice);
    /* A keeper blocks this signal. It ends by itself, when it sees the link close. */
    if (child->process)
        subprocess_signal(child->process, agent_stop_signal(tree_context(child->tree)->settings));
    begin_closing(child);
    children_report_loss(child->tree, child->hosts,
                         (struct host_loss){kind, {0}, child->hosts.first, child->name, text});
}

static void fail(struct child *child, const char *cause)
{
    lose(child, child->answered ? LOSS_DIED : LOSS_NO_START, cause);
}

void child_drop(struct child *child, const char *cause)
{
    if (child->state < CHILD_CLOSING && cause)
        fail(child, cause);
    else if (child->state < CHILD_CLOSING)
        lose(child, LOSS_GIVEN_UP, "");
}

/* Under --wait-for-hosts, deals with a host that is not up yet. False for any other failure. */
static bool wait_for_host(struct child *child)
{
    if (!child->wait || !child->process)
        return false;
    AUTO_FREE char *tail = subprocess_tail(child->process);
    const char *reason = host_wait_reason(tail, subprocess_wait_status(child->process));
    if (!reason)
        return false;
    const double limit = (double)child->tree->context.settings->wait_for_hosts_ms / 1000;
    if (host_wait_is_over(child->wait)) {
        AUTO_FREE char *cause = xasprintf("not up after %g s (--wait-for-hosts)", limit);
        fail(child, cause);
        return true;
    }
    child->state = CHILD_WAITING;
    subprocess_signal(child->process, SIGKILL);
    watch_stop(child->prompt);
    link_detach(child->link);
    timer_start(child->timer, host_wait_pause_ms(child->wait));
    if (host_wait_is_due_to_tell(child->wait)) {
        AUTO_FREE char *after = xasprintf(" (%s), for up to %g s in all", reason, limit);
        host_notes_send(child->tree, "waiting for ", child->hosts.first, after);
    }
    return true;
}

static void try_again(struct child *child)
{
    subprocess_destroy(child->process);
    ssh_socket_destroy(&child->order.socket);
    words_clear(&child->order.command);
    free(child->ending);
    child->ending = NULL;
    child->overdue = false;
    child->state = CHILD_LIVE;
    start_agent(child);
}

static void fail_overdue(struct child *child, const char *explanation)
{
    AUTO_FREE char *cause =
        xasprintf("no answer after %g s (--startup-timeout)%s",
                  (double)child->tree->context.settings->startup_timeout_ms / 1000, explanation);
    fail(child, cause);
}

static void fail_for_reading_stdin(struct child *child)
{
    fail_overdue(child, ": a login script or the agent reads stdin, and went on only at its end");
}

static void on_startup_timeout(struct child *child)
{
    const uint64_t left_ms =
        feeder_time_left_ms(&child->order, child->tree->context.settings->startup_timeout_ms);
    if (left_ms && !child->overdue) {
        timer_start(child->timer, left_ms);
    } else if (child->greeted) {
        fail_overdue(child, ": the daemon runs but hears nothing, so the agent passes no stdin or "
                            "a login script reads it");
    } else if (child->agent->shares_link && !child->overdue) {
        child->overdue = true;
        watch_stop(child->prompt);
        link_end_input(child->link);
        timer_start(child->timer, OVERDUE_MS);
    } else if (!wait_for_host(child)) {
        fail_overdue(child, "");
    }
}

static void on_prompt(void *owner)
{
    struct child *child = owner;
    link_prompt(child->link);
    timer_start(child->prompt, PROMPT_MS);
}

static void begin_failing(struct child *child)
{
    child->state = CHILD_FAILING;
    if (link_is_attached(child->link) || subprocess_is_running(child->process))
        timer_start(child->timer, BOTH_ENDS_MS);
    else if (!wait_for_host(child))
        fail(child, NULL);
}

static void on_timer(void *owner)
{
    struct child *child = owner;
    if (child->state == CHILD_LIVE) {
        on_startup_timeout(child);
    } else if (child->state == CHILD_FAILING) {
        if (!wait_for_host(child))
            fail(child, NULL);
    } else if (child->state == CHILD_WAITING) {
        try_again(child);
    } else if (child->state == CHILD_CLOSING) {
        child->state = CHILD_OVER;
        subprocess_destroy(child->process);
        child->process = NULL;
        children_note_over(child->tree);
    }
}

static void finish(struct child *child)
{
    struct failover *failover = link_failover(child->link);
    if (failover) {
        failover_report_now(failover);
        link_send(child->link, MESSAGE(EVERY_JOB, subtree_done));
        link_push(child->link);
    }
    /* Over a lost network, ssh would never learn that its command has ended. */
    if (child->process && !failover_uses_first(failover))
        subprocess_signal(child->process, agent_stop_signal(child->tree->context.settings));
    begin_closing(child);
}

static void on_frame(void *owner, const struct frame *frame)
{
    struct child *child = owner;
    /* An agent that has exited may have left plenty to read. */
    if (child->state == CHILD_FAILING)
        timer_start(child->timer, BOTH_ENDS_MS);
    if (frame->type == MESSAGE_subtree_done)
        finish(child);
    else
        route_from_child(child, frame);
}

static void on_link_closed(void *owner, const char *why)
{
    struct child *child = owner;
    if (why) {
        child_drop(child, why);
        return;
    }
    watch_stop(child->prompt);
    if (child->wait)
        link_detach(child->link);
    else
        close_link(child);
    begin_failing(child);
}

static void on_credited(void *owner)
{
    route_unblocked(((struct child *)owner)->tree);
}

static void on_noise(void *owner, struct span text)
{
    const struct child *child = owner;
    if (child->process)
        subprocess_add_lines(child->process, text);
}

/* What a login has printed on the way in says nothing of a later failure. */
static void on_greeted(void *owner)
{
    struct child *child = owner;
    if (child->overdue) {
        fail_for_reading_stdin(child);
        return;
    }
    if (child->process && child->agent->shares_link)
        subprocess_clear_tail(child->process);
    child->greeted = true;
    ssh_socket_destroy(&child->order.socket);
    host_wait_destroy(child->wait);
    child->wait = NULL;
}

static void on_answered(void *owner)
{
    struct child *child = owner;
    child->answered = true;
    watch_stop(child->prompt);
    if (child->state == CHILD_LIVE)
        watch_stop(child->timer);
}

static pid_t on_start(void *owner, const struct subprocess_fds *fds, struct error *error)
{
    struct child *child = owner;
    child->order.fds = fds;
    return child->agent->start(&child->order, error);
}

static bool on_stderr(void *owner, const char *line)
{
    const struct child *child = owner;
    if (child->tree->context.settings->verbose)
        tree_report(child->tree, MESSAGE_note, EVERY_JOB, "%s says: %s", child->name, line);
    return true;
}

static void on_agent_ended(void *owner)
{
    struct child *child = owner;
    const struct words *command = &child->order.command;
    const int status = subprocess_wait_status(child->process);
    AUTO_FREE char *how = process_describe_end(status);
    ssh_socket_destroy(&child->order.socket);
    /* Only the pool agent has no process, and so no status. */
    child->ending =
        status < 0 ? xstrdup("the pool has gone")
                   : xasprintf("%s %s", command->count ? command->items[0] : "its keeper", how);
    if (child->state == CHILD_CLOSING)
        watch_trigger(child->timer);
    else if (child->state != CHILD_WAITING && !failover_has_spares(link_failover(child->link)))
        begin_failing(child);
}

static void await_greeting(struct child *child, int fd, const struct secret *secret)
{
    const uint64_t timeout_ms = child->tree->context.settings->startup_timeout_ms;
    link_attach(child->link, fd, child->agent->shares_link || child->expected,
                (struct tls_end){secret, child->name, true});
    if (child->agent->shares_link)
        timer_start(child->prompt, PROMPT_MS);
    if (timeout_ms)
        timer_start(child->timer, timeout_ms);
}

static void start_agent(struct child *child)
{
    static const struct subprocess_ops ops = {on_start, on_stderr, on_agent_ended};
    const struct agent_context *context = child->order.context;
    struct error error;
    int fd;
    child->process = subprocess_create(context->loop, context->reaper, &ops, child, &fd, &error);
    if (child->process) {
        await_greeting(child, fd, NULL);
    } else {
        child->ending = xstrdup(error.text);
        child->state = CHILD_FAILING;
        watch_trigger(child->timer);
    }
    AUTO_FREE char *command = words_join(&child->order.command, " ");
    if (*command && context->settings->verbose)
        tree_report(child->tree, MESSAGE_note, EVERY_JOB, "running %s", command);
}

struct child *child_create(struct tree *tree, const struct agent *agent, const char *login,
                           struct host_range hosts, uint32_t window)
{
    static const struct link_ops link_ops = {on_frame, on_link_closed, on_credited, NULL,
                                             on_noise, on_greeted,     on_answered};
    struct child *child = xmalloc(sizeof *child);
    char *own_login = xstrdup(login);
    *child = (struct child){
        .tree = tree,
        .agent = agent,
        .order = {.context = &tree->context, .login = own_login},
        .login = own_login,
        .name = login_host(own_login),
        .hosts = hosts,
        .expected = !agent->start,
        .link = link_to_child(tree->context.loop, window, &link_ops, child),
        .timer = timer_new(tree->context.loop, on_timer, child),
        .prompt = timer_new(tree->context.loop, on_prompt, child),
    };
    const uint64_t wait_ms = tree->context.settings->wait_for_hosts_ms;
    if (wait_ms && agent->shares_link)
        child->wait = host_wait_create(tree->context.loop, wait_ms);
    if (!child->expected)
        start_agent(child);
    return child;
}

bool child_adopt(struct child *child, int fd, const struct secret *secret)
{
    if (!child->expected || !child->link)
        return false;
    await_greeting(child, fd, secret);
    child->expected = false;
    return true;
}

void child_destroy(struct child *child)
{
    link_destroy(child->link);
    subprocess_destroy(child->process);
    watch_destroy(child->timer);
    watch_destroy(child->prompt);
    host_wait_destroy(child->wait);
    feeder_forget(&child->order);
    ssh_socket_destroy(&child->order.socket);
    words_clear(&child->order.command);
    free(child->ending);
    free(child->login);
    free(child);
}

bool child_is_starting(const struct child *child)
{
    if (child->wait)
        return child->state < CHILD_CLOSING;
    return child->state == CHILD_LIVE && (child->agent->shares_link || !child->agent->start) &&
           !child->greeted;
}
