#include "launcher/tree/tree.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "launcher/request/options.h"
#include "launcher/tree/child.h"
#include "launcher/tree/door.h"
#include "launcher/tree/join.h"
#include "launcher/tree/muster.h"
#include "util/blob.h"
#include "util/fd.h"

enum {
    /* Output that the children together may have on the way here, and one child's part of it. */
    ALL_WINDOWS = 4 * 1024 * 1024,
    LEAST_WINDOW = 16 * 1024,
    MOST_WINDOW = 512 * 1024,
    /* Beats to a heartbeat timeout. */
    BEATS = 6,
    /* A child cannot tell a cut link from a parent that a debugger holds, so it waits longer. */
    PARENT_PATIENCE = 10,
};

struct branch {
    struct tree *tree;
    struct host_range hosts;
    struct child *child;
    uint32_t window;
    uint32_t owed; /* credit for output that it has sent */
};

/* Hosts whose daemons a scheduler starts together. */
struct levy {
    struct tree *tree;
    struct host_range hosts;
    struct muster *muster;
};

struct tree {
    struct event_base *loop;
    const struct tree_ops *ops;
    void *owner;
    const struct settings *settings;
    struct settings received_settings;
    struct rlimit user_files;
    struct host_range hosts;
    struct words logins; /* of those; a daemon keeps only its own */

    struct link *parent; /* NULL at the head */
    bool leaving;
    struct branch **branches;
    size_t branch_count;
    size_t branches_over;
    struct watch *heart;

    /* Where daemons call back. */
    struct levy **levies; /* at the head */
    size_t levy_count;
    const struct caller *caller; /* in a daemon */
    struct door *door;           /* while its children are calling */
    size_t adopted;

    struct evbuffer *queue; /* output frames that wait for credit */
    int64_t credit;         /* at the head, 1 or 0 */
};

static void pack_credit(struct link *link, uint32_t bytes)
{
    struct evbuffer *out = link_output(link);
    frame_pack_header(&(struct frame){FRAME_CREDIT, 0, TO_NEIGHBOUR, {NULL, sizeof bytes}}, out);
    pack_u32(out, bytes);
}

static void repay(struct branch *branch)
{
    struct link *link = child_link(branch->child);
    if (link && tree_has_room(branch->tree) && branch->owed >= branch->window / 4) {
        pack_credit(link, branch->owed);
        branch->owed = 0;
    }
}

static void direct_callers(const struct tree *tree, struct span body)
{
    const uint32_t host = unpack_u32(&(struct reader){.rest = body});
    for (size_t i = 0; i < tree->levy_count; i++) {
        if (host_range_has(tree->levies[i]->hosts, host))
            muster_direct(tree->levies[i]->muster, &(struct reader){.rest = body});
    }
}

static void pass_up(struct tree *tree, const struct frame *frame)
{
    if (tree->parent)
        frame_pack(frame, link_output(tree->parent));
    else if (frame->type == FRAME_LISTENING)
        direct_callers(tree, frame->body);
    else
        tree->ops->deliver(tree->owner, frame);
}

static void spend(struct tree *tree, const struct frame *frame)
{
    if (tree->parent)
        tree->credit -= (int64_t)frame_size(frame);
    pass_up(tree, frame);
}

static void pass_output(struct tree *tree, const struct frame *frame)
{
    if (tree_has_room(tree) && tree->credit > 0)
        spend(tree, frame);
    else
        frame_pack(frame, tree->queue);
}

static void pump(struct tree *tree)
{
    for (struct frame frame; tree->credit > 0 && frame_peek(tree->queue, &frame) == FRAME_READY;) {
        spend(tree, &frame);
        evbuffer_drain(tree->queue, frame_size(&frame));
    }
    for (size_t i = 0; i < tree->branch_count; i++)
        repay(tree->branches[i]);
    tree->ops->progressed(tree->owner);
}

static void pass_down(struct tree *tree, const struct frame *frame)
{
    struct blob *body = NULL;
    for (size_t i = 0; i < tree->branch_count; i++) {
        const struct branch *branch = tree->branches[i];
        struct link *link = child_link(branch->child);
        if (!link || (frame->to != TO_ALL && !host_range_has(branch->hosts, frame->to)))
            continue;
        body = body ? body : blob_copy(frame->body);
        frame_pack_header(frame, link_output(link));
        blob_append_to(body, link_output(link));
    }
    blob_release(body);
}

