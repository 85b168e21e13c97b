#include "launcher/tree/tree.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "launcher/request/options.h"
#include "launcher/tree/vertex.h"
#include "util/fd.h"

enum {
    /* Beats to a heartbeat timeout. */
    BEATS = 6,
    /* A child cannot tell a cut link from a parent that a debugger holds, so it waits longer. */
    PARENT_PATIENCE = 10,
};

static void start_heart(struct tree *tree)
{
    if (tree->settings && tree->settings->heartbeat_timeout_ms)
        timer_start(tree->heart, MAX(tree->settings->heartbeat_timeout_ms / BEATS, 1));
}

uint32_t tree_grow(struct tree *tree, const struct settings *settings, const struct words *logins,
                   bool first_is_local)
{
    const uint32_t first = tree->hosts.count;
    tree->hosts.count += (uint32_t)logins->count;
    words_extend(&tree->logins, logins);
    growth_start(tree, settings, logins, first, first_is_local);
    start_heart(tree);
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
        growth_start(tree, tree->settings, &logins, tree->hosts.first, 1);
    start_heart(tree);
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
        route_pump(tree);
    } else {
        route_frame(tree, frame);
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
