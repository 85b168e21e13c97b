/* The handle, its requests, and who drives progress: the caller while it keeps calling, and a
 * thread while it does not. So a rank that is computing still serves reads and answers probes, and
 * a rank that is communicating has the rails to itself. */
#include "backends/multirail/engine.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "backends/multirail/rest.h"

/* How long the caller may be away before the thread steps in. */
#define ABSENCE (10 * MILLISECOND)

/* An answer that takes longer may be from a peer that is waiting for this core. */
#define YIELD_AFTER (25 * MICROSECOND)

void engine_fail(struct multirail *engine, int result, const char *format, ...)
{
    if (engine->failure)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(engine->reason.text, sizeof engine->reason.text, format, arguments);
    va_end(arguments);
    engine->failure = result;
}

void *engine_allocate(struct multirail *engine, size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        engine_fail(engine, -ENOMEM, "out of memory");
    return memory;
}

int request_create(struct multirail *engine, enum multirail_verb verb, int rank,
                   struct multirail_request **created)
{
    const bool from_anyone = verb == MULTIRAIL_RECEIVE && rank == MULTIRAIL_ANY_SOURCE;
    if (!from_anyone && (rank < 0 || rank >= engine->size))
        return -EINVAL;
    struct peer *peer = from_anyone ? NULL : peer_get(engine, rank);
    if (engine->failure)
        return engine->failure;
    struct multirail_request *request = malloc(sizeof *request);
    if (!request)
        return -ENOMEM;
    *request = (struct multirail_request){
        .engine = engine, .verb = verb, .peer = peer, .status.peer = rank, .result = -EINPROGRESS};
    if (peer)
        peer->requests++;
    LIST_INSERT_HEAD(&engine->requests, request, of_engine);
    *created = request;
    return 0;
}

void request_move(struct multirail_request *request, struct requests *queue)
{
    if (request->queue)
        TAILQ_REMOVE(request->queue, request, of_queue);
    if (queue)
        TAILQ_INSERT_TAIL(queue, request, of_queue);
    request->queue = queue;
}

void request_finish(struct multirail_request *request, int result)
{
    request_move(request, NULL);
    request_unpin(request);
    if (request->peer)
        request->peer->requests--;
    request->result = result;
}

void requests_finish(struct requests *queue, int result)
{
    while (!TAILQ_EMPTY(queue))
        request_finish(TAILQ_FIRST(queue), result);
}

/* A provider cannot call back a single read or write. Closing the endpoints is the one way to give
 * the caller its buffers back, which is why a dead link ends the whole handle. */
static void halt(struct multirail *engine, int result)
{
    if (engine->halted)
        return;
    engine->halted = true;
    for (int rail = 0; rail < engine->lane_count; rail++) {
        provider_halt(engine->lanes[rail].provider);
        lane_set_news(&engine->lanes[rail], true);
    }
    struct multirail_request *request;
    LIST_FOREACH (request, &engine->requests, of_engine)
        if (!multirail_done(request))
            request_finish(request, result);
}

void engine_enter(struct multirail *engine)
{
    pthread_mutex_lock(&engine->lock);
}

int engine_leave(struct multirail *engine, int result)
{
    const int failure = engine->failure;
    if (failure)
        halt(engine, failure);
    pthread_mutex_unlock(&engine->lock);
    return failure ? failure : result;
}

/* Gives the next rail its turn. True if it had work. */
static bool drive_next(struct multirail *engine, bool by_thread)
{
    struct lane *lane = &engine->lanes[engine->next_lane];
    if (++engine->next_lane == engine->lane_count)
        engine->next_lane = 0;
    const bool has_work = lane_poll(lane);
    lane_handle(lane);
    if (has_work || !by_thread)
        lane_set_news(lane, by_thread);
    return has_work;
}

static void keep_time(struct multirail *engine, int64_t now)
{
    if (now >= engine->next_tick && !engine->failure)
        peers_tick(engine);
    if (engine->failure)
        halt(engine, engine->failure);
}

static bool drive_all(struct multirail *engine, int64_t now, bool by_thread)
{
    bool worked = false;
    keep_time(engine, now);
    for (int turn = 0; turn < engine->lane_count; turn++)
        worked |= drive_next(engine, by_thread);
    return worked;
}

static void watch_lanes(struct rest *rest, struct multirail *engine)
{
    for (int rail = 0; rail < engine->lane_count; rail++)
        rest_watch_lane(rest, &engine->lanes[rail]);
}

static void attend(struct multirail *engine)
{
    atomic_store_explicit(&engine->attended, true, memory_order_relaxed);
}

