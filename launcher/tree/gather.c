#include "launcher/tree/gather.h"

#include <stdlib.h>

struct pile {
    enum collective_kind kind;
    struct rankset members;
    uint32_t expected; /* members at or beneath this vertex */
    uint32_t arrived;
    struct evbuffer *body; /* of the frame to be sent */
    bool overflowed;
    struct pile *next;
};

struct gather {
    struct tree *tree;
    const struct job *job;
    struct pile *piles;
};

struct gather *gather_create(struct tree *tree, const struct job *job)
{
    struct gather *gather = xmalloc(sizeof *gather);
    *gather = (struct gather){.tree = tree, .job = job};
    return gather;
}

static struct pile *pile_create(const struct gather *gather, const struct share *share)
{
    struct pile *pile = xmalloc(sizeof *pile);
    *pile = (struct pile){
        .kind = share->kind,
        .expected = job_count_ranks_on(gather->job, tree_hosts(gather->tree), share->members),
        .body = evbuffer_new(),
    };
    rankset_add_set(&pile->members, share->members);
    pack_u32(pile->body, pile->kind);
    rankset_pack(&pile->members, pile->body);
    pack_u32(pile->body, pile->expected);
    return pile;
}

/* Unlinks and frees a pile, and returns its body. */
static struct evbuffer *pile_take(struct pile **place)
{
    struct pile *pile = *place;
    struct evbuffer *body = pile->body;
    *place = pile->next;
    rankset_clear(&pile->members);
    free(pile);
    return body;
}

void gather_destroy(struct gather *gather)
{
    if (!gather)
        return;
    while (gather->piles)
        evbuffer_free(pile_take(&gather->piles));
    free(gather);
}

void gather_add(struct gather *gather, const struct share *share)
{
    struct pile **place = &gather->piles;
    while (*place &&
           ((*place)->kind != share->kind || !rankset_equal(&(*place)->members, share->members)))
        place = &(*place)->next;
    if (!*place)
        *place = pile_create(gather, share);
    struct pile *pile = *place;
    if (!pile->overflowed && evbuffer_get_length(pile->body) + share->data.size > FRAME_MAX_BODY) {
        pile->overflowed = true;
        tree_say(gather->tree, FRAME_FAULT,
                 "the ranks' addresses come to more than the limit of 1 GiB");
    }
    if (pile->overflowed)
        return;
    evbuffer_add(pile->body, share->data.data, share->data.size);
    pile->arrived += share->ranks;
    if (pile->arrived < pile->expected)
        return;
    if (tree_is_root(gather->tree))
        tree_send(gather->tree, FRAME_RELEASE, gather->job->id, TO_ALL, pile_take(place));
    else
        tree_send(gather->tree, FRAME_SHARE, gather->job->id, TO_NEIGHBOUR, pile_take(place));
}

bool share_unpack(struct share *share, struct rankset *members, const struct job *job,
                  struct span body)
{
    struct reader in = {.rest = body};
    share->kind = unpack_below(&in, COLLECTIVE_KINDS);
    rankset_unpack(members, job->layout.size, &in);
    share->members = members;
    share->ranks = unpack_u32(&in);
    share->data = in.rest;
    return !in.failed;
}

void gather_add_frame(struct gather *gather, const struct frame *frame)
{
    struct share share;
    struct rankset members = {0};
    if (share_unpack(&share, &members, gather->job, frame->body))
        gather_add(gather, &share);
    rankset_clear(&members);
}