static void route(struct tree *tree, const struct frame *frame)
{
    const bool for_us = tree->parent && frame->to == tree->hosts.first;
    if (!for_us && (frame->to == TO_ALL || host_range_has(tree->hosts, frame->to)))
        pass_down(tree, frame);
    else if (!for_us)
        pass_up(tree, frame);
    if (for_us || (tree->parent && frame->to == TO_ALL))
        tree->ops->deliver(tree->owner, frame);
}

static void on_child_frame(void *tag, const struct frame *frame)
{
    struct branch *branch = tag;
    struct tree *tree = branch->tree;
    if (frame->type == FRAME_OUTPUT) {
        branch->owed += (uint32_t)frame_size(frame);
        pass_output(tree, frame);
        repay(branch);
    } else if (frame->to == TO_ALL && tree->parent) {
        pass_up(tree, frame);
    } else if (frame->to == TO_NEIGHBOUR) {
        tree->ops->deliver(tree->owner, frame);
    } else {
        route(tree, frame);
    }
}

static void report_loss(struct tree *tree, struct host_range hosts, const char *why)
{
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, hosts.first);
    pack_u32(body, hosts.count);
    pack_string(body, why);
    tree_send(tree, FRAME_LOST, EVERY_JOB, TO_HEAD, body);
}

static void on_child_lost(void *tag, const char *why)
{
    const struct branch *branch = tag;
    report_loss(branch->tree, branch->hosts, why);
}

static void on_child_over(void *tag)
{
    struct tree *tree = ((struct branch *)tag)->tree;
    tree->branches_over++;
    for (size_t i = 0; tree->branches_over == tree->branch_count && i < tree->levy_count; i++)
        muster_dismiss(tree->levies[i]->muster, false);
    tree->ops->progressed(tree->owner);
}

static void on_child_note(void *tag, const char *text)
{
    tree_say(((struct branch *)tag)->tree, FRAME_NOTE, "%s", text);
}

/* `logins` are those of the branch's hosts. */
static void start_branch(struct tree *tree, const struct settings *settings,
                         struct host_range hosts, char **logins, const struct agent *agent,
                         uint32_t window)
{
    static const struct child_ops ops = {on_child_frame, on_child_lost, on_child_over,
                                         on_child_note};
    struct branch *branch = xmalloc(sizeof *branch);
    struct launch launch = {.settings = settings, .login = *logins, .files = tree->user_files};
    *branch = (struct branch){.tree = tree, .hosts = hosts, .window = window};
    APPEND(tree->branches, tree->branch_count, branch);
    branch->child = agent->start ? child_start(tree->loop, agent, &launch, &ops, branch)
                                 : child_expect(tree->loop, settings, *logins, &ops, branch);
    struct link *link = child_link(branch->child);
    if (link) {
        struct evbuffer *body = evbuffer_new();
        pack_u32(body, hosts.first);
        pack_words(body, &(struct words){logins, hosts.count});
        options_pack(SCOPE_LAUNCH, settings, body);
        frame_pack(&(struct frame){FRAME_SETUP, 0, TO_NEIGHBOUR, span_of(body)}, link_output(link));
        pack_credit(link, window);
        evbuffer_free(body);
    }
    if (settings->verbose && launch.command.count) {
        char *command = words_join(&launch.command, " ");
        tree_say(tree, FRAME_NOTE, "running %s", command);
        free(command);
    }
    words_clear(&launch.command);
}

static bool adopt(void *owner, const char *host, int fd)
{
    struct tree *tree = owner;
    for (size_t i = 0; i < tree->branch_count; i++) {
        if (child_adopt(tree->branches[i]->child, host, fd)) {
            join_say(fd, JOIN_STAY);
            return true;
        }
    }
    return false;
}

static void on_admitted(void *owner, const char *host, int fd)
{
    struct tree *tree = owner;
    if (!adopt(tree, host, fd)) {
        join_say(fd, JOIN_GO);
        close(fd);
    } else if (++tree->adopted == tree->branch_count) {
        door_destroy(tree->door);
        tree->door = NULL;
    }
}

