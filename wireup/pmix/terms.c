#include "wireup/pmix/terms.h"

#include <stdlib.h>
#include <string.h>

const struct exchange_job *terms_job(const struct hub *hub, const char *namespace_name)
{
    for (size_t i = 0; i < hub->job_count; i++) {
        if (strcmp(hub->jobs[i]->secret_name, namespace_name) == 0)
            return hub->jobs[i];
    }
    return NULL;
}

uint32_t terms_process(const struct hub *hub, const pmix_proc_t *proc)
{
    const struct exchange_job *job = terms_job(hub, proc->nspace);
    return job && proc->rank < job->layout->size ? job->id + proc->rank : NOBODY;
}

bool terms_add_processes(const struct hub *hub, const pmix_proc_t *procs, size_t count,
                         struct rankset *processes)
{
    for (const pmix_proc_t *proc = procs; proc < procs + count; proc++) {
        const struct exchange_job *job = terms_job(hub, proc->nspace);
        if (job && proc->rank == PMIX_RANK_WILDCARD) {
            rankset_add_range(processes, job->id, job->id + job->layout->size);
        } else if (job && proc->rank == PMIX_RANK_LOCAL_PEERS) {
            for (uint32_t i = 0; i < job->local_size; i++)
                rankset_add(processes, job->id + job->local_ranks[i]);
        } else if (job && proc->rank < job->layout->size) {
            rankset_add(processes, job->id + proc->rank);
        } else {
            return false;
        }
    }
    return true;
}

pmix_proc_t terms_rank(const struct exchange_job *job, pmix_rank_t rank)
{
    pmix_proc_t proc;
    PMIX_LOAD_PROCID(&proc, job->secret_name, rank);
    return proc;
}

pmix_proc_t terms_proc(const struct hub *hub, uint32_t process)
{
    const struct exchange_job *job = hub_job_of(hub, process);
    return job ? terms_rank(job, process - job->id) : (pmix_proc_t){.rank = PMIX_RANK_UNDEF};
}

pmix_status_t terms_status(enum outcome outcome)
{
    static const pmix_status_t statuses[OUTCOMES] = {
        [OUTCOME_DONE] = PMIX_SUCCESS,
        [OUTCOME_REFUSED] = PMIX_ERR_BAD_PARAM,
        [OUTCOME_NOT_FOUND] = PMIX_ERR_NOT_FOUND,
        [OUTCOME_DUPLICATE] = PMIX_ERR_DUPLICATE_KEY,
        [OUTCOME_TIMED_OUT] = PMIX_ERR_TIMEOUT,
        [OUTCOME_DESERTED] = PMIX_ERR_PROC_TERM_WO_SYNC,
    };
    return statuses[outcome];
}

const pmix_value_t *info_find(const pmix_info_t *info, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++) {
        if (PMIX_CHECK_KEY(&info[i], key))
            return &info[i].value;
    }
    return NULL;
}

const char *info_text(const pmix_info_t *info, size_t count, const char *key)
{
    const pmix_value_t *value = info_find(info, count, key);
    return value && value->type == PMIX_STRING ? value->data.string : NULL;
}

uint32_t info_number(const pmix_info_t *info, size_t count, const char *key)
{
    const pmix_value_t *value = info_find(info, count, key);
    switch (value ? value->type : PMIX_UNDEF) {
    case PMIX_UINT8:
    case PMIX_DATA_RANGE:
    case PMIX_PERSIST:
        return value->data.uint8;
    case PMIX_UINT16:
        return value->data.uint16;
    case PMIX_INT:
    case PMIX_INT32:
        return value->data.int32 < 0 ? 0 : (uint32_t)value->data.int32;
    case PMIX_UINT:
    case PMIX_UINT32:
    case PMIX_PROC_RANK:
        return value->data.uint32;
    case PMIX_SIZE:
        return (uint32_t)value->data.size;
    case PMIX_INT64:
    case PMIX_UINT64:
        return (uint32_t)value->data.uint64;
    default:
        return 0;
    }
}

bool info_flag(const pmix_info_t *info, size_t count, const char *key)
{
    const pmix_value_t *value = info_find(info, count, key);
    return value && (value->type == PMIX_UNDEF || (value->type == PMIX_BOOL && value->data.flag));
}

bool info_demands_more(const pmix_info_t *info, size_t count, const char *const *served)
{
    for (size_t i = 0; i < count; i++) {
        const char *const *key = served;
        while (*key && !PMIX_CHECK_KEY(&info[i], *key))
            key++;
        if (!*key && info[i].flags & PMIX_INFO_REQD && !(info[i].flags & PMIX_INFO_REQD_PROCESSED))
            return true;
    }
    return false;
}

void list_add_u32(void *list, const char *key, uint32_t value)
{
    PMIx_Info_list_add(list, key, &value, PMIX_UINT32);
}

void list_add_flag(void *list, const char *key, bool value)
{
    PMIx_Info_list_add(list, key, &value, PMIX_BOOL);
}

pmix_data_array_t *list_to_array(void *list)
{
    pmix_data_array_t *array = xcalloc(1, sizeof *array);
    PMIx_Info_list_convert(list, array);
    PMIx_Info_list_release(list);
    return array;
}

void array_release(void *array)
{
    PMIx_Data_array_destruct(array);
    free(array);
}

void list_add_list(void *list, const char *key, void *inner)
{
    pmix_data_array_t *array = list_to_array(inner);
    PMIx_Info_list_add(list, key, array, PMIX_DATA_ARRAY);
    array_release(array);
}

bool terms_pack(const void *values, size_t count, pmix_data_type_t type, struct evbuffer *out)
{
    pmix_data_buffer_t buffer = {0};
    const bool packed =
        PMIx_Data_pack(NULL, &buffer, (void *)values, (int32_t)count, type) == PMIX_SUCCESS;
    if (packed)
        evbuffer_add(out, buffer.base_ptr, buffer.bytes_used);
    free(buffer.base_ptr);
    return packed;
}

bool terms_unpack(void *values, size_t count, pmix_data_type_t type, struct span *rest)
{
    char *start = (char *)rest->data;
    pmix_data_buffer_t buffer = {start, start + rest->size, start, rest->size, rest->size};
    if (PMIx_Data_unpack(NULL, &buffer, values, &(int32_t){(int32_t)count}, type) != PMIX_SUCCESS)
        return false;
    *rest = (struct span){buffer.unpack_ptr, rest->size - (size_t)(buffer.unpack_ptr - start)};
    return true;
}
