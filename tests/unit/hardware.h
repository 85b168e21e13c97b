/* A host with two sockets of four cores of two threads, numbered as Linux does: the threads of core
 * 0 are CPUs 0 and 8. Each socket is a NUMA node with two L2 caches and two GPUs. */
#ifndef TESTS_UNIT_HARDWARE_H
#define TESTS_UNIT_HARDWARE_H

#include <stdlib.h>

#include "launcher/plan/gpus.h"
#include "launcher/plan/plan.h"

enum {
    HARDWARE_ALL = 0xffff
};

/* `allowed` is a mask of CPU numbers. */
static inline int seat_all(struct seat *seats, size_t count, const struct job *job,
                           unsigned allowed, struct error *error)
{
    struct rank_range sockets[2][2] = {{{0, 4}, {8, 12}}, {{4, 8}, {12, 16}}};
    struct gpu gpus[] = {{GPU_NVIDIA, {sockets[1], 2}},
                         {GPU_NVIDIA, {sockets[1], 2}},
                         {GPU_NVIDIA, {sockets[0], 2}},
                         {GPU_NVIDIA, {sockets[0], 2}}};
    struct cpu cpus[16];
    struct topology topology = {.cpus = cpus,
                                .gpus = gpus,
                                .gpu_count = COUNT_OF(gpus),
                                .memory = {&(struct rank_range){0, 2}, 1}};
    for (uint32_t thread = 0; thread < 16; thread++) {
        const uint32_t core = thread / 2;
        const uint32_t number = core + thread % 2 * 8;
        if (allowed >> number & 1)
            cpus[topology.cpu_count++] = (struct cpu){
                number, core / 4, {thread, core, core, core / 2, core / 4, core / 4, core / 4}};
    }
    if (bind_cpus(seats, count, job, &topology, error) < 0)
        return -1;
    return bind_gpus(seats, count, job, &topology, &job->env, error);
}

/* Empty seats for a node's ranks. */
static inline struct seat *seats_on(const struct job *job, uint32_t node, size_t *count)
{
    uint32_t found;
    uint32_t *ranks = layout_ranks_on(&job->layout, node, &found);
    struct seat *seats = xcalloc(found, sizeof *seats);
    for (uint32_t i = 0; i < found; i++)
        seats[i].rank = ranks[i];
    free(ranks);
    *count = found;
    return seats;
}

static inline void seats_destroy(struct seat *seats, size_t count)
{
    for (size_t i = 0; i < count; i++)
        seat_clear(&seats[i]);
    free(seats);
}

/* To a survey, every host has 2 sockets and 4 cores. */
static inline int pretend_survey(const struct plan *plan, struct survey *survey)
{
    survey->hosts = xcalloc(plan->job.layout.nodes.count, sizeof *survey->hosts);
    for (size_t node = 0; node < plan->job.layout.nodes.count; node++)
        survey->hosts[node] = (struct host_size){{[LEVEL_CORE] = 4, [LEVEL_SOCKET] = 2}};
    return 0;
}

#endif
