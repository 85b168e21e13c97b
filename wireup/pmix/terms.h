/* Between PMIx's terms and ours: names of processes, statuses, and lists of attributes. */
#ifndef WIREUP_PMIX_TERMS_H
#define WIREUP_PMIX_TERMS_H

#include <pmix.h>

#include "wireup/hub.h"

/* NULL if it is over, or never was one of ours. */
const struct exchange_job *terms_job(const struct hub *hub, const char *namespace_name);

/* NOBODY unless it is one rank of a job. */
uint32_t terms_process(const struct hub *hub, const pmix_proc_t *proc);

/* False if any of them is not known. */
bool terms_add_processes(const struct hub *hub, const pmix_proc_t *procs, size_t count,
                         struct rankset *processes);

/* Without its job, a process has no name. */
pmix_proc_t terms_proc(const struct hub *hub, uint32_t process);
pmix_proc_t terms_rank(const struct exchange_job *job, pmix_rank_t rank);

pmix_status_t terms_status(enum outcome outcome);

/* Each gives NULL, 0 or false for an attribute that is missing or of another type. */
const pmix_value_t *info_find(const pmix_info_t *info, size_t count, const char *key);
const char *info_text(const pmix_info_t *info, size_t count, const char *key);
uint32_t info_number(const pmix_info_t *info, size_t count, const char *key);
bool info_flag(const pmix_info_t *info, size_t count, const char *key);

/* Whether the caller has marked as required an attribute that is not among `served`, which ends in
 * NULL. */
bool info_demands_more(const pmix_info_t *info, size_t count, const char *const *served);

void list_add_u32(void *list, const char *key, uint32_t value);
void list_add_flag(void *list, const char *key, bool value);

/* These two consume the list that they are given last. */
void list_add_list(void *list, const char *key, void *inner);
pmix_data_array_t *list_to_array(void *list);

/* Takes what list_to_array made, and suits libpmix as a callback. */
void array_release(void *array);

/* Values as libpmix packs them. */
bool terms_pack(const void *values, size_t count, pmix_data_type_t type, struct evbuffer *out);
bool terms_unpack(void *values, size_t count, pmix_data_type_t type, struct span *rest);

#endif
