/* The PMI-1 engine, on an exchange whose collectives complete at once. */
#include "tests/unit/unit.h"

#include "wireup/pmi/mapping.h"
#include "wireup/pmi/server.h"

static struct {
    struct layout layout;
    struct exchange_job job;
    struct event_base *loop;
    struct hub *hub;
    struct exchange *exchange;
    struct pmi_server *server;
    struct pmi_client *client;
    struct evbuffer *input;
    struct evbuffer *replies;
    struct evbuffer *events;
} rig;

static void on_contribute(void *owner, struct span key, const struct share *share)
{
    (void)owner;
    hub_complete(rig.hub, key, &(struct result){.data = share->data});
}

static void on_abort(void *owner, uint32_t rank, int code, bool quiet, const char *reason)
{
    (void)owner, (void)quiet;
    evbuffer_add_printf(rig.events, "abort %u %d %s", rank, code, reason);
}

static void on_text(void *owner, const char *text)
{
    (void)owner;
    evbuffer_add_printf(rig.events, "%s;", text);
}

static struct evbuffer *output_of(void *replies)
{
    return replies;
}

static int set_up(void **state)
{
    static const struct hub_ops hub_ops = {.contribute = on_contribute};
    static const struct exchange_ops ops = {
        .abort = on_abort, .fail = on_text, .remove_later = on_text};
    static const struct exchange_program program = {.count = 1};
    static const uint32_t ranks[] = {0};
    struct error error;
    (void)state;
    rig.layout.size = 1;
    words_add(&rig.layout.nodes, "a");
    layout_append(&rig.layout, 0, 1);
    rig.job = (struct exchange_job){.name = "a",
                                    .layout = &rig.layout,
                                    .programs = &program,
                                    .program_count = 1,
                                    .local_ranks = ranks,
                                    .local_size = 1};
    rig.loop = loop_create(&error);
    rig.hub = hub_create(rig.loop, 0, "/", &hub_ops, NULL);
    rig.exchange = exchange_create(rig.hub, &rig.job, &ops, NULL);
    rig.server = pmi_server_create(rig.exchange, output_of);
    rig.input = evbuffer_new();
    rig.replies = evbuffer_new();
    rig.events = evbuffer_new();
    rig.client = pmi_client_create(rig.server, 0, rig.replies);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    pmi_client_destroy(rig.client);
    pmi_server_destroy(rig.server);
    exchange_destroy(rig.exchange);
    hub_destroy(rig.hub);
    event_base_free(rig.loop);
    layout_clear(&rig.layout);
    evbuffer_free(rig.input);
    evbuffer_free(rig.replies);
    evbuffer_free(rig.events);
    return 0;
}

/* Sends a byte at a time. */
static void converse(const char *request, const char *reply)
{
    for (; *request; request++) {
        evbuffer_add(rig.input, request, 1);
        pmi_client_feed(rig.client, rig.input);
    }
    assert_drained(rig.replies, reply);
}

TEST(values_may_hold_equals_signs_and_be_put_again)
{
    converse("cmd=get kvsname=a key=k\n", "cmd=get_result rc=-1 msg=key_not_found\n");
    converse("cmd=put kvsname=a key=k value=old\n", "cmd=put_result rc=0\n");
    converse("cmd=put  kvsname=a key=k value=x=y\n", "cmd=put_result rc=0\n");
    converse("cmd=barrier_in\n", "cmd=barrier_out rc=0\n");
    converse("cmd=get key=k kvsname=a\n", "cmd=get_result rc=0 value=x=y\n");
    converse("cmd=put kvsname=a key=k value=\n", "cmd=put_result rc=-1 msg=missing_value\n");
    converse("cmd=get kvsname=b key=k\n", "cmd=get_result rc=-1 msg=unknown_kvsname\n");
}

TEST(an_abort_message_may_hold_spaces_and_newlines)
{
    converse("cmd=abort exitcode=-3 message=no input, so\ngiving up\n", "");
    assert_drained(rig.events, "abort 0 -3 no input, so");
}

TEST(what_is_not_served_is_refused_once)
{
    converse("mcmd=spawn\ntotspawns=2\nspawnssofar=1\nendcmd\n", "");
    converse("mcmd=spawn\nspawnssofar=2\narg1=\ntotspawns=2\nendcmd\n",
             "cmd=spawn_result rc=-1 msg=not_supported\n");
    converse("cmd=lookup_name service=s\n", "cmd=lookup_result rc=-1 msg=not_supported\n");
}

TEST(mpichs_shared_memory_is_noted_and_nothing_else)
{
    converse("cmd=init pmi_version=1 pmi_subversion=2\n",
             "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n");
    assert_drained(rig.events, "/dev/shm/mpich_shm_e40c292c_0;/dev/shm/mpich_vci_e40c292c_0;");
    converse("cmd=put kvsname=a key=k value=/dev/shm/mpich_shar_tmpX/../data\n",
             "cmd=put_result rc=0\n");
    converse("cmd=put kvsname=a key=k value=2F6465762F73686D2F6D706963685F736861725F746D705800\n",
             "cmd=put_result rc=0\n");
    assert_drained(rig.events, "/dev/shm/mpich_shar_tmpX;");
}

TEST(the_mapping_is_compact_or_absent)
{
    struct layout layout = {0};
    for (uint32_t node = 0; node < 1000; node++)
        layout_append(&layout, node, 8);
    layout_append(&layout, 0, 3);
    assert_made(pmi_mapping(&layout), "(vector,(0,1000,8),(0,1,3))");
    for (uint32_t node = 1; node < 200; node++)
        layout_append(&layout, node, 1 + node % 2);
    assert_null(pmi_mapping(&layout));
    layout_clear(&layout);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(values_may_hold_equals_signs_and_be_put_again),
        CASE(an_abort_message_may_hold_spaces_and_newlines),
        CASE(what_is_not_served_is_refused_once),
        CASE(mpichs_shared_memory_is_noted_and_nothing_else),
        cmocka_unit_test(the_mapping_is_compact_or_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
