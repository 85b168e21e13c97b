#include "wireup/wireup.h"

#include <stdlib.h>

#include "wireup/checkin/protocol.h"
#include "wireup/container.h"
#include "wireup/pmi/mpich.h"
#include "wireup/pmix/openmpi.h"
#include "wireup/pmix/psm_plugins.h"
#include "wireup/pmix/settings.h"
#include "wireup/probes.h"
#include "wireup/protocol.h"

enum {
    MOST_PROTOCOLS = 3
};

static const struct wireup_protocol *const protocols_by_mode[WIREUP_MODES][MOST_PROTOCOLS] = {
    [WIREUP_AUTO] = {&checkin_protocol, &pmi_protocol, &pmix_protocol},
    [WIREUP_PMIX] = {&checkin_protocol, &pmix_protocol},
    [WIREUP_PMI] = {&checkin_protocol, &pmi_protocol},
    [WIREUP_PORT] = {&checkin_protocol, &pmi_protocol},
    [WIREUP_NONE] = {&checkin_protocol},
    [WIREUP_LAZY_PMIX] = {&checkin_protocol, &pmix_protocol},
};

struct wireup {
    const struct wireup_protocol *const *protocols;
    void *states[MOST_PROTOCOLS];
    size_t count;
};

#define CALL_EACH_PROTOCOL(wireup, function, ...)                                                  \
    for (size_t i = 0; i < (wireup)->count; i++)                                                   \
        if ((wireup)->protocols[i]->function)                                                      \
    (wireup)->protocols[i]->function((wireup)->states[i], ##__VA_ARGS__)

static bool serves(enum wireup_mode mode, const struct wireup_protocol *protocol)
{
    for (size_t i = 0; i < MOST_PROTOCOLS; i++) {
        if (protocols_by_mode[mode][i] == protocol)
            return true;
    }
    return false;
}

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
        /* With these, a rank of Open MPI would connect to the enclosing mpirun. */
        "OMPI_MCA_ess*",
        "OMPI_MCA_orte_hnp_uri",
        "OMPI_MCA_orte_local_daemon_uri",
        "OMPI_MCA_orte_launch",
        NULL,
    };
    env_remove(env, rendezvous, NULL);
    psm_plugins_forget(env);
}

struct wireup *wireup_create(struct exchange *exchange, enum wireup_mode mode, struct env *env,
                             struct error *error)
{
    struct wireup *wireup = xmalloc(sizeof *wireup);
    *wireup = (struct wireup){.protocols = protocols_by_mode[mode]};
    if (serves(mode, &pmi_protocol))
        mpich_prepare(exchange->job->layout, env);
    if (mode != WIREUP_NONE && exchange->job->oversubscribed)
        mpich_ask_to_yield(env);
    if (mode != WIREUP_NONE)
        probes_exclude(env);
    container_prepare(exchange, env);
    for (size_t i = 0; i < MOST_PROTOCOLS && wireup->protocols[i]; i++, wireup->count++) {
        wireup->states[i] = wireup->protocols[i]->create(exchange, mode, env, error);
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
    CALL_EACH_PROTOCOL(wireup, destroy);
    free(wireup);
}

void wireup_prepare_program(enum wireup_mode mode, struct env *env)
{
    if (!serves(mode, &pmix_protocol))
        return;
    openmpi_prepare_program(env);
    settings_for_clients(env, &(struct env){0});
}

bool wireup_wants_linkage(const struct wireup *wireup, const struct words *needed)
{
    for (size_t i = 0; i < wireup->count; i++) {
        const struct wireup_protocol *protocol = wireup->protocols[i];
        if (protocol->wants_linkage && protocol->wants_linkage(wireup->states[i], needed))
            return true;
    }
    return false;
}

void wireup_tune_program(const struct wireup *wireup, const struct linkage *linkage,
                         const struct env *env, struct env *changes)
{
    CALL_EACH_PROTOCOL(wireup, tune_program, linkage, env, changes);
}

int wireup_prepare_rank(struct wireup *wireup, uint32_t rank, struct env *env, int *fd,
                        struct error *error)
{
    for (size_t i = 0; i < wireup->count; i++) {
        const struct wireup_protocol *protocol = wireup->protocols[i];
        if (protocol->prepare_rank &&
            protocol->prepare_rank(wireup->states[i], rank, env, fd, error) < 0)
            return -1;
    }
    return 0;
}

void wireup_rank_exited(struct wireup *wireup, uint32_t rank)
{
    CALL_EACH_PROTOCOL(wireup, rank_exited, rank);
}

void wireup_process_failed(struct wireup *wireup, uint32_t process)
{
    CALL_EACH_PROTOCOL(wireup, process_failed, process);
}

void wireup_receive(struct wireup *wireup, struct span message)
{
    CALL_EACH_PROTOCOL(wireup, receive, message);
}

void wireup_resume(struct wireup *wireup)
{
    CALL_EACH_PROTOCOL(wireup, resume);
}

uint16_t wireup_checkin_port(const struct env *env)
{
    return (uint16_t)strtoul(env_get(env, CHECKIN_PORT_VARIABLE), NULL, 10);
}
