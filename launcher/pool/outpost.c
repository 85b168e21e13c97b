#include "launcher/pool/outpost.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/node/jobdir.h"
#include "launcher/node/keeper.h"
#include "launcher/plan/local.h"
#include "launcher/pool/hatch.h"
#include "launcher/pool/member.h"
#include "launcher/pool/message.h"
#include "util/blob.h"
#include "util/channel.h"
#include "util/fd.h"

enum {
    KEPT_BYTES = 2048
};

/* A job that has been admitted. Its keeper and daemon are gone when both channels have closed. */
struct guest {
    struct outpost *outpost;
    uint32_t job;
    struct blob *terms; /* the body of its FRAME_POOL_ADMIT, until the keeper is forked */
    uint32_t caller;    /* the tunnel's near end */
    int socket;
    struct channel *link;
    struct channel *complaints;
    char *last_words;
    struct hatch *hatch;
    bool evicted;
    LIST_ENTRY(guest) peers;
};

struct outpost {
    struct event_base *loop;
    struct tree *tree;
    struct words hosts;
    struct watch *trim;
    LIST_HEAD(, guest) guests;
};

static struct evbuffer *body_from(const struct outpost *outpost)
{
    struct evbuffer *body = evbuffer_new();
    pack_u32(body, tree_hosts(outpost->tree).first);
    return body;
}

struct outpost *outpost_create(struct event_base *loop, struct tree *tree)
{
    struct outpost *outpost = xmalloc(sizeof *outpost);
    *outpost =
        (struct outpost){.loop = loop, .tree = tree, .trim = timer_new(loop, heap_trim, NULL)};
    struct error error;
    struct evbuffer *body = body_from(outpost);
    if (member_pack_report(body, &error) == 0) {
        tree_send(tree, FRAME_POOL_REPORT, 0, TO_HEAD, body);
        return outpost;
    }
    char *host = local_host_name();
    tree_say(tree, FRAME_FAULT, "%s: %s", host, error.text);
    free(host);
    evbuffer_free(body);
    return outpost;
}

static void guest_destroy(struct guest *guest)
{
    LIST_REMOVE(guest, peers);
    blob_release(guest->terms);
    channel_destroy(guest->link);
    channel_destroy(guest->complaints);
    hatch_destroy(guest->hatch, NULL);
    free(guest->last_words);
    free(guest);
}

void outpost_destroy(struct outpost *outpost)
{
    if (!outpost)
        return;
    for (struct guest *guest = LIST_FIRST(&outpost->guests), *next; guest; guest = next) {
        next = LIST_NEXT(guest, peers);
        guest_destroy(guest);
    }
    words_clear(&outpost->hosts);
    watch_destroy(outpost->trim);
    free(outpost);
}

static void end_tunnel(const struct outpost *outpost, uint32_t job, uint32_t caller,
                       const char *words)
{
    struct evbuffer *body = body_from(outpost);
    pack_string(body, words);
    tree_send(outpost->tree, FRAME_TUNNEL_END, job, caller, body);
}

static void vacate(struct guest *guest)
{
    timer_start(guest->outpost->trim, HATCH_TRIM_MS);
    tree_send(guest->outpost->tree, FRAME_POOL_VACATED, guest->job, TO_HEAD,
              body_from(guest->outpost));
    guest_destroy(guest);
}

static void close_one(struct guest *guest, struct channel **channel)
{
    channel_destroy(*channel);
    *channel = NULL;
    if (guest->link || guest->complaints)
        return;
    end_tunnel(guest->outpost, guest->job, guest->caller, guest->last_words);
    if (guest->evicted)
        vacate(guest);
}

static void on_link_received(void *owner)
{
    const struct guest *guest = owner;
    struct evbuffer *body = body_from(guest->outpost);
    evbuffer_add_buffer(body, channel_input(guest->link));
    tree_send(guest->outpost->tree, FRAME_TUNNEL_UP, guest->job, guest->caller, body);
}

static void on_link_closed(void *owner)
{
    struct guest *guest = owner;
    close_one(guest, &guest->link);
}

static void on_complaint(void *owner)
{
    struct evbuffer *words = channel_input(((struct guest *)owner)->complaints);
    if (evbuffer_get_length(words) > KEPT_BYTES)
        evbuffer_drain(words, evbuffer_get_length(words) - KEPT_BYTES);
}

static void on_complaints_closed(void *owner)
{
    struct guest *guest = owner;
    const struct span words = span_of(channel_input(guest->complaints));
    guest->last_words = xstrndup(words.data, words.size);
    close_one(guest, &guest->complaints);
}

