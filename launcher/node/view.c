#include "launcher/node/view.h"

#include <stdlib.h>

static void show(struct view *view, uint32_t host)
{
    const struct job *job = &view->job;
    const struct request *request = &job->request;
    uint32_t node = 0;
    while (node < job->layout.nodes.count && job->hosts[node] != host)
        node++;
    uint32_t local_size;
    view->local_ranks = layout_ranks_on(&job->layout, node, &local_size);
    view->programs = xcalloc(request->program_count, sizeof *view->programs);
    for (uint32_t i = 0, first = 0; i < request->program_count; i++) {
        const struct program *program = &request->programs[i];
        view->programs[i] = (struct exchange_program){
            first, program->count, &program->argv,
            program->directory ? program->directory : job->directory, program->set};
        first += program->count;
    }
    view->name = job->spawn ? xasprintf("%s.%u", job->name, job->spawn) : xstrdup(job->name);
    /* Open MPI 5 numbers a job by what follows the @. It hashes any other name to 16 bits. */
    view->secret_name = xasprintf("%s@%u", job->secret_name, job->spawn + 1);
    view->shown = (struct exchange_job){
        .id = job->id,
        .parent = job->spawn ? job->parent : NOBODY,
        .name = view->name,
        .secret_name = view->secret_name,
        .layout = &job->layout,
        .hosts = job->hosts,
        .node_ranks = job->node_ranks,
        .programs = view->programs,
        .program_count = request->program_count,
        .universe_size = job->universe_size,
        .preputs = &job->preputs,
        .local_size = local_size,
        .local_ranks = view->local_ranks,
        .node = node,
        .tools_pid = request->settings.pmix_tools ? job->launcher_pid : 0,
        .warn_after_ms = request->settings.warn_after_ms,
    };
}

struct view *view_create(const struct frame *frame, uint32_t host)
{
    struct reader in = {.rest = frame->body};
    struct view *view = xmalloc(sizeof *view);
    *view = (struct view){.job.id = frame->job, .held = unpack_u32(&in)};
    job_unpack(&view->job, &in);
    if (in.failed) {
        view_destroy(view);
        return NULL;
    }
    show(view, host);
    return view;
}

void view_destroy(struct view *view)
{
    if (!view)
        return;
    free(view->name);
    free(view->secret_name);
    free(view->programs);
    free(view->local_ranks);
    job_clear(&view->job);
    free(view);
}
