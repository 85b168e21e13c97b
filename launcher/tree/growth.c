/* Starting a vertex's children: each through an agent, or all at once for them to call back. */
#include "launcher/tree/vertex.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "launcher/request/options.h"
#include "launcher/tree/join.h"

/* Output that the children together may have on the way here, and one child's part of it. */
enum {
    ALL_WINDOWS = 4 * 1024 * 1024,
    LEAST_WINDOW = 16 * 1024,
    MOST_WINDOW = 512 * 1024,
};

void growth_direct_callers(const struct tree *tree, struct span body)
{
    const uint32_t host = unpack_u32(&(struct reader){.rest = body});
    for (size_t i = 0; i < tree->levy_count; i++) {
        if (host_range_has(tree->levies[i]->hosts, host))
            muster_direct(tree->levies[i]->muster, &(struct reader){.rest = body});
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
    static const struct child_ops ops = {route_from_child, on_child_lost, on_child_over,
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
        route_grant(link, window);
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

void growth_start(struct tree *tree, const struct settings *settings, const struct words *logins,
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
}
