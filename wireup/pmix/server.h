/* The inside of pmix.so. Functions named upcall_ are called by libpmix on its own thread, and have
 * the types that pmix_server.h gives. The rest are called on the daemon's loop. */
#pragma once

#include "util/blob.h"
#include "wireup/pmix/convert.h"
#include "wireup/pmix/module.h"
#include "wireup/pmix/upcall.h"
#include "wireup/records.h"

#define UPCALL(type, name) __typeof__(*(pmix_server_##type##_fn_t)NULL) name

/* module.c. Where libpmix listens on 127.0.0.1, or 0. */
uint16_t libpmix_port(void);
const struct pmix_setup *libpmix_setup(void);

/* register.c. libpmix serves requests in sequence, so a caller has to `wait` only if it goes on to
 * ask for a rank's variables. Deregistering also removes the files that ranks have asked it to. */
int register_job(const struct wireup_host *host, const struct exchange_job *job, bool wait,
                 struct error *error);
void deregister_job(const struct exchange_job *job, bool wait);
/* Whether the job was registered without its ranks' keys. Other jobs and the oldest clients get
 * those only from libpmix, so for them the keys are registered after all. */
bool register_is_outlined(const struct exchange_job *job);
void register_ranks_after_all(const struct wireup_host *host);
/* libpmix 3 counts a rank less with each program that ends, though the rank may start another. */
void register_size_again(const struct wireup_host *host, const struct exchange_job *job);

/* locality.c. For a list of CPUs, "SK0:L30:CR0-1" and so on, or NULL. */
char *locality_of(const char *cpus);

/* relay.c. relay_add takes over a rank's connection, unless it fails. */
int relay_add(int fd, struct error *error);
/* On libpmix's thread, for a connection to its own port. True if the relay has taken it over. */
bool relay_divert(int fd);
bool relay_is_open(void);
void relay_close(void);

/* peers.c. `to` is a host's number or EVERY_HOST. Receiving is false for a malformed message. */
void peer_message_send(uint32_t to, enum peer_message_type type, visit_fn *visit, const void *body);
bool peer_message_receive(struct span bytes);

/* collective.c */
/* Ends the upcall, and enters those that have waited for it. */
void collective_end(void *upcall, const struct result *result);
UPCALL(fencenb, upcall_fence);
UPCALL(connect, upcall_connect);
UPCALL(disconnect, upcall_disconnect);
#if PMIX_VERSION_MAJOR >= 4
UPCALL(grp, upcall_group);
#endif

/* foreign.c, for collectives that have members in other launches. */
bool foreign_is_among(const struct wireup_host *host, const pmix_proc_t *procs, size_t count);
/* Whether a collective with the same members and tag is open. */
bool foreign_has_entered(const struct upcall *upcall);
/* Ends the upcall. `own` is this host's share in the launch's own part of the collective. */
void foreign_enter(struct wireup_host *host, struct upcall *upcall, const struct share *own);
/* What a process of another launch had put when we last met it, or NULL. */
const struct blob *foreign_modex_of(const pmix_proc_t *proc);
void foreign_stop(void);

/* modex.c */
UPCALL(dmodex_req, upcall_direct_modex);
void modex_start(struct wireup_host *host);
void modex_stop(void);
bool modex_receive_request(uint32_t sender, struct span body);
bool modex_receive_reply(struct span body);
void modex_rank_exited(void);
void modex_process_failed(uint32_t process);
void modex_job_ended(const struct exchange_job *job);

/* events.c */
UPCALL(notify_event, upcall_notify_event);
bool events_receive(struct span body);
/* Has libpmix report the clients of its own port that vanish. */
void events_watch_clients(void);
void events_process_failed(const struct exchange *survivors, uint32_t process);
void events_job_ended(const struct wireup_host *host, const struct exchange_job *job);

/* names.c, control.c, spawn.c, query.c, tools.c */
UPCALL(publish, upcall_publish);
UPCALL(lookup, upcall_lookup);
UPCALL(unpublish, upcall_unpublish);
UPCALL(log, upcall_log);
UPCALL(job_control, upcall_job_control);
UPCALL(spawn, upcall_spawn);
UPCALL(query, upcall_query);
UPCALL(tool_connection, upcall_tool_connected);
