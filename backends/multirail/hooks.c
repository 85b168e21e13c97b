/* The built-in hooks, and the loading of others. */
#include "backends/multirail/hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backends/multirail/clock.h"

static const char *const verbs[] = {
    [MULTIRAIL_SEND] = "send",
    [MULTIRAIL_RECEIVE] = "receive",
    [MULTIRAIL_READ] = "read",
    [MULTIRAIL_WRITE] = "write",
};

struct counters {
    struct multirail_layer layer;
    uint64_t operations[MULTIRAIL_WRITE + 1];
    uint64_t bytes[MULTIRAIL_WRITE + 1];
    uint64_t busy;
    uint64_t errors;
};

static int count_post(struct multirail_layer *layer, struct multirail_operation *operation)
{
    struct counters *counters = (struct counters *)layer;
    const int result = MULTIRAIL_CALL(layer->below, post, operation);
    if (result == -EAGAIN)
        counters->busy++;
    else if (result < 0)
        counters->errors++;
    return result;
}

static int count_reap(struct multirail_layer *layer, struct multirail_operation **ended,
                      int capacity)
{
    struct counters *counters = (struct counters *)layer;
    const int count = MULTIRAIL_CALL(layer->below, reap, ended, capacity);
    for (int i = 0; i < count; i++) {
        if (ended[i]->result < 0) {
            counters->errors++;
        } else {
            counters->operations[ended[i]->verb]++;
            counters->bytes[ended[i]->verb] += ended[i]->size;
        }
    }
    return count;
}

static void report_counters(struct multirail_layer *layer)
{
    const struct counters *counters = (struct counters *)layer;
    char totals[320], *end = totals;
    for (int verb = MULTIRAIL_SEND; verb <= MULTIRAIL_WRITE; verb++)
        end += sprintf(end, " %ss=%" PRIu64 " %s_bytes=%" PRIu64, verbs[verb],
                       counters->operations[verb], verbs[verb], counters->bytes[verb]);
    fprintf(stderr,
            "multirail counters: rank=%d rail=%d interface=%s%s busy=%" PRIu64 " errors=%" PRIu64
            "\n",
            layer->rank, layer->rail, layer->interface, totals, counters->busy, counters->errors);
    free(layer);
}

static struct multirail_layer *create_counters(void)
{
    static const struct multirail_layer_ops ops = {
        .post = count_post,
        .reap = count_reap,
        .destroy = report_counters,
    };
    struct counters *counters = calloc(1, sizeof *counters);
    if (!counters)
        return NULL;
    counters->layer.ops = &ops;
    return &counters->layer;
}

static void trace(const struct multirail_layer *layer, const char *event,
                  const struct multirail_operation *operation, int result)
{
    fprintf(stderr, "multirail trace: %.6f rank=%d rail=%d %s %s peer=%d size=%zu result=%d\n",
            (double)clock_now() / SECOND, layer->rank, layer->rail, event, verbs[operation->verb],
            operation->peer, operation->size, result);
}

static int trace_post(struct multirail_layer *layer, struct multirail_operation *operation)
{
    const int result = MULTIRAIL_CALL(layer->below, post, operation);
    if (result != -EAGAIN)
        trace(layer, "post", operation, result);
    return result;
}

static int trace_reap(struct multirail_layer *layer, struct multirail_operation **ended,
                      int capacity)
{
    const int count = MULTIRAIL_CALL(layer->below, reap, ended, capacity);
    for (int i = 0; i < count; i++)
        trace(layer, "end", ended[i], ended[i]->result);
    return count;
}

static void destroy_trace(struct multirail_layer *layer)
{
    free(layer);
}

static struct multirail_layer *create_trace(void)
{
    static const struct multirail_layer_ops ops = {
        .post = trace_post,
        .reap = trace_reap,
        .destroy = destroy_trace,
    };
    struct multirail_layer *layer = calloc(1, sizeof *layer);
    if (layer)
        layer->ops = &ops;
    return layer;
}

static int push(struct multirail_layer **top, const char *name, struct reason *reason)
{
    struct multirail_layer *(*create)(void);
    if (strcmp(name, "counters") == 0) {
        create = create_counters;
    } else if (strcmp(name, "trace") == 0) {
        create = create_trace;
    } else if (strchr(name, '/')) {
        void *object = dlopen(name, RTLD_NOW | RTLD_LOCAL);
        create = object ? dlsym(object, "multirail_hook_create") : NULL;
        if (!create)
            return BECAUSE(reason, -ENOENT, "MULTIRAIL_HOOKS: %s", dlerror());
    } else {
        return BECAUSE(reason, -EINVAL,
                       "MULTIRAIL_HOOKS: \"%s\" is not counters, trace or a shared object's path",
                       name);
    }
    struct multirail_layer *layer = create();
    if (!layer)
        return BECAUSE(reason, -EIO, "MULTIRAIL_HOOKS: %s did not start", name);
    const struct multirail_layer_ops *ops = layer->ops;
    *layer = **top;
    layer->ops = ops;
    layer->below = *top;
    *top = layer;
    return 0;
}

int hooks_stack(struct multirail_layer **top, const char *names, struct reason *reason)
{
    char *copy = strdup(names), *rest = copy;
    int result = copy ? 0 : BECAUSE(reason, -ENOMEM, "out of memory");
    while (result == 0 && rest)
        result = push(top, strsep(&rest, ","), reason);
    free(copy);
    return result;
}

void hooks_unstack(struct multirail_layer *top)
{
    while (top) {
        struct multirail_layer *below = top->below;
        top->ops->destroy(top);
        top = below;
    }
}
