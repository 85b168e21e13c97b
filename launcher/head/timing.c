#include "launcher/head/timing.h"

#include <stdlib.h>

#include "util/process.h"

/* One thing that every host does, or every rank. */
struct step {
    double first;
    double last;
    uint32_t last_node;
    uint32_t count;
};

struct timing {
    const struct job *job;
    double planned;
    double agents;
    struct step milestones[MILESTONES];
    struct step started;
    struct step exited;
};

struct timing *timing_create(const struct job *job)
{
    struct timing *timing = xmalloc(sizeof *timing);
    *timing = (struct timing){.job = job, .planned = process_age_ms()};
    return timing;
}

void timing_destroy(struct timing *timing)
{
    free(timing);
}

void timing_note_agents(struct timing *timing)
{
    timing->agents = process_age_ms();
}

static void note(struct step *step, uint32_t node)
{
    step->last = process_age_ms();
    step->last_node = node;
    if (step->count++ == 0)
        step->first = step->last;
}

void timing_note_frame(struct timing *timing, const struct frame *frame)
{
    const struct layout *layout = &timing->job->layout;
    struct reader in = {.rest = frame->body};
    if (frame->job != timing->job->id)
        return;
    if (frame->type == FRAME_EXIT)
        note(&timing->exited, layout_node_of(layout, unpack_below(&in, layout->size)));
    if (frame->type != FRAME_STARTED && frame->type != FRAME_MILESTONE)
        return;
    const uint32_t node = unpack_below(&in, (uint32_t)layout->nodes.count);
    note(frame->type == FRAME_STARTED ? &timing->started
                                      : &timing->milestones[unpack_below(&in, MILESTONES)],
         node);
}

static void add_line(struct words *lines, double time, const char *what, const char *host)
{
    words_take(lines, xasprintf("%10.2f ms  %s%s%s", time, what, host ? ", last on " : "",
                                host ? host : ""));
}

static void add_step(const struct timing *timing, const struct step *step, const char *what,
                     struct words *lines)
{
    const struct words *nodes = &timing->job->layout.nodes;
    if (step->count >= nodes->count)
        add_line(lines, step->last, what, nodes->count > 1 ? nodes->items[step->last_node] : NULL);
}

void timing_report(const struct timing *timing, struct words *lines)
{
    const struct words *nodes = &timing->job->layout.nodes;
    const struct step *milestones = timing->milestones;
    add_line(lines, timing->planned, "planned", NULL);
    add_line(lines, timing->agents, "agents started", NULL);
    add_step(timing, &milestones[MILESTONE_READY], "daemons ready", lines);
    add_step(timing, &timing->started, "ranks started", lines);
    if (milestones[MILESTONE_FIRST_IN].count)
        add_line(lines, milestones[MILESTONE_FIRST_IN].first, "first check-in", NULL);
    add_step(timing, &milestones[MILESTONE_ALL_IN], "last check-in", lines);
    add_step(timing, &milestones[MILESTONE_EXCHANGED], "exchange done", lines);
    add_step(timing, &timing->exited, "ranks exited", lines);
    add_line(lines, process_age_ms(), "cleaned up", NULL);
    /* The host that held up the start. */
    const bool checked_in = milestones[MILESTONE_ALL_IN].count == nodes->count;
    const struct step *start = checked_in ? &milestones[MILESTONE_ALL_IN] : &timing->started;
    if (nodes->count > 1 && start->count == nodes->count)
        words_take(lines,
                   xasprintf("the slowest host was %s: its ranks %s %.2f ms after the fastest's",
                             nodes->items[start->last_node], checked_in ? "checked in" : "started",
                             start->last - start->first));
}