int engine_run_until(struct multirail *engine, bool (*condition)(const void *), const void *subject,
                     int timeout_ms)
{
    if (condition(subject))
        return 0;
    int64_t now = clock_now(), worked_at = now;
    const int64_t deadline = clock_deadline(now, timeout_ms);
    for (;; now = clock_now()) {
        attend(engine);
        keep_time(engine, now);
        if (engine->failure)
            return engine->failure;
        /* Asking another rail costs a system call, which an answer should not wait for. */
        bool worked = false;
        for (int turn = 0; turn < engine->lane_count; turn++) {
            worked |= drive_next(engine, false);
            if (condition(subject))
                return 0;
        }
        if (now >= deadline)
            return -EINPROGRESS;
        if (worked) {
            worked_at = now;
        } else if (now - worked_at > REST_SPIN) {
            struct rest rest = {.descriptors = (struct pollfd[RAILS_MAX]){{0}}};
            watch_lanes(&rest, engine);
            rest_take(&rest, now - worked_at, MIN(deadline, engine->next_tick) - now);
        } else if (now - worked_at > YIELD_AFTER) {
            sched_yield();
        }
    }
}

int multirail_progress(struct multirail *rails)
{
    attend(rails);
    engine_enter(rails);
    drive_all(rails, clock_now(), false);
    return engine_leave(rails, 0);
}

bool multirail_done(const struct multirail_request *request)
{
    return request->result != -EINPROGRESS;
}

static bool is_done(const void *request)
{
    return multirail_done(request);
}

int multirail_wait(struct multirail_request *request, int timeout_ms,
                   struct multirail_status *status)
{
    struct multirail *engine = request->engine;
    engine_enter(engine);
    engine_run_until(engine, is_done, request, timeout_ms);
    const int result = request->result;
    if (result != -EINPROGRESS) {
        if (status)
            *status = request->status;
        LIST_REMOVE(request, of_engine);
        free(request);
    }
    engine_leave(engine, 0);
    return result;
}

/* The thread never spins: its core is the caller's, who is presumably using it. */
static void *stand_in(void *argument)
{
    struct multirail *engine = argument;
    int64_t worked_at = clock_now();
    while (!engine->stopping && !engine->failure) {
        struct rest rest = {.descriptors = (struct pollfd[RAILS_MAX + 1]){{0}}};
        rest_watch_fd(&rest, engine->stop_fd);
        if (atomic_exchange(&engine->attended, false)) {
            rest_take(&rest, 0, ABSENCE);
            worked_at = clock_now() - ABSENCE;
            continue;
        }
        engine_enter(engine);
        const int64_t now = clock_now();
        if (engine->attended || drive_all(engine, now, true)) {
            worked_at = now;
            rest.needless = true;
        } else {
            watch_lanes(&rest, engine);
        }
        /* The caller may come back, have something deferred, and leave again. */
        const int64_t at_most = MIN(engine->next_tick - now, 10 * ABSENCE);
        engine_leave(engine, 0);
        rest_take(&rest, REST_SPIN + now - worked_at, at_most);
    }
    return NULL;
}

struct multirail *engine_create(const struct rollcall *job)
{
    struct multirail *engine = calloc(1, sizeof *engine);
    struct peer **peers = calloc(rollcall_size(job), sizeof *peers);
    if (!engine || !peers) {
        free(engine);
        free(peers);
        return NULL;
    }
    engine->job = job;
    engine->rank = rollcall_rank(job);
    engine->size = rollcall_size(job);
    engine->peers = peers;
    engine->stop_fd = -1;
    for (int rail = 0; rail < RAILS_MAX; rail++)
        engine->lanes[rail].engine = engine;
    TAILQ_INIT(&engine->receives);
    TAILQ_INIT(&engine->unexpected);
    pthread_mutex_init(&engine->lock, NULL);
    return engine;
}

int engine_start(struct multirail *engine, struct reason *reason)
{
    if ((engine->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return BECAUSE(reason, -EMFILE, "eventfd: %s", strerror(errno));
    /* The program's signal handlers expect to run in its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int failure = pthread_create(&engine->thread, NULL, stand_in, engine);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return BECAUSE(reason, -failure, "cannot start a thread: %s", strerror(failure));
    engine->has_thread = true;
    return 0;
}

void engine_destroy(struct multirail *engine)
{
    if (!engine)
        return;
    if (engine->has_thread) {
        engine->stopping = true;
        eventfd_write(engine->stop_fd, 1);
        pthread_join(engine->thread, NULL);
    }
    halt(engine, -ECANCELED);
    struct multirail_request *request = LIST_FIRST(&engine->requests), *next;
    for (; request; request = next) {
        next = LIST_NEXT(request, of_engine);
        free(request);
    }
    regions_clear(engine);
    arrivals_clear(&engine->unexpected);
    peers_clear(engine);
    for (int rail = 0; rail < engine->lane_count; rail++)
        lane_close(&engine->lanes[rail]);
    if (engine->stop_fd >= 0)
        close(engine->stop_fd);
    pthread_mutex_destroy(&engine->lock);
    free(engine->peers);
    free(engine);
}
