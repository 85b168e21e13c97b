/* PMI-1 and PMI-2 for one job. It does no I/O: it takes a client's bytes and adds replies to a
 * buffer. */
#ifndef WIREUP_PMI_SERVER_H
#define WIREUP_PMI_SERVER_H

#include "wireup/exchange.h"

struct pmi_server;
struct pmi_client;

/* Gives the buffer for a client's next reply. */
typedef struct evbuffer *pmi_output_fn(void *connection);

struct pmi_server *pmi_server_create(struct exchange *exchange, pmi_output_fn *output);

/* After its clients. */
void pmi_server_destroy(struct pmi_server *server);

/* A rank of this host has exited. */
void pmi_server_note_exit(struct pmi_server *server, uint32_t rank);

/* A process of any job has failed, and the launch goes on without it. */
void pmi_server_mourn(struct pmi_server *server, uint32_t process);

/* A client on a port has no rank, -1, until it has named one. */
struct pmi_client *pmi_client_create(struct pmi_server *server, int rank, void *connection);
void pmi_client_destroy(struct pmi_client *client);
int pmi_client_rank(const struct pmi_client *client);

/* Serves the whole messages in `input`. A breach of the protocol fails the exchange. */
void pmi_client_feed(struct pmi_client *client, struct evbuffer *input);

#endif
