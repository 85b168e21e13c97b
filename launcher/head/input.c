#include "launcher/head/input.h"

void input_init(struct input *input, struct tree *tree, const struct job *job)
{
    const uint32_t target = job->request.settings.stdin_target;
    *input = (struct input){.tree = tree, .job = job->id, .destination = TO_ALL};
    if (target == STDIN_ALL) {
        input->hosts = (uint32_t)job->layout.nodes.count;
    } else if (target != STDIN_NONE) {
        input->hosts = 1;
        input->destination = job->hosts[layout_node_of(&job->layout, target)];
    }
    input->pending = input->hosts;
}

bool input_answered(struct input *input, bool still_reading)
{
    if (input->pending == 0)
        return false;
    input->hosts -= !still_reading;
    return --input->pending == 0 && input->hosts > 0;
}

void input_send(struct input *input, struct span piece)
{
    struct evbuffer *body = evbuffer_new();
    if (piece.size)
        evbuffer_add(body, piece.data, piece.size);
    input->pending = piece.size ? input->hosts : 0;
    tree_send(input->tree, FRAME_INPUT, input->job, input->destination, body);
}
