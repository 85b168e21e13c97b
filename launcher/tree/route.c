/* Where each frame goes, and the credit that output moves on. */
#include "launcher/tree/vertex.h"

#include <stdlib.h>

#include "util/blob.h"

void route_grant(struct link *link, uint32_t bytes)
{
    struct evbuffer *out = link_output(link);
    frame_pack_header(&(struct frame){FRAME_CREDIT, 0, TO_NEIGHBOUR, {NULL, sizeof bytes}}, out);
    pack_u32(out, bytes);
}

static void repay(struct branch *branch)
{
    struct link *link = child_link(branch->child);
    if (link && tree_has_room(branch->tree) && branch->owed >= branch->window / 4) {
        route_grant(link, branch->owed);
        branch->owed = 0;
    }
}

static void pass_up(struct tree *tree, const struct frame *frame)
{
    if (tree->parent)
        frame_pack(frame, link_output(tree->parent));
    else if (frame->type == FRAME_LISTENING)
        growth_direct_callers(tree, frame->body);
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

void route_pump(struct tree *tree)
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

void route_frame(struct tree *tree, const struct frame *frame)
{
    const bool for_us = tree->parent && frame->to == tree->hosts.first;
    if (!for_us && (frame->to == TO_ALL || host_range_has(tree->hosts, frame->to)))
        pass_down(tree, frame);
    else if (!for_us)
        pass_up(tree, frame);
    if (for_us || (tree->parent && frame->to == TO_ALL))
        tree->ops->deliver(tree->owner, frame);
}

void route_from_child(void *tag, const struct frame *frame)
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
        route_frame(tree, frame);
    }
}

void tree_send(struct tree *tree, enum frame_type type, uint32_t job, uint32_t to,
               struct evbuffer *body)
{
    route_frame(tree, &(struct frame){type, job, to, body ? span_of(body) : (struct span){"", 0}});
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
        route_pump(tree);
}
