/* Stands between the parsers and the system, so that no input can read a file, look up a name, load
 * a library or start a process. The linker's --wrap sends the calls here. */
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "launcher/agents/choice.h"
#include "launcher/node/part.h"
#include "launcher/plan/context.h"
#include "launcher/plan/local.h"
#include "launcher/request/document.h"
#include "launcher/tree/child.h"
#include "util/module.h"
#include "util/textfile.h"

#define STAND_IN(name) __typeof__(name) pretend_##name __asm__("__wrap_" #name)
#define REAL(name) __typeof__(name) real_##name __asm__("__real_" #name)

STAND_IN(textfile_load);
STAND_IN(textfile_read);
STAND_IN(module_load);
STAND_IN(local_identify);
STAND_IN(agent_choose);
STAND_IN(context_transform_names);
STAND_IN(child_start);
STAND_IN(part_create);
REAL(textfile_load);
REAL(textfile_read);

/* These have no stand-in: a target that gets to one is at fault. */
#define FORBIDDEN(name)                                                                            \
    void forbid_##name(void) __asm__("__wrap_" #name);                                             \
    void forbid_##name(void)                                                                       \
    {                                                                                              \
        REQUIRE(!"a target calls no " #name);                                                      \
    }

FORBIDDEN(fork)
FORBIDDEN(clone)
FORBIDDEN(socket)
FORBIDDEN(kill)

extern const struct yaml_module rollcall_yaml_module;

static char the_file[32];

void world_set_file(struct span contents)
{
    static int fd = -1;
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(the_file, sizeof the_file, "/proc/self/fd/%d", fd);
    }
    REQUIRE(ftruncate(fd, 0) == 0);
    REQUIRE(pwrite(fd, contents.data, contents.size, 0) == (ssize_t)contents.size);
}

struct evbuffer *pretend_textfile_load(const char *path, unsigned most_mib, struct error *error)
{
    (void)path;
    return real_textfile_load(the_file, most_mib, error);
}

int pretend_textfile_read(const char *path, unsigned most_mib, textfile_line_fn *take, void *owner,
                          struct error *error)
{
    (void)path;
    return real_textfile_read(the_file, most_mib, take, owner, error);
}

const void *pretend_module_load(const char *name, struct error *error)
{
    if (strcmp(name, "yaml") == 0)
        return &rollcall_yaml_module;
    error_set(error, "there is no module %s here", name);
    return NULL;
}

void pretend_local_identify(struct hosts *hosts)
{
    struct host *first = NULL;
    for (size_t i = 0; i < hosts->count; i++) {
        struct host *host = hosts->all[i];
        host->local = local_is_loopback(host->name);
        host->same = host->local ? first : NULL;
        first = host->local && !first ? host : first;
    }
}

int pretend_agent_choose(struct plan *plan, const struct allocation *allocation,
                         struct error *error)
{
    (void)allocation;
    (void)error;
    plan->job.request.settings.agent = AGENT_SSH;
    return 0;
}

int pretend_context_transform_names(struct job *job, struct error *error)
{
    (void)job;
    return FAIL(error, "there is no sed here");
}

static int links[WORLD_LINKS];
static size_t link_count;

struct event_base *world_loop(void)
{
    static struct event_base *loop;
    struct error error;
    return loop ? loop : (loop = xchecked(loop_create(&error)));
}

int world_open_link(void)
{
    int ends[2];
    if (link_count == WORLD_LINKS)
        return -1;
    signal(SIGPIPE, SIG_IGN);
    REQUIRE(pipe2(ends, O_NONBLOCK | O_CLOEXEC) == 0);
    links[link_count++] = ends[1];
    return ends[0];
}

void world_write(uint32_t link, struct evbuffer *bytes)
{
    while (link < link_count && evbuffer_write(bytes, links[link]) > 0)
        event_base_loop(world_loop(), EVLOOP_NONBLOCK);
    evbuffer_drain(bytes, evbuffer_get_length(bytes));
}

void world_close_links(void)
{
    while (link_count)
        close(links[--link_count]);
}

struct child *pretend_child_start(struct event_base *loop, const struct agent *agent,
                                  struct launch *launch, const struct child_ops *ops, void *tag)
{
    (void)agent;
    struct child *child = child_expect(loop, launch->settings, "host", ops, tag);
    const int link = world_open_link();
    REQUIRE(link < 0 || child_adopt(child, "host", link));
    return child;
}

struct part *pretend_part_create(struct hub *hub, struct tree *tree, struct view *view,
                                 watch_fn *progressed, void *owner)
{
    (void)hub, (void)tree, (void)view, (void)progressed, (void)owner;
    return NULL;
}
