#include "launcher/tree/muster.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/agents/fleet.h"
#include "launcher/tree/door.h"
#include "launcher/tree/frame.h"
#include "launcher/tree/join.h"
#include "util/channel.h"

enum {
    MOST_HELD = 4096,
    /* A task's exit and what it wrote on the way out come in either order. */
    LAST_WORDS_MS = 100,
};

static const char advice[] = "see --iface and --port-range";

/* A daemon that others are to call. */
struct parent {
    uint32_t host;
    struct contact contact;
};

struct recruit {
    struct muster *muster;
    const char *name;
    const struct parent *parent; /* NULL until that listens */
    struct channel *call;        /* while it waits for directions or follows them */
    bool joined;
};

struct muster {
    struct event_base *loop;
    const struct settings *settings;
    const struct muster_ops *ops;
    void *owner;
    struct secret secret;
    struct door *door;
    struct fleet *fleet;

    uint32_t first;           /* host */
    struct recruit *recruits; /* by host, from that one */
    struct recruit **by_name;
    size_t count;
    size_t awaited;
    size_t expected;
    size_t room; /* for calls that wait for directions */
    struct parent **parents;
    size_t parent_count;

    struct watch *timer;
    struct recruit *culprit; /* the first that has failed */
    char *cause;             /* until that is told */
    bool cancelled;
};

static int compare_recruits(const void *one, const void *other)
{
    return strcasecmp((*(struct recruit *const *)one)->name,
                      (*(struct recruit *const *)other)->name);
}

static struct recruit *find(const struct muster *muster, const char *name)
{
    const struct recruit *wanted = &(struct recruit){.name = name};
    struct recruit **found =
        bsearch(&wanted, muster->by_name, muster->count, sizeof *found, compare_recruits);
    return found ? *found : NULL;
}

static const char *name_of(const struct muster *muster, const struct parent *parent)
{
    return muster->recruits[parent->host - muster->first].name;
}

/* Takes over `cause`. One failure ends the job, and the rest would only repeat it. */
static void blame(struct recruit *recruit, char *cause)
{
    struct muster *muster = recruit->muster;
    if (recruit->joined || muster->culprit || muster->cancelled) {
        free(cause);
        return;
    }
    muster->culprit = recruit;
    muster->cause = cause;
    timer_start(muster->timer, LAST_WORDS_MS);
}

static void tell_failure(struct muster *muster)
{
    char *words = fleet_last_words(muster->fleet);
    char *why = xasprintf("cannot start a daemon on %s: %s%s%s", muster->culprit->name,
                          muster->cause, *words ? "; it said: " : "", words);
    free(muster->cause);
    muster->cause = NULL;
    muster->ops->lost(muster->owner, muster->first + (uint32_t)(muster->culprit - muster->recruits),
                      why);
    muster->ops->over(muster->owner);
    free(why);
    free(words);
}

/* Not one that is only waiting for its parent. Those have higher numbers than the parent. */
static struct recruit *first_missing(const struct muster *muster)
{
    struct recruit *recruit = muster->recruits;
    while (recruit->joined)
        recruit++;
    return recruit;
}

static void on_timer(void *owner)
{
    struct muster *muster = owner;
    if (!muster->culprit) {
        struct recruit *late = first_missing(muster);
        const struct parent *parent = late->call ? late->parent : NULL;
        char *where = contact_describe(parent ? &parent->contact : door_contact(muster->door));
        blame(late,
              xasprintf("no answer after %g s (--startup-timeout); it was to call %s at %s; %s",
                        (double)muster->settings->startup_timeout_ms / 1000,
                        parent ? name_of(muster, parent) : "this host", where, advice));
        free(where);
        watch_stop(muster->timer);
    }
    if (muster->culprit)
        tell_failure(muster);
}

static void hang_up(struct recruit *recruit)
{
    recruit->muster->room += recruit->call && !recruit->parent;
    channel_destroy(recruit->call);
    recruit->call = NULL;
}

static void note_joined(struct recruit *recruit)
{
    struct muster *muster = recruit->muster;
    recruit->joined = true;
    if (--muster->awaited)
        return;
    door_destroy(muster->door);
    muster->door = NULL;
    if (!muster->culprit)
        watch_stop(muster->timer);
}

static void on_call_received(void *owner)
{
    struct recruit *recruit = owner;
    char *line = evbuffer_readln(channel_input(recruit->call), NULL, EVBUFFER_EOL_LF);
    if (!line)
        return;
    hang_up(recruit);
    if (recruit->parent && starts_with(line, JOIN_FAILED))
        blame(recruit,
              xasprintf("it cannot reach %s at %s; %s", name_of(recruit->muster, recruit->parent),
                        line + strlen(JOIN_FAILED), advice));
    else if (strcmp(line, JOIN_JOINED) == 0)
        note_joined(recruit);
    free(line);
}

/* If it has died, the scheduler will say so. If not, it will call again. */
static void on_call_closed(void *recruit)
{
    hang_up(recruit);
}

static void give_directions(const struct recruit *recruit)
{
    char *where = contact_format(&recruit->parent->contact);
    evbuffer_add_printf(channel_output(recruit->call), JOIN_CALL "%u %s\n", recruit->parent->host,
                        where);
    free(where);
}

static void on_admitted(void *owner, const char *host, int fd)
{
    static const struct channel_ops ops = {on_call_received, NULL, on_call_closed};
    struct muster *muster = owner;
    struct recruit *recruit = find(muster, host);
    if (!recruit || recruit->joined || muster->cancelled) {
        join_say(fd, JOIN_GO);
        close(fd);
        return;
    }
    hang_up(recruit);
    if (muster->ops->adopt(muster->owner, recruit->name, fd)) {
        note_joined(recruit);
    } else if (recruit->parent) {
        recruit->call = channel_create(muster->loop, fd, fd, &ops, recruit);
        give_directions(recruit);
    } else if (muster->room) {
        recruit->call = channel_create(muster->loop, fd, fd, &ops, recruit);
        muster->room--;
    } else {
        join_say(fd, JOIN_LATER);
        close(fd);
    }
}