/* Listens for this daemon's children, and has the head send them here. */
static void open_door(struct tree *tree)
{
    struct error error;
    tree->door = door_create(tree->loop, tree->settings, &tree->caller->secret, tree->hosts.first,
                             on_admitted, tree, &error);
    if (!tree->door) {
        tree_say(tree, FRAME_FAULT, "%s: %s", tree->caller->host, error.text);
        return;
    }
    char *contact = contact_format(door_contact(tree->door));
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, tree->hosts.first);
    pack_string(body, contact);
    for (size_t i = 0; i < tree->branch_count; i++)
        pack_u32(body, tree->branches[i]->hosts.first);
    tree_send(tree, FRAME_LISTENING, 0, TO_HEAD, body);
    free(contact);
}

static bool on_muster_call(void *levy, const char *host, int fd)
{
    return adopt(((struct levy *)levy)->tree, host, fd);
}

static void drop_hosts(struct tree *tree, struct host_range hosts)
{
    for (size_t i = 0; i < tree->branch_count; i++) {
        if (host_range_has(hosts, tree->branches[i]->hosts.first))
            child_drop(tree->branches[i]->child, NULL);
    }
}

/* Where the first levy fails, so does the launch. A later one is given up whole, and by itself. */
static void on_muster_lost(void *owner, uint32_t host, const char *why)
{
    struct levy *levy = owner;
    report_loss(levy->tree, levy->hosts.first ? levy->hosts : (struct host_range){host, 1}, why);
    if (levy->hosts.first) {
        muster_cancel(levy->muster);
        drop_hosts(levy->tree, levy->hosts);
    }
}

static void on_muster_note(void *levy, const char *text)
{
    tree_say(((struct levy *)levy)->tree, FRAME_NOTE, "%s", text);
}

static void on_muster_over(void *levy)
{
    const struct tree *tree = ((struct levy *)levy)->tree;
    tree->ops->progressed(tree->owner);
}

static void call_muster(struct tree *tree, const struct settings *settings, struct host_range hosts,
                        uint32_t skipped)
{
    static const struct muster_ops ops = {on_muster_call, on_muster_lost, on_muster_note,
                                          on_muster_over};
    const struct words logins = {tree->logins.items + hosts.first, hosts.count};
    struct levy *levy = xmalloc(sizeof *levy);
    struct error error;
    *levy = (struct levy){.tree = tree, .hosts = hosts};
    levy->muster = muster_create(tree->loop, settings, &logins, hosts.first, skipped,
                                 tree->user_files, &ops, levy, &error);
    if (levy->muster) {
        APPEND(tree->levies, tree->levy_count, levy);
    } else {
        free(levy);
        tree_say(tree, FRAME_FAULT, "%s", error.text);
    }
}

static void start_heart(struct tree *tree)
{
    if (tree->settings && tree->settings->heartbeat_timeout_ms)
        timer_start(tree->heart, MAX(tree->settings->heartbeat_timeout_ms / BEATS, 1));
}

/* Splits the hosts evenly among as many children as the fan-out allows. If the first is `skipped`,
 * it is this vertex's own. */
static void grow(struct tree *tree, const struct settings *settings, const struct words *logins,
                 uint32_t first, uint32_t skipped)
{
    const uint32_t hosts = (uint32_t)logins->count - skipped;
    const uint32_t width = settings->fanout ? MIN(settings->fanout, hosts) : hosts;
    const uint32_t window = MAX(MIN(ALL_WINDOWS / (width + 1), MOST_WINDOW), LEAST_WINDOW);
    const struct agent *agent = agents[settings->agent];
    if (skipped && !tree->parent)
        start_branch(tree, settings, (struct host_range){first, 1}, logins->items, &local_agent,
                     window);
    for (uint32_t i = 0, next = skipped; i < width; i++) {
        const uint32_t count = hosts / width + (i < hosts % width);
        start_branch(tree, settings, (struct host_range){first + next, count}, logins->items + next,
                     agent, window);
        next += count;
    }
    if (width && tree->caller)
        open_door(tree);
    else if (width && agent->start_all && !tree->parent)
        call_muster(tree, settings, (struct host_range){first, (uint32_t)logins->count}, skipped);
    start_heart(tree);
}

uint32_t tree_grow(struct tree *tree, const struct settings *settings, const struct words *logins,
                   bool first_is_local)
{
    const uint32_t first = tree->hosts.count;
    tree->hosts.count += (uint32_t)logins->count;
    words_extend(&tree->logins, logins);
    grow(tree, settings, logins, first, first_is_local);
    return first;
}

