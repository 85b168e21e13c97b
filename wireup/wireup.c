#include "wireup/wireup.h"

#include <stdlib.h>

#include "wireup/checkin/protocol.h"
#include "wireup/face.h"

enum {
    MOST_FACES = 3
};

static const struct face *const offers[OFFER_COUNT][MOST_FACES] = {
    [OFFER_AUTO] = {&checkin_face, &pmi_descriptor_face, &pmix_lazy_face},
    [OFFER_PMIX] = {&checkin_face, &pmix_eager_face},
    [OFFER_PMI] = {&checkin_face, &pmi_descriptor_face},
    [OFFER_PORT] = {&checkin_face, &pmi_port_face},
    [OFFER_NONE] = {&checkin_face},
    [OFFER_LAZY_PMIX] = {&checkin_face, &pmix_lazy_face},
};

struct wireup {
    const struct face *const *faces;
    void *states[MOST_FACES];
    size_t count;
};

void wireup_forget_outer_job(struct env *env)
{
    static const char *const rendezvous[] = {
        "PMI_*",
        "PMIX_BFROP_BUFFER_TYPE",
        "PMIX_DSTORE_*",
        "PMIX_GDS_MODULE",
        "PMIX_HOSTNAME",
        "PMIX_ID",
        "PMIX_NAMESPACE",
        "PMIX_PTL_MODULE",
        "PMIX_RANK",
        "PMIX_SECURITY_MODE",
        "PMIX_SERVER_*",
        "PMIX_SYSTEM_TMPDIR",
        "PMIX_VERSION",
        "MPIRUN_HOST",
        "MPIRUN_ID",
        "MPIRUN_NPROCS",
        "MPIRUN_PORT",
        "MPIRUN_PROCESSES",
        "MPIRUN_RANK",
        /* What Open MPI's own launchers leave, and their ranks would follow home. */
        "OMPI_MCA_ess*",
        "OMPI_MCA_orte_hnp_uri",
        "OMPI_MCA_orte_local_daemon_uri",
        "OMPI_MCA_orte_launch",
        NULL,
    };
    env_remove(env, rendezvous, NULL);
}

struct wireup *wireup_create(struct exchange *exchange, enum wireup_offer offer, struct env *env,
                             struct error *error)
{
    struct wireup *wireup = xmalloc(sizeof *wireup);
    *wireup = (struct wireup){.faces = offers[offer]};
    for (size_t i = 0; i < MOST_FACES && wireup->faces[i]; i++, wireup->count++) {
        wireup->states[i] = wireup->faces[i]->create(exchange, env, error);
        if (!wireup->states[i]) {
            wireup_destroy(wireup);
            return NULL;
        }
    }
    return wireup;
}

void wireup_destroy(struct wireup *wireup)
{
    if (!wireup)
        return;
    for (size_t i = 0; i < wireup->count; i++)
        wireup->faces[i]->destroy(wireup->states[i]);
    free(wireup);
}

int wireup_prepare_rank(struct wireup *wireup, uint32_t rank, struct env *env, int *fd,
                        struct error *error)
{
    for (size_t i = 0; i < wireup->count; i++) {
        const struct face *face = wireup->faces[i];
        if (face->prepare_rank && face->prepare_rank(wireup->states[i], rank, env, fd, error) < 0)
            return -1;
    }
    return 0;
}

void wireup_settle(struct wireup *wireup, uint32_t rank)
{
    for (size_t i = 0; i < wireup->count; i++) {
        if (wireup->faces[i]->settle)
            wireup->faces[i]->settle(wireup->states[i], rank);
    }
}

void wireup_mourn(struct wireup *wireup, uint32_t process)
{
    for (size_t i = 0; i < wireup->count; i++) {
        if (wireup->faces[i]->mourn)
            wireup->faces[i]->mourn(wireup->states[i], process);
    }
}

void wireup_receive(struct wireup *wireup, struct span message)
{
    for (size_t i = 0; i < wireup->count; i++) {
        if (wireup->faces[i]->receive)
            wireup->faces[i]->receive(wireup->states[i], message);
    }
}

uint16_t wireup_checkin_port(const struct env *env)
{
    return (uint16_t)strtoul(env_get(env, CHECKIN_PORT_VARIABLE), NULL, 10);
}
