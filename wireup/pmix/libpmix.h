/* libpmix's headers. The module is written for libpmix 4.2, and this adds what 3.2 to 4.1 lack. */
#pragma once

#include <pmix.h>
#include <pmix_server.h>

/* A rank may have a newer libpmix than ours, so these have the values of the PMIx Standard 4. */
#if PMIX_VERSION_MAJOR < 4
#define PMIx_Get_attribute_name(key) (key)
#define PMIX_APP_ARGV "pmix.app.argv"
#define PMIX_PACKAGE_RANK "pmix.pkgrank"
#define PMIX_PSET_NAME "pmix.pset.nm"
#define PMIX_QUERY_NUM_PSETS "pmix.qry.psetnum"
#define PMIX_QUERY_PSET_MEMBERSHIP "pmix.qry.pmems"
#define PMIX_QUERY_PSET_NAMES "pmix.qry.psets"
#define PMIX_QUERY_SUPPORTED_KEYS "pmix.qry.keys"
#define PMIX_REINCARNATION "pmix.reinc"
#define PMIX_RANK_LOCAL_PEERS (UINT32_MAX - 4)
#define PMIX_ERR_PARTIAL_SUCCESS (-52)
#define PMIX_ERR_DUPLICATE_KEY (-53)
#define PMIX_EVENT_JOB_END (-145)
#define PMIX_ERR_JOB_FAILED_TO_LAUNCH (-181)
#define PMIX_ERR_JOB_NON_ZERO_TERM (-187)
#define PMIX_ERR_PROC_TERM_WO_SYNC (-200)
#define PMIX_EVENT_PROC_TERMINATED (-201)
#endif
#ifndef PMIX_INFO_REQD_PROCESSED
#define PMIX_INFO_REQD_PROCESSED 4
#endif
#ifndef PMIX_LOCAL_COLLECTIVE_STATUS
#define PMIX_LOCAL_COLLECTIVE_STATUS "pmix.loc.col.st"
#endif
#ifndef PMIX_NODE_OVERSUBSCRIBED
#define PMIX_NODE_OVERSUBSCRIBED "pmix.ndosub"
#endif

#if PMIX_NUMERIC_VERSION < 0x00040200
#define PMIx_Value_destruct(value) PMIX_VALUE_DESTRUCT(value)
#define PMIx_Data_array_destruct(array) PMIX_DATA_ARRAY_DESTRUCT((pmix_data_array_t *)(array))

/* info_list.c */
#define PMIx_Info_list_start info_list_start
#define PMIx_Info_list_add info_list_add
#define PMIx_Info_list_xfer info_list_xfer
#define PMIx_Info_list_convert info_list_convert
#define PMIx_Info_list_release info_list_release
void *info_list_start(void);
void info_list_add(void *list, const char *key, const void *value, pmix_data_type_t type);
void info_list_xfer(void *list, const pmix_info_t *info);
void info_list_convert(void *list, pmix_data_array_t *array);
void info_list_release(void *list);
#endif
