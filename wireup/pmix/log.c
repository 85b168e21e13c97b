#include "wireup/pmix/log.h"

#include <stdlib.h>

#include "wireup/pmix/upcall.h"

struct log_request {
    uint32_t rank;
    struct words texts[2]; /* for stdout, for stderr */
    pmix_op_cbfunc_t done;
    void *context;
};

static void run_log(struct exchange *exchange, void *argument)
{
    struct log_request *request = argument;
    pmix_status_t status = PMIX_ERR_NOT_SUPPORTED;
    for (size_t stream = 0; stream < COUNT_OF(request->texts); stream++) {
        struct words *texts = &request->texts[stream];
        for (size_t i = 0; i < texts->count; i++, status = PMIX_SUCCESS)
            exchange->ops->print(exchange->owner, request->rank, stream == 1, texts->items[i]);
        words_clear(texts);
    }
    if (request->done)
        request->done(status, request->context);
    free(request);
}

void log_print(const pmix_proc_t *client, const pmix_info_t data[], size_t data_count,
               const pmix_info_t directives[], size_t directive_count, pmix_op_cbfunc_t done,
               void *context)
{
    (void)directives, (void)directive_count;
    struct log_request *request = xmalloc(sizeof *request);
    *request = (struct log_request){.rank = client->rank, .done = done, .context = context};
    for (const pmix_info_t *item = data; item < data + data_count; item++) {
        const bool to_stderr = PMIX_CHECK_KEY(item, PMIX_LOG_STDERR);
        if ((to_stderr || PMIX_CHECK_KEY(item, PMIX_LOG_STDOUT)) &&
            item->value.type == PMIX_STRING && item->value.data.string)
            words_add(&request->texts[to_stderr], item->value.data.string);
    }
    upcall_post(run_log, request);
}
