#include "launcher/pool/member.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/agents/surroundings.h"
#include "util/channel.h"
#include "util/fd.h"
#include "util/module.h"

static void forget_report(struct member *member)
{
    struct topology *topology = &member->topology;
    for (size_t i = 0; i < topology->gpu_count; i++)
        rankset_clear(&topology->gpus[i].near);
    rankset_clear(&topology->memory);
    free(topology->gpus);
    free(topology->cpus);
    *topology = (struct topology){.taken = topology->taken};
    env_clear(&member->surroundings);
}

void members_clear(struct members *members)
{
    for (struct member *member = members->all; member < members->all + members->count; member++) {
        forget_report(member);
        taken_clear(&member->topology.taken);
        free(member->login);
        free(member->loss);
    }
    free(members->all);
    *members = (struct members){0};
}

static void pack_topology(const struct topology *topology, struct evbuffer *out)
{
    pack_u32(out, (uint32_t)topology->cpu_count);
    for (size_t i = 0; i < topology->cpu_count; i++) {
        pack_u32(out, topology->cpus[i].number);
        pack_u32(out, topology->cpus[i].memory);
        for (size_t level = 0; level < LEVELS; level++)
            pack_u32(out, topology->cpus[i].objects[level]);
    }
    pack_u32(out, (uint32_t)topology->gpu_count);
    for (size_t i = 0; i < topology->gpu_count; i++) {
        pack_u32(out, topology->gpus[i].vendor);
        rankset_pack(&topology->gpus[i].near, out);
    }
    rankset_pack(&topology->memory, out);
}

static void unpack_topology(struct topology *topology, struct reader *in)
{
    topology->cpu_count = unpack_count(in, sizeof(struct cpu));
    topology->cpus = xcalloc(topology->cpu_count, sizeof *topology->cpus);
    for (size_t i = 0; i < topology->cpu_count; i++) {
        topology->cpus[i].number = unpack_u32(in);
        topology->cpus[i].memory = unpack_u32(in);
        for (size_t level = 0; level < LEVELS; level++)
            topology->cpus[i].objects[level] = unpack_u32(in);
    }
    topology->gpu_count = unpack_count(in, sizeof(uint32_t));
    topology->gpus = xcalloc(topology->gpu_count, sizeof *topology->gpus);
    for (size_t i = 0; i < topology->gpu_count; i++) {
        topology->gpus[i].vendor = unpack_below(in, GPU_VENDORS);
        rankset_unpack(&topology->gpus[i].near, INT32_MAX, in);
    }
    rankset_unpack(&topology->memory, INT32_MAX, in);
}

static int pack_report(struct evbuffer *out, struct error *error)
{
    const struct topology_module *hwloc = module_load("topology", error);
    if (!hwloc)
        return -1;
    struct topology topology = {0};
    struct env surroundings = {0};
    const int result = hwloc->load(&topology, true, false, error);
    surroundings_localize(&surroundings);
    pack_topology(&topology, out);
    pack_words(out, &surroundings.entries);
    env_clear(&surroundings);
    hwloc->clear(&topology);
    return result;
}

/* Writes the report, or else why there is none. */
static _Noreturn void write_report(int fd)
{
    struct error error;
    struct evbuffer *report = evbuffer_new();
    if (pack_report(report, &error) < 0) {
        dprintf(fd, "%s", error.text);
        _exit(1);
    }
    while (evbuffer_get_length(report) && evbuffer_write(report, fd) > 0)
        continue;
    _exit(0);
}

/* In a child, because hwloc's libraries would stay mapped, and slow down the forks of every job. */
int member_pack_report(struct evbuffer *out, struct error *error)
{
    int ends[2] = {-1, -1};
    const pid_t pid = pipe(ends) < 0 ? -1 : fork();
    if (pid == 0)
        write_report(ends[1]);
    fd_close(&ends[1]);
    if (pid < 0) {
        fd_close(&ends[0]);
        return FAIL_ERRNO(error, "cannot create a process");
    }
    struct evbuffer *report = evbuffer_new();
    while (buffer_read(report, ends[0], PIPE_BUF) > 0)
        continue;
    fd_close(&ends[0]);
    int status = 0;
    waitpid(pid, &status, 0);
    if (WIFSIGNALED(status))
        error_set(error, "hwloc was killed by %s", signal_name(WTERMSIG(status)));
    else if (status != 0)
        error_set(error, "%.*s", (int)evbuffer_get_length(report), span_of(report).data);
    else
        evbuffer_add_buffer(out, report);
    evbuffer_free(report);
    return status == 0 ? 0 : -1;
}

void member_take_report(struct member *member, struct reader *in)
{
    forget_report(member);
    unpack_topology(&member->topology, in);
    if (!member->forked)
        unpack_words(in, &member->surroundings.entries);
    for (size_t level = 0; level < LEVELS; level++)
        member->size.objects[level] = (uint32_t)topology_count(&member->topology, level);
    const uint32_t cores = member->size.objects[LEVEL_CORE];
    if (!member->slots)
        member->slots = member->max_slots ? MIN(cores, member->max_slots) : cores;
    member->state = MEMBER_UP;
}