static uint32_t unpack_place(const struct muster *muster, struct reader *in)
{
    const uint32_t place = unpack_u32(in) - muster->first;
    in->failed |= place >= muster->count;
    return in->failed ? 0 : place;
}

void muster_direct(struct muster *muster, struct reader *in)
{
    struct parent *parent = xcalloc(1, sizeof *parent);
    APPEND(muster->parents, muster->parent_count, parent);
    parent->host = muster->first + unpack_place(muster, in);
    contact_parse(&parent->contact, unpack_string(in));
    while (in->rest.size && !in->failed && !muster->cancelled) {
        struct recruit *recruit = &muster->recruits[unpack_place(muster, in)];
        recruit->parent = parent;
        if (recruit->call) {
            muster->room++;
            give_directions(recruit);
        }
    }
}

static void on_task_ended(void *owner, const char *host, int status, const char *how)
{
    struct muster *muster = owner;
    struct recruit *recruit = find(muster, host);
    /* It may have said why. */
    if (recruit && recruit->call)
        channel_poll(recruit->call);
    if (!recruit || recruit->joined)
        return;
    char *where = contact_describe(door_contact(muster->door));
    blame(recruit, status == STATUS_UNREACHABLE
                       ? xasprintf("it cannot reach this host at %s; %s", where, advice)
                       : xstrdup(how));
    free(where);
}

static void on_fleet_note(void *owner, const char *text, bool only_once_up)
{
    const struct muster *muster = owner;
    if (!only_once_up || !muster->awaited)
        muster->ops->note(muster->owner, text);
}

static void on_fleet_over(void *owner)
{
    struct muster *muster = owner;
    if (muster->awaited)
        blame(first_missing(muster),
              xasprintf("the %s agent has ended", agents[muster->settings->agent]->name));
    muster->ops->over(muster->owner);
}

static void enrol(struct muster *muster, const struct words *hosts, uint32_t skipped)
{
    muster->count = hosts->count;
    muster->awaited = muster->expected = hosts->count - skipped;
    muster->recruits = xcalloc(hosts->count, sizeof *muster->recruits);
    muster->by_name = xcalloc(hosts->count, sizeof *muster->by_name);
    for (size_t i = 0; i < hosts->count; i++) {
        muster->recruits[i] =
            (struct recruit){.muster = muster, .name = hosts->items[i], .joined = i < skipped};
        muster->by_name[i] = &muster->recruits[i];
    }
    qsort(muster->by_name, hosts->count, sizeof *muster->by_name, compare_recruits);
}

struct muster *muster_create(struct event_base *loop, const struct settings *settings,
                             const struct words *hosts, uint32_t first, uint32_t skipped,
                             struct rlimit files, const struct muster_ops *ops, void *owner,
                             struct error *error)
{
    static const struct fleet_ops fleet_ops = {on_task_ended, on_fleet_note, on_fleet_over};
    struct muster *muster = xmalloc(sizeof *muster);
    *muster = (struct muster){
        .loop = loop,
        .settings = settings,
        .ops = ops,
        .owner = owner,
        .first = first,
        .room = door_ration(MOST_HELD),
        .timer = timer_new(loop, on_timer, muster),
    };
    enrol(muster, hosts, skipped);
    if (secret_init(&muster->secret, NULL, error) == 0)
        muster->door =
            door_create(loop, settings, &muster->secret, TO_HEAD, on_admitted, muster, error);
    if (muster->door) {
        char *contact = contact_format(door_contact(muster->door));
        const struct order order = {
            .settings = settings,
            .hosts = {hosts->items + skipped, hosts->count - skipped},
            .contact = contact,
            .secret = muster->secret.text,
            .files = files,
        };
        muster->fleet = fleet_create(loop, &order, &fleet_ops, muster, error);
        free(contact);
    }
    if (!muster->fleet) {
        muster_destroy(muster);
        return NULL;
    }
    if (settings->startup_timeout_ms)
        timer_start(muster->timer, settings->startup_timeout_ms);
    return muster;
}

void muster_destroy(struct muster *muster)
{
    if (!muster)
        return;
    for (size_t i = 0; i < muster->count; i++)
        hang_up(&muster->recruits[i]);
    for (size_t i = 0; i < muster->parent_count; i++) {
        contact_clear(&muster->parents[i]->contact);
        free(muster->parents[i]);
    }
    fleet_destroy(muster->fleet);
    door_destroy(muster->door);
    watch_destroy(muster->timer);
    free(muster->parents);
    free(muster->by_name);
    free(muster->recruits);
    free(muster->cause);
    free(muster);
}

/* The door stays open, to send latecomers away without a fuss. */
void muster_cancel(struct muster *muster)
{
    muster->cancelled = true;
    if (!muster->culprit)
        watch_stop(muster->timer);
    for (size_t i = 0; i < muster->count; i++)
        hang_up(&muster->recruits[i]);
}

void muster_dismiss(struct muster *muster, bool hurry)
{
    /* If no daemon has ever joined, none has anything to clean up. */
    fleet_dismiss(muster->fleet, hurry || muster->awaited == muster->expected);
}

bool muster_reaped(struct muster *muster, pid_t pid)
{
    return fleet_reaped(muster->fleet, pid);
}

bool muster_is_over(const struct muster *muster)
{
    return fleet_is_over(muster->fleet) && !muster->cause;
}
