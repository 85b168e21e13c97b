/* Sends stdin to the hosts that have readers, a piece at a time. */
#ifndef LAUNCHER_HEAD_INPUT_H
#define LAUNCHER_HEAD_INPUT_H

#include "launcher/tree/tree.h"

struct input {
    struct tree *tree;
    uint32_t job;
    uint32_t destination;
    uint32_t hosts;   /* that still have a reader */
    uint32_t pending; /* that have yet to ask for more */
};

void input_init(struct input *input, struct tree *tree, const struct job *job);

/* A host has taken the last piece. True if it is time for the next. */
bool input_answered(struct input *input, bool still_reading);
void input_send(struct input *input, struct span piece);

#endif