static void set_up(struct tree *tree, struct reader *in)
{
    struct words logins = {0};
    /* Higher numbers are not hosts, but destinations such as TO_HEAD. */
    tree->hosts.first = unpack_below(in, TO_NEIGHBOUR - LAYOUT_MAX_NODES);
    unpack_words(in, &logins);
    options_unpack(SCOPE_LAUNCH, &tree->received_settings, in);
    tree->hosts.count = (uint32_t)logins.count;
    tree->settings = &tree->received_settings;
    words_add(&tree->logins, logins.count ? logins.items[0] : "");
    if (in->failed || in->rest.size || !logins.count || tree->settings->agent >= AGENT_KINDS ||
        !agents[tree->settings->agent])
        tree->ops->parted(tree->owner);
    else
        grow(tree, tree->settings, &logins, tree->hosts.first, 1);
    words_clear(&logins);
}

static void on_parent_frame(void *owner, const struct frame *frame)
{
    struct tree *tree = owner;
    struct reader in = {.rest = frame->body};
    if (frame->type == FRAME_SETUP && !tree->settings) {
        set_up(tree, &in);
    } else if (!tree->settings) {
        tree->ops->parted(tree->owner);
    } else if (frame->type == FRAME_CREDIT) {
        tree->credit += unpack_u32(&in);
        pump(tree);
    } else {
        route(tree, frame);
    }
}

static void on_parent_closed(void *owner, const char *why)
{
    (void)why;
    const struct tree *tree = owner;
    tree->ops->parted(tree->owner);
}

static void on_parent_flushed(void *owner)
{
    const struct tree *tree = owner;
    /* Closing a TCP socket with unread input throws away what the kernel has yet to send. So a
     * caller waits for the parent to close first. */
    if (tree->leaving && !tree->caller)
        tree->ops->parted(tree->owner);
}

static void on_heartbeat(void *owner)
{
    struct tree *tree = owner;
    start_heart(tree);
    for (size_t i = 0; i < tree->branch_count; i++) {
        struct child *child = tree->branches[i]->child;
        if (!child_link(child) || link_beat(child_link(child)) < BEATS)
            continue;
        char *why = xasprintf("nothing heard from it for %g s (--heartbeat-timeout)",
                              (double)tree->settings->heartbeat_timeout_ms / 1000);
        child_drop(child, why);
        free(why);
    }
    if (tree->parent && link_beat(tree->parent) >= BEATS * PARENT_PATIENCE)
        tree->ops->parted(tree->owner);
}

static struct tree *create(struct event_base *loop, const struct tree_ops *ops, void *owner)
{
    struct tree *tree = xmalloc(sizeof *tree);
    *tree = (struct tree){
        .loop = loop,
        .ops = ops,
        .owner = owner,
        .user_files = fd_raise_limit(),
        .heart = timer_new(loop, on_heartbeat, tree),
        .queue = evbuffer_new(),
    };
    return tree;
}

struct tree *tree_create_root(struct event_base *loop, const struct settings *settings,
                              const struct words *logins, bool first_is_local,
                              const struct tree_ops *ops, void *owner)
{
    struct tree *tree = create(loop, ops, owner);
    tree->settings = settings;
    tree->credit = 1;
    tree_grow(tree, settings, logins, first_is_local);
    return tree;
}

struct tree *tree_create_branch(struct event_base *loop, int in, int out,
                                const struct caller *caller, const struct tree_ops *ops,
                                void *owner)
{
    static const struct link_ops link_ops = {
        .frame = on_parent_frame,
        .closed = on_parent_closed,
        .flushed = on_parent_flushed,
    };
    struct tree *tree = create(loop, ops, owner);
    tree->caller = caller;
    tree->parent = link_to_parent(loop, in, out, &link_ops, tree);
    return tree;
}

void tree_destroy(struct tree *tree)
{
    if (!tree)
        return;
    for (size_t i = 0; i < tree->branch_count; i++) {
        child_destroy(tree->branches[i]->child);
        free(tree->branches[i]);
    }
    for (size_t i = 0; i < tree->levy_count; i++) {
        muster_destroy(tree->levies[i]->muster);
        free(tree->levies[i]);
    }
    free(tree->branches);
    free(tree->levies);
    words_clear(&tree->logins);
    door_destroy(tree->door);
    link_destroy(tree->parent);
    watch_destroy(tree->heart);
    evbuffer_free(tree->queue);
    options_clear(SCOPE_LAUNCH, &tree->received_settings);
    free(tree);
}

