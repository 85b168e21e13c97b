/* What libpmix may ask of us. Each group is in the file of its name. The upcalls, whose types
 * pmix_server.h gives, come on libpmix's thread, and the rest is called on the loop. */
#ifndef WIREUP_PMIX_SERVE_H
#define WIREUP_PMIX_SERVE_H

#include "wireup/pmix/terms.h"
#include "wireup/pmix/upcall.h"

#define UPCALL(type, name) __typeof__(*(pmix_server_##type##_fn_t)NULL) name

/* The first word of a message between hosts. */
enum message_type {
    MESSAGE_FETCH,
    MESSAGE_FETCHED,
    MESSAGE_EVENT,
};

/* Where libpmix listens on 127.0.0.1, or 0. */
uint16_t server_port(void);

UPCALL(fencenb, collective_fence);
UPCALL(connect, collective_connect);
UPCALL(disconnect, collective_disconnect);
UPCALL(grp, collective_group);

/* One rank's data, on demand. */
UPCALL(dmodex_req, modex_fetch);
void modex_start(struct hub *hub);
void modex_stop(void);
void modex_receive(enum message_type type, struct reader *in);
void modex_rank_exited(void);
void modex_job_ended(void);

UPCALL(spawn, spawn_request);

UPCALL(publish, names_publish);
UPCALL(lookup, names_look_up);
UPCALL(unpublish, names_unpublish);

UPCALL(notify_event, events_forward);
void events_receive(const struct hub *hub, struct reader *in);
void events_tell_of_death(const struct exchange *survivors, uint32_t process);
void events_tell_of_end(const struct hub *hub, const struct exchange_job *job);

UPCALL(query, query_answer);

UPCALL(log, control_log);
UPCALL(job_control, control_job);

UPCALL(tool_connection, tools_admit);

#endif
