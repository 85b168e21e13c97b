/* The PMI-1 protocol. It does no I/O: it takes a client's bytes and adds replies to a buffer. */
#ifndef WIREUP_PMI_SERVER_H
#define WIREUP_PMI_SERVER_H

#include "wireup/exchange.h"

struct pmi_server;
struct pmi_client;

/* Gives the buffer for a client's next reply. */
typedef struct evbuffer *pmi_output_fn(void *connection);

struct pmi_server *pmi_server_create(struct exchange *exchange, pmi_output_fn *output);
void pmi_server_destroy(struct pmi_server *server);

/* A client on a port has no rank, -1, until it has named one. */
struct pmi_client *pmi_client_create(struct pmi_server *server, int rank, void *connection);
void pmi_client_destroy(struct pmi_client *client);
int pmi_client_rank(const struct pmi_client *client);

/* Serves the whole lines in `input`. A breach of the protocol fails the exchange. */
void pmi_client_feed(struct pmi_client *client, struct evbuffer *input);

#endif