bool tree_is_root(const struct tree *tree)
{
    return !tree->parent;
}

struct host_range tree_hosts(const struct tree *tree)
{
    return tree->hosts;
}

const char *tree_host_name(const struct tree *tree, uint32_t host)
{
    const char *login = tree->logins.items[host - tree->hosts.first];
    const char *at = strrchr(login, '@');
    return at ? at + 1 : login;
}

struct rlimit tree_user_files(const struct tree *tree)
{
    return tree->user_files;
}

void tree_send(struct tree *tree, enum frame_type type, uint32_t job, uint32_t to,
               struct evbuffer *body)
{
    route(tree, &(struct frame){type, job, to, body ? span_of(body) : (struct span){"", 0}});
    if (body)
        evbuffer_free(body);
}

void tree_say(struct tree *tree, enum frame_type type, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    struct evbuffer *body = evbuffer_new();
    pack_string(body, text);
    tree_send(tree, type, EVERY_JOB, TO_HEAD, body);
    free(text);
}

void tree_broadcast(struct tree *tree, enum frame_type type, struct span body)
{
    pass_up(tree, &(struct frame){type, EVERY_JOB, TO_ALL, body});
}

void tree_push(struct tree *tree)
{
    link_push(tree->parent);
    for (size_t i = 0; i < tree->branch_count; i++)
        link_push(child_link(tree->branches[i]->child));
}

void tree_send_output(struct tree *tree, uint32_t job, struct evbuffer *body)
{
    const struct frame frame = {FRAME_OUTPUT, job, TO_HEAD, {NULL, evbuffer_get_length(body)}};
    const bool goes = tree_has_room(tree) && tree->credit > 0;
    struct evbuffer *out = goes ? link_output(tree->parent) : tree->queue;
    tree->credit -= goes ? (int64_t)frame_size(&frame) : 0;
    frame_pack_header(&frame, out);
    buffer_move(body, out);
}

bool tree_has_room(const struct tree *tree)
{
    return evbuffer_get_length(tree->queue) == 0;
}

void tree_set_room(struct tree *tree, bool room)
{
    const bool opening = room && !tree->credit;
    tree->credit = room;
    if (opening)
        pump(tree);
}

void tree_suspend(struct tree *tree, bool suspended)
{
    if (suspended)
        watch_stop(tree->heart);
    else
        start_heart(tree);
}

bool tree_is_flushed(const struct tree *tree)
{
    for (size_t i = 0; i < tree->branch_count; i++) {
        const struct child *child = tree->branches[i]->child;
        if (child_link(child) && !child_is_starting(child) && link_backlog(child_link(child)))
            return false;
    }
    return true;
}

void tree_cancel(struct tree *tree, bool all)
{
    for (size_t i = 0; i < tree->levy_count; i++) {
        muster_cancel(tree->levies[i]->muster);
        if (all)
            muster_dismiss(tree->levies[i]->muster, true);
    }
    for (size_t i = 0; i < tree->branch_count; i++) {
        if (all || child_is_starting(tree->branches[i]->child))
            child_drop(tree->branches[i]->child, NULL);
    }
}

bool tree_reaped(struct tree *tree, pid_t pid, int wait_status)
{
    for (size_t i = 0; i < tree->branch_count; i++) {
        if (child_reaped(tree->branches[i]->child, pid, wait_status))
            return true;
    }
    for (size_t i = 0; i < tree->levy_count; i++) {
        if (muster_reaped(tree->levies[i]->muster, pid))
            return true;
    }
    return false;
}

bool tree_is_childless(const struct tree *tree)
{
    for (size_t i = 0; i < tree->levy_count; i++) {
        if (!muster_is_over(tree->levies[i]->muster))
            return false;
    }
    return tree->branches_over == tree->branch_count;
}

void tree_leave(struct tree *tree)
{
    tree_send(tree, FRAME_DONE, 0, TO_NEIGHBOUR, NULL);
    tree->leaving = true;
}
