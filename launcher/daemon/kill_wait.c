#include "launcher/daemon/kill_wait.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "launcher/sched/scheduler.h"
#include "util/helper.h"

enum {
    CLEAN_UP_MS = 500,
    /* The ranks leave at least this much of the time to an epilogue. */
    EPILOGUE_MS = 1000,
    /* Most jobs are gone by then, and do not trouble the scheduler with a question. */
    ASK_AFTER_MS = 4500,
    ANSWER_MS = 4000,
    /* Signals so close together are one, which has reached the hosts in turn. */
    SAME_SIGNAL_MS = 2000,
};

struct kill_wait {
    const struct kill_delay *delay;
    const struct agent_context *context;
    watch_fn *over;
    void *owner;
    struct watch *timer;
    struct helper *question;
    bool running;
    double start_ms;
    bool known;       /* if not, the length is the scheduler's default */
    uint64_t kept_ms; /* of the scheduler's time, for what follows the ranks */
    uint64_t length_ms;
};

static uint64_t length_for(const struct kill_wait *wait, uint32_t seconds)
{
    const uint64_t total_ms = (uint64_t)seconds * wait->delay->periods * 1000;
    return MAX(total_ms, wait->kept_ms) - wait->kept_ms;
}

/* Finds a line like "KillWait = 30 sec". */
static bool find_seconds(struct span output, const char *key, uint32_t *seconds)
{
    AUTO_FREE char *text = xstrndup(output.size ? output.data : "", output.size);
    AUTO(words_clear) struct words lines = {0};
    words_split(&lines, text, "\n");
    bool found = false;
    for (size_t i = 0; i < lines.count; i++) {
        AUTO(words_clear) struct words words = {0};
        words_split(&words, lines.items[i], " \t=#");
        found |= words.count > 1 && strcasecmp(words.items[0], key) == 0 &&
                 parse_count(words.items[1], INT32_MAX, seconds);
    }
    return found;
}

static int run_question(const void *command, struct error *error)
{
    execl("/bin/sh", "sh", "-c", (const char *)command, (char *)NULL);
    return FAIL_ERRNO(error, "/bin/sh");
}

static void wait_the_rest(struct kill_wait *wait)
{
    const uint64_t passed_ms = (uint64_t)(process_age_ms() - wait->start_ms);
    timer_start(wait->timer, MAX(wait->length_ms, passed_ms) - passed_ms);
}

static void on_answer(void *owner, struct span output, const struct error *failure)
{
    struct kill_wait *wait = owner;
    (void)failure;
    uint32_t seconds;
    if (find_seconds(output, wait->delay->key, &seconds))
        wait->length_ms = length_for(wait, seconds);
    wait->known = true;
    helper_destroy(wait->question);
    wait->question = NULL;
    wait_the_rest(wait);
}

static void on_timer(void *owner)
{
    struct kill_wait *wait = owner;
    if (wait->known) {
        wait->running = false;
        wait->over(wait->owner);
    } else if (!wait->question) {
        const struct helper_task task = {wait->delay->key, run_question, wait->delay->command,
                                         ANSWER_MS};
        wait->question =
            helper_start(wait->context->loop, wait->context->reaper, &task, on_answer, wait);
    }
}

void kill_wait_start(struct kill_wait **slot, int number, const struct agent_context *context,
                     const struct job_settings *settings, watch_fn *over, void *owner)
{
    const struct scheduler *scheduler = scheduler_of_process();
    const struct kill_delay *delay = scheduler ? &scheduler->kill_delay : NULL;
    if (!delay || !delay->periods || (number != SIGTERM && number != delay->first_signal))
        return;
    struct kill_wait *wait = *slot;
    if (!wait) {
        wait = *slot = xmalloc(sizeof *wait);
        *wait = (struct kill_wait){
            .delay = delay,
            .context = context,
            .over = over,
            .owner = owner,
            .timer = timer_new(context->loop, on_timer, wait),
            .known = settings->grace_given,
            .kept_ms =
                delay->early_ms + CLEAN_UP_MS + (settings->scripts.epilogue ? EPILOGUE_MS : 0),
        };
        wait->length_ms = wait->known ? settings->grace_ms : length_for(wait, delay->seconds);
    }
    /* LSF's SIGTERM comes within the time that its SIGINT has started. */
    if (wait->running &&
        (number != delay->first_signal || process_age_ms() - wait->start_ms < SAME_SIGNAL_MS))
        return;
    wait->running = true;
    wait->start_ms = process_age_ms();
    timer_start(wait->timer, wait->known ? wait->length_ms : ASK_AFTER_MS);
}

void kill_wait_destroy(struct kill_wait *wait)
{
    if (!wait)
        return;
    helper_destroy(wait->question);
    watch_destroy(wait->timer);
    free(wait);
}

bool kill_wait_is_running(const struct kill_wait *wait)
{
    return wait && wait->running;
}
