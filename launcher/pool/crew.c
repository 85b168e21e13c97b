#include "launcher/pool/crew.h"

#include <stdlib.h>
#include <string.h>

struct crew {
    const struct settings *settings;
    struct members *members;
    const struct crew_ops *ops;
    void *owner;
    struct tree *tree;
    struct words hosts;
    struct member **by_number; /* NULL where it is no longer in use */
    size_t numbered;
    size_t reported;
    struct watch *restart;
    bool dismissed;
};

static bool has_started(const struct crew *crew)
{
    return crew->reported >= crew->members->count;
}

static void enlist(struct crew *crew, struct member *member, struct words *logins)
{
    member->number = (uint32_t)crew->numbered;
    APPEND(crew->by_number, crew->numbered, member);
    words_add(&crew->hosts, member->name);
    words_add(logins, member->login);
}

static void announce_hosts(const struct crew *crew)
{
    struct evbuffer *body = evbuffer_new();
    pack_words(body, &crew->hosts);
    tree_send(crew->tree, FRAME_POOL_HOSTS, 0, TO_ALL, body);
}

static void on_restart(void *owner)
{
    struct crew *crew = owner;
    struct words logins = {0};
    bool any_left = false;
    for (size_t i = 0; i < crew->members->count; i++) {
        struct member *member = &crew->members->all[i];
        any_left |= member->state != MEMBER_LOST;
        if (member->state == MEMBER_STARTING && !crew->by_number[member->number])
            enlist(crew, member, &logins);
    }
    if (logins.count)
        tree_grow(crew->tree, crew->settings, &logins, false);
    words_clear(&logins);
    announce_hosts(crew);
    if (!any_left)
        crew->ops->failed(crew->owner, "no host is left");
}

/* It is the first of the hosts, except where a scheduler was to start them all and one did not. */
static struct member *find_culprit(const struct crew *crew, struct host_range hosts,
                                   const char *why)
{
    const char *name = strstr(why, " on ") ? strstr(why, " on ") + strlen(" on ") : "";
    for (uint32_t number = hosts.first; host_range_has(hosts, number); number++) {
        struct member *member = crew->by_number[number];
        if (member && starts_with(name, member->name) && name[strlen(member->name)] == ':')
            return member;
    }
    return crew->by_number[hosts.first];
}

static void lose(struct crew *crew, struct host_range hosts, const char *why)
{
    struct member *culprit = find_culprit(crew, hosts, why);
    if (!culprit)
        return;
    for (uint32_t number = hosts.first; host_range_has(hosts, number); number++) {
        if (crew->by_number[number])
            crew->by_number[number]->state = MEMBER_STARTING;
        crew->by_number[number] = NULL;
        *crew->hosts.items[number] = '\0';
    }
    culprit->state = MEMBER_LOST;
    culprit->loss = xstrdup(why);
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, hosts.first);
    pack_u32(body, hosts.count);
    pack_string(body, why);
    tree_send(crew->tree, FRAME_POOL_LOSS, 0, TO_ALL, body);
    timer_start(crew->restart, 0);
    crew->ops->lost(crew->owner, hosts, why);
}

static void on_lost(struct crew *crew, struct reader *in)
{
    struct host_range hosts = {.first = unpack_below(in, (uint32_t)crew->numbered)};
    hosts.count = unpack_below(in, (uint32_t)crew->numbered - hosts.first + 1);
    const char *why = unpack_string(in);
    if (has_started(crew))
        lose(crew, hosts, why);
    else
        crew->ops->failed(crew->owner, why);
}

/* Only starting can go wrong in this way. */
static void on_fault(struct crew *crew, const char *text)
{
    if (!has_started(crew))
        crew->ops->failed(crew->owner, text);
    for (uint32_t number = 0; has_started(crew) && number < crew->numbered; number++) {
        if (crew->by_number[number] && crew->by_number[number]->state == MEMBER_STARTING)
            lose(crew, (struct host_range){number, 1}, text);
    }
}

static void on_report(struct crew *crew, struct reader *in)
{
    struct member *member = crew->by_number[unpack_below(in, (uint32_t)crew->numbered)];
    if (!member)
        return;
    member_take_report(member, in);
    crew->reported++;
    if (has_started(crew))
        crew->ops->ready(crew->owner);
}

static void on_frame(void *owner, const struct frame *frame)
{
    struct crew *crew = owner;
    struct reader in = {.rest = frame->body};
    if (frame->type == FRAME_NOTE)
        crew->ops->note(crew->owner, unpack_string(&in));
    else if (crew->dismissed)
        return;
    else if (frame->type == FRAME_LOST)
        on_lost(crew, &in);
    else if (frame->type == FRAME_FAULT)
        on_fault(crew, unpack_string(&in));
    else if (frame->type == FRAME_POOL_REPORT)
        on_report(crew, &in);
    else if (frame_is_pools(frame))
        crew->ops->frame(crew->owner, frame);
}

static void on_progress(void *owner)
{
    const struct crew *crew = owner;
    crew->ops->progressed(crew->owner);
}

struct crew *crew_create(struct event_base *loop, const struct settings *settings,
                         struct members *members, const struct crew_ops *ops, void *owner)
{
    static const struct tree_ops tree_ops = {.deliver = on_frame, .progressed = on_progress};
    struct crew *crew = xmalloc(sizeof *crew);
    *crew = (struct crew){.settings = settings,
                          .members = members,
                          .ops = ops,
                          .owner = owner,
                          .restart = timer_new(loop, on_restart, crew)};
    struct words logins = {0};
    for (size_t i = 0; i < members->count; i++)
        enlist(crew, &members->all[i], &logins);
    crew->tree = tree_create_root(loop, settings, &logins, members->all[0].forked, &tree_ops, crew);
    words_clear(&logins);
    announce_hosts(crew);
    return crew;
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
    tree_destroy(crew->tree);
    watch_destroy(crew->restart);
    words_clear(&crew->hosts);
    free(crew->by_number);
    free(crew);
}

struct tree *crew_tree(const struct crew *crew)
{
    return crew->tree;
}

const struct words *crew_hosts(const struct crew *crew)
{
    return &crew->hosts;
}

void crew_dismiss(struct crew *crew)
{
    const bool again = crew->dismissed;
    crew->dismissed = true;
    watch_stop(crew->restart);
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, false);
    pack_u32(body, false);
    tree_send(crew->tree, FRAME_FINISH, EVERY_JOB, TO_ALL, body);
    tree_cancel(crew->tree, again || !has_started(crew));
}

bool crew_is_gone(const struct crew *crew)
{
    return crew->dismissed && tree_is_childless(crew->tree);
}
