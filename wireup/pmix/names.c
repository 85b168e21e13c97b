/* PMIx_Publish, PMIx_Lookup and PMIx_Unpublish. */
#include "wireup/pmix/serve.h"

#include <stdlib.h>
#include <string.h>

static const char *const directives[] = {
    PMIX_RANGE, PMIX_PERSISTENCE, PMIX_TIMEOUT, PMIX_WAIT, PMIX_USERID, PMIX_GRPID, NULL,
};

static bool is_directive(const pmix_info_t *item)
{
    for (const char *const *key = directives; *key; key++) {
        if (PMIX_CHECK_KEY(item, *key))
            return true;
    }
    return false;
}

static enum name_scope scope_of(uint32_t range)
{
    return range == PMIX_RANGE_NAMESPACE    ? SCOPE_OF_JOB
           : range == PMIX_RANGE_LOCAL      ? SCOPE_OF_HOST
           : range == PMIX_RANGE_PROC_LOCAL ? SCOPE_OF_PROCESS
                                            : SCOPE_OF_LAUNCH;
}

static enum name_lifetime lifetime_of(uint32_t persistence)
{
    return persistence == PMIX_PERSIST_FIRST_READ ? UNTIL_READ
           : persistence == PMIX_PERSIST_PROC     ? UNTIL_PROCESS_ENDS
           : persistence == PMIX_PERSIST_APP      ? UNTIL_JOB_ENDS
                                                  : UNTIL_UNPUBLISHED;
}

pmix_status_t names_publish(const pmix_proc_t *caller, const pmix_info_t info[], size_t info_count,
                            pmix_op_cbfunc_t done, void *context)
{
    struct upcall *publish = upcall_create(caller, NULL, 0, context);
    struct name name = {.scope = scope_of(info_number(info, info_count, PMIX_RANGE)),
                        .lifetime = lifetime_of(info_number(info, info_count, PMIX_PERSISTENCE))};
    for (const pmix_info_t *item = info; item < info + info_count; item++) {
        if (is_directive(item))
            continue;
        /* Text stays text, for PMI's clients to find. */
        struct evbuffer *value = evbuffer_new();
        name.typed = item->value.type != PMIX_STRING || !item->value.data.string;
        if (name.typed)
            terms_pack(&item->value, 1, PMIX_VALUE, value);
        else
            evbuffer_add(value, item->value.data.string, strlen(item->value.data.string));
        name.key = item->key;
        name.value = span_of(value);
        name_pack(&name, publish->data);
        evbuffer_free(value);
    }
    publish->done.op = done;
    return upcall_post_call(publish, SERVICE_PUBLISH);
}

static void add_keys(struct words *words, char *const *keys)
{
    while (keys && *keys)
        words_add(words, *keys++);
}

static void finish_lookup(struct upcall *lookup)
{
    pmix_pdata_t *found = xcalloc(lookup->proc_count, sizeof *found);
    struct reader in = {.rest = span_of(lookup->data)};
    for (size_t i = 0; i < lookup->proc_count; i++) {
        struct name name;
        name_unpack(&name, &in);
        found[i].proc = lookup->procs[i];
        PMIX_LOAD_KEY(found[i].key, name.key);
        if (name.typed)
            terms_unpack(&found[i].value, 1, PMIX_VALUE, &name.value);
        else
            found[i].value =
                (pmix_value_t){PMIX_STRING, {.string = xstrndup(name.value.data, name.value.size)}};
    }
    lookup->done.lookup(lookup->status, found, lookup->proc_count, lookup->context);
    for (size_t i = 0; i < lookup->proc_count; i++)
        PMIx_Value_destruct(&found[i].value);
    free(found);
}

static void on_found(void *context, const struct result *result)
{
    struct upcall *lookup = context;
    for (struct reader in = {.rest = result->data}; in.rest.size;) {
        struct name name;
        name_unpack(&name, &in);
        APPEND(lookup->procs, lookup->proc_count, terms_proc(upcalls_hub(), name.publisher));
    }
    upcall_end_with(lookup, result);
}

pmix_status_t names_look_up(const pmix_proc_t *caller, char **keys, const pmix_info_t info[],
                            size_t info_count, pmix_lookup_cbfunc_t done, void *context)
{
    struct lookup wanted = {.timeout_ms = 1000ULL * info_number(info, info_count, PMIX_TIMEOUT)};
    add_keys(&wanted.keys, keys);
    /* It is how many keys to wait for, with 0 or a plain true for all. */
    const pmix_value_t *wait = info_find(info, info_count, PMIX_WAIT);
    const uint32_t some = info_number(info, info_count, PMIX_WAIT);
    if (wait && (wait->type != PMIX_BOOL || wait->data.flag))
        wanted.needed = some ? some : UINT32_MAX;
    struct upcall *lookup = upcall_create(caller, NULL, 0, context);
    lookup_pack(&wanted, lookup->data);
    words_clear(&wanted.keys);
    lookup->answered = on_found;
    lookup->finish = finish_lookup;
    lookup->done.lookup = done;
    return upcall_post_call(lookup, SERVICE_LOOKUP);
}

pmix_status_t names_unpublish(const pmix_proc_t *caller, char **keys, const pmix_info_t info[],
                              size_t info_count, pmix_op_cbfunc_t done, void *context)
{
    (void)info, (void)info_count;
    struct upcall *unpublish = upcall_create(caller, NULL, 0, context);
    struct words words = {0};
    add_keys(&words, keys);
    pack_words(unpublish->data, &words);
    words_clear(&words);
    unpublish->done.op = done;
    return upcall_post_call(unpublish, SERVICE_UNPUBLISH);
}
