#include "launcher/plan/job.h"

#include <stdlib.h>
#include <sys/param.h>

#include "launcher/request/options.h"
#include "wireup/wireup.h"

void job_pack(const struct job *job, struct evbuffer *out)
{
    const struct request *request = &job->request;
    pack_string(out, job->name);
    pack_string(out, job->secret_name);
    pack_u32(out, job->spawn);
    pack_u32(out, job->parent);
    pack_words(out, &job->preputs);
    options_pack(SCOPE_LAUNCH, &request->settings, out);
    pack_u32(out, (uint32_t)request->program_count);
    for (size_t i = 0; i < request->program_count; i++) {
        pack_words(out, &request->programs[i].argv);
        options_pack(SCOPE_PROGRAM, &request->programs[i], out);
    }
    layout_pack(&job->layout, out);
    for (size_t node = 0; node < job->layout.nodes.count; node++) {
        pack_u32(out, job->hosts[node]);
        if (job->spawn)
            pack_u32(out, job->node_ranks[node]);
    }
    pack_u32(out, job->universe_size);
    pack_words(out, &job->rank_slots);
    pack_string(out, job->first_address);
    pack_words(out, &job->env.entries);
    pack_u32(out, job->launcher_pid);
    pack_string(out, job->directory);
    pack_u32(out, job->umask);
    pack_u32(out, job->one_output);
    pack_u32(out, job->on_terminal);
    pack_u32(out, job->rows);
    pack_u32(out, job->columns);
}

void job_unpack(struct job *job, struct reader *in)
{
    struct request *request = &job->request;
    job->name = xstrdup(unpack_string(in));
    job->secret_name = xstrdup(unpack_string(in));
    job->spawn = unpack_u32(in);
    job->parent = unpack_u32(in);
    unpack_words(in, &job->preputs);
    options_unpack(SCOPE_LAUNCH, &request->settings, in);
    request->program_count = unpack_count(in, sizeof(uint32_t));
    request->programs = xcalloc(request->program_count, sizeof *request->programs);
    uint64_t ranks = 0;
    for (size_t i = 0; i < request->program_count; i++) {
        unpack_words(in, &request->programs[i].argv);
        options_unpack(SCOPE_PROGRAM, &request->programs[i], in);
        in->failed |= request->programs[i].argv.count == 0;
        ranks += request->programs[i].count;
    }
    layout_unpack(&job->layout, in);
    job->hosts = xcalloc(job->layout.nodes.count, sizeof *job->hosts);
    job->node_ranks = xcalloc(job->layout.nodes.count, sizeof *job->node_ranks);
    for (size_t node = 0; node < job->layout.nodes.count; node++) {
        job->hosts[node] = unpack_u32(in);
        job->node_ranks[node] = job->spawn ? unpack_u32(in) : 0;
    }
    job->universe_size = unpack_u32(in);
    unpack_words(in, &job->rank_slots);
    job->first_address = xstrdup(unpack_string(in));
    unpack_words(in, &job->env.entries);
    job->launcher_pid = unpack_u32(in);
    job->directory = xstrdup(unpack_string(in));
    job->umask = unpack_u32(in);
    job->one_output = unpack_u32(in);
    job->on_terminal = unpack_u32(in);
    job->rows = unpack_u32(in);
    job->columns = unpack_u32(in);
    in->failed |= ranks != job->layout.size || request->settings.offer >= OFFER_COUNT ||
                  job->id + ranks > LAYOUT_MAX_RANKS || job->preputs.count % 2 ||
                  (job->rank_slots.count && job->rank_slots.count < ranks);
}

void job_clear(struct job *job)
{
    free(job->name);
    free(job->secret_name);
    request_clear(&job->request);
    layout_clear(&job->layout);
    free(job->hosts);
    free(job->node_ranks);
    words_clear(&job->preputs);
    words_clear(&job->rank_slots);
    free(job->first_address);
    env_clear(&job->env);
    free(job->directory);
    *job = (struct job){0};
}

void job_shed(struct job *job)
{
    while (job->request.program_count)
        program_clear(&job->request.programs[--job->request.program_count]);
    env_clear(&job->env);
    env_clear(&job->request.settings.env);
    words_clear(&job->preputs);
}

const struct program *job_program_of(const struct job *job, uint32_t rank)
{
    const struct program *program = job->request.programs;
    for (; rank >= program->count; program++)
        rank -= program->count;
    return program;
}

struct rankset job_ranks_among(const struct job *job, const struct rankset *processes)
{
    struct rankset ranks = {0};
    for (size_t i = 0; i < processes->range_count; i++) {
        const struct rank_range *range = &processes->ranges[i];
        if (range->end > job->id)
            rankset_add_range(&ranks, MAX(range->first, job->id) - job->id,
                              MIN(range->end - job->id, job->layout.size));
    }
    return ranks;
}

uint32_t job_count_ranks_on(const struct job *job, struct host_range hosts,
                            const struct rankset *among)
{
    const struct layout *layout = &job->layout;
    uint32_t count = 0;
    for (size_t i = 0; i < layout->block_count; i++) {
        if (host_range_has(hosts, job->hosts[layout->blocks[i].node]))
            count += layout_overlap(layout, &layout->blocks[i], among);
    }
    return count;
}