static _Noreturn void become_keeper(const struct blob *terms, int link, int complaints, int hatch)
{
    struct reader in = {.rest = {terms->data, terms->size}};
    struct reader limits = {.rest = unpack_span(&in)};
    /* The job's directory goes inside ours, so that our keeper can clean up for its keeper. */
    const char *directory = getenv(JOBDIR_VARIABLE);
    if (unpack_u32(&in))
        clearenv();
    for (uint32_t left = unpack_count(&in, sizeof left); left > 0; left--)
        putenv((char *)unpack_string(&in));
    if (directory)
        setenv(JOBDIR_VARIABLE, directory, true);
    dup2(link, STDIN_FILENO);
    dup2(link, STDOUT_FILENO);
    dup2(complaints, STDERR_FILENO);
    limits_assume(&limits);
    keeper_run(hatch);
}

static int fork_keeper(struct guest *guest, struct error *error)
{
    static const struct channel_ops link_ops = {on_link_received, NULL, on_link_closed};
    static const struct channel_ops complaint_ops = {on_complaint, NULL, on_complaints_closed};
    struct outpost *outpost = guest->outpost;
    int link[2] = {-1, -1};
    int complaints[2] = {-1, -1};
    int hatch[2] = {-1, -1};
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) == 0 &&
        pipe2(complaints, O_CLOEXEC) == 0 && hatch_make_sockets(hatch) == 0)
        pid = fork();
    if (pid == 0)
        become_keeper(guest->terms, link[1], complaints[1], hatch[1]);
    fd_close(&link[1]);
    fd_close(&complaints[1]);
    fd_close(&hatch[1]);
    if (pid < 0) {
        fd_close(&link[0]);
        fd_close(&complaints[0]);
        fd_close(&hatch[0]);
        return FAIL_ERRNO(error, "the pool cannot create a process");
    }
    fd_set_nonblocking(link[0]);
    fd_set_nonblocking(complaints[0]);
    guest->socket = link[0];
    guest->link = channel_create(outpost->loop, link[0], link[0], &link_ops, guest);
    guest->complaints = channel_create(outpost->loop, complaints[0], -1, &complaint_ops, guest);
    guest->hatch =
        hatch_create(outpost->loop, outpost->tree, &outpost->hosts, guest->job, hatch[0]);
    blob_release(guest->terms);
    guest->terms = NULL;
    return 0;
}

static void open_tunnel(struct outpost *outpost, struct guest *guest, uint32_t job, uint32_t caller)
{
    struct error error = {"the pool has no place for the job there"};
    if (guest && guest->terms && fork_keeper(guest, &error) == 0)
        guest->caller = caller;
    else
        end_tunnel(outpost, job, caller, error.text);
}

/* The keeper takes this for the end of its link, and cleans up. */
static void hang_up(const struct guest *guest)
{
    if (guest->link)
        shutdown(guest->socket, SHUT_WR);
}

static void note_loss(struct outpost *outpost, struct reader *in)
{
    struct host_range hosts = {.first = unpack_u32(in)};
    hosts.count = unpack_u32(in);
    const char *why = unpack_string(in);
    for (struct guest *guest = LIST_FIRST(&outpost->guests); guest;
         guest = LIST_NEXT(guest, peers)) {
        if (guest->hatch)
            hatch_lose(guest->hatch, hosts, why);
        if (host_range_has(hosts, guest->caller))
            hang_up(guest);
    }
}

static void deliver_to_guest(struct guest *guest, const struct frame *frame)
{
    if (frame->type == FRAME_POOL_EVICT) {
        guest->evicted = true;
        hang_up(guest);
        if (!guest->link && !guest->complaints)
            vacate(guest);
    } else if (frame->type != FRAME_TUNNEL_DOWN && guest->hatch) {
        hatch_deliver(guest->hatch, frame);
    } else if (!frame->body.size) {
        hang_up(guest);
    } else if (guest->link) {
        evbuffer_add(channel_output(guest->link), frame->body.data, frame->body.size);
    }
}

void outpost_deliver(struct outpost *outpost, const struct frame *frame)
{
    struct reader in = {.rest = frame->body};
    struct guest *guest = LIST_FIRST(&outpost->guests);
    while (guest && guest->job != frame->job)
        guest = LIST_NEXT(guest, peers);
    if (frame->type == FRAME_POOL_HOSTS) {
        words_clear(&outpost->hosts);
        unpack_words(&in, &outpost->hosts);
    } else if (frame->type == FRAME_POOL_LOSS) {
        note_loss(outpost, &in);
    } else if (frame->type == FRAME_POOL_ADMIT) {
        guest = xmalloc(sizeof *guest);
        *guest =
            (struct guest){.outpost = outpost, .job = frame->job, .terms = blob_copy(frame->body)};
        LIST_INSERT_HEAD(&outpost->guests, guest, peers);
    } else if (frame->type == FRAME_TUNNEL_OPEN) {
        open_tunnel(outpost, guest, frame->job, unpack_u32(&in));
    } else if (guest) {
        deliver_to_guest(guest, frame);
    }
}
