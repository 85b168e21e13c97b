#include "launcher/tree/gather.h"

#include <stdlib.h>

#include "util/blob.h"

/* What has arrived of one collective. If that has timed out, its pile stays as a marker: shares
 * that were sent before their hosts heard so are on the way, and must not count for the next. */
struct pile {
    struct gather *gather;
    struct blob *key;
    struct rankset members;
    uint32_t expected; /* members at or beneath this vertex */
    uint32_t arrived;
    struct evbuffer *shares;
    bool overflowed;
    struct watch *deadline; /* at the head */
    uint32_t timed_out;     /* the number of the release that last said so */
    struct pile *next;
};

struct gather {
    struct event_base *loop;
    struct tree *tree;
    const struct roster *roster;
    struct pile *piles;
    uint32_t releases; /* the number of the last one */
};

struct gather *gather_create(struct event_base *loop, struct tree *tree,
                             const struct roster *roster)
{
    struct gather *gather = xmalloc(sizeof *gather);
    *gather = (struct gather){.loop = loop, .tree = tree, .roster = roster};
    return gather;
}

static void pile_destroy(struct pile *pile)
{
    struct pile **place = &pile->gather->piles;
    while (*place != pile)
        place = &(*place)->next;
    *place = pile->next;
    blob_release(pile->key);
    rankset_clear(&pile->members);
    evbuffer_free(pile->shares);
    watch_destroy(pile->deadline);
    free(pile);
}

void gather_destroy(struct gather *gather)
{
    for (struct pile *pile = gather ? gather->piles : NULL, *next; pile; pile = next) {
        next = pile->next;
        pile_destroy(pile);
    }
    free(gather);
}

static void empty(struct pile *pile)
{
    pile->arrived = 0;
    evbuffer_drain(pile->shares, evbuffer_get_length(pile->shares));
    watch_stop(pile->deadline);
    if (!pile->timed_out)
        pile_destroy(pile);
}

static void pass_on(struct pile *pile, enum outcome outcome)
{
    struct gather *gather = pile->gather;
    const bool root = tree_is_root(gather->tree);
    struct evbuffer *body = evbuffer_new();
    pack_span(body, blob_span(pile->key));
    if (root) {
        result_pack(&(struct result){.outcome = outcome, .number = ++gather->releases}, body);
    } else {
        pack_u32(body, gather->releases);
        pack_u32(body, pile->arrived);
    }
    if (outcome == OUTCOME_DONE)
        evbuffer_add_buffer(body, pile->shares);
    else
        pile->timed_out = gather->releases;
    empty(pile);
    tree_send(gather->tree, root ? FRAME_RELEASE : FRAME_SHARE, EVERY_JOB,
              root ? TO_ALL : TO_NEIGHBOUR, body);
}

static void on_deadline(void *pile)
{
    pass_on(pile, OUTCOME_TIMED_OUT);
}

static struct pile *pile_for(struct gather *gather, struct span key)
{
    struct pile *pile = gather->piles;
    while (pile && !blob_equals(pile->key, key))
        pile = pile->next;
    if (pile)
        return pile;
    pile = xmalloc(sizeof *pile);
    *pile = (struct pile){
        .gather = gather,
        .key = blob_copy(key),
        .shares = evbuffer_new(),
        .deadline = timer_new(gather->loop, on_deadline, pile),
        .next = gather->piles,
    };
    rankset_unpack(&pile->members, LAYOUT_MAX_RANKS, &(struct reader){.rest = key});
    pile->expected = roster_count_on(gather->roster, tree_hosts(gather->tree), &pile->members);
    return gather->piles = pile;
}

static void add(struct pile *pile, uint32_t ranks, struct span data)
{
    const size_t size = pile->key->size + evbuffer_get_length(pile->shares) + data.size;
    if (!pile->overflowed && size > FRAME_MAX_BODY - FRAME_HEADER_SIZE) {
        pile->overflowed = true;
        tree_say(pile->gather->tree, FRAME_FAULT,
                 "the ranks' addresses come to more than the limit of 1 GiB");
    }
    if (pile->overflowed)
        return;
    if (data.size)
        evbuffer_add(pile->shares, data.data, data.size);
    pile->arrived += ranks;
    if (pile->arrived >= pile->expected)
        pass_on(pile, OUTCOME_DONE);
}

void gather_add(struct gather *gather, struct span key, const struct share *share)
{
    /* It goes ahead of the share, so the head has it before the collective can end. */
    if (share->timeout_ms) {
        struct evbuffer *body = evbuffer_new();
        pack_span(body, key);
        pack_u32(body, gather->releases);
        pack_u64(body, share->timeout_ms);
        tree_send(gather->tree, FRAME_DEADLINE, EVERY_JOB, TO_HEAD, body);
    }
    add(pile_for(gather, key), share->ranks, share->data);
}

void gather_add_frame(struct gather *gather, const struct frame *frame)
{
    struct reader in = {.rest = frame->body};
    struct pile *pile = pile_for(gather, unpack_span(&in));
    if (unpack_u32(&in) < pile->timed_out)
        return;
    if (frame->type == FRAME_SHARE) {
        const uint32_t ranks = unpack_u32(&in);
        add(pile, ranks, in.rest);
    } else if (!watch_is_pending(pile->deadline)) {
        timer_start(pile->deadline, unpack_u64(&in));
    }
}

void gather_note_release(struct gather *gather, struct span key, const struct result *result)
{
    gather->releases = result->number;
    if (result->outcome == OUTCOME_DONE)
        return;
    struct pile *pile = pile_for(gather, key);
    pile->timed_out = result->number;
    empty(pile);
}

void gather_retire(struct gather *gather, const struct job *job)
{
    const struct rankset gone = {&(struct rank_range){job->id, job->id + job->layout.size}, 1};
    for (struct pile *pile = gather->piles, *next; pile; pile = next) {
        next = pile->next;
        if (rankset_meet(&gone, &pile->members, &(uint32_t){0}))
            pile_destroy(pile);
    }
}
