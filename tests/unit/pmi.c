/* The PMI server, for ranks 0 and 1 of three. The tests play the rest of the launch. */
#include "tests/unit/unit.h"

#include "util/blob.h"
#include "wireup/kvs.h"
#include "wireup/pmi/mapping.h"
#include "wireup/pmi/server.h"

static struct {
    struct layout layout;
    struct exchange_job job;
    struct event_base *loop;
    struct hub *hub;
    struct exchange *exchange;
    struct pmi_server *server;
    struct pmi_client *clients[2];
    struct evbuffer *input;
    struct evbuffer *replies;
    struct evbuffer *events;
    struct blob *collective; /* the key of the last one that was entered */
    struct evbuffer *shares;
    uint32_t call; /* the last one */
} rig;

static void on_contribute(void *owner, struct span key, const struct share *share)
{
    (void)owner;
    blob_release(rig.collective);
    rig.collective = blob_copy(key);
    if (share->data.size)
        evbuffer_add(rig.shares, share->data.data, share->data.size);
}

static void complete(void)
{
    hub_complete(rig.hub, blob_span(rig.collective), &(struct result){.data = span_of(rig.shares)});
    evbuffer_drain(rig.shares, evbuffer_get_length(rig.shares));
}

static void describe_spawn(struct reader *in)
{
    struct spawn_order order = {0};
    spawn_order_unpack(&order, in);
    for (size_t i = 0; i < order.program_count; i++) {
        const struct spawn_program *program = &order.programs[i];
        char *argv = words_join(&program->argv, "|");
        evbuffer_add_printf(rig.events, "%u %s on %s in %s;", program->count, argv,
                            program->hosts ? program->hosts : "-",
                            program->directory ? program->directory : "-");
        free(argv);
    }
    for (size_t i = 0; i < order.preputs.count; i++)
        evbuffer_add_printf(rig.events, "%s;", order.preputs.items[i]);
    spawn_order_clear(&order);
}

static void on_call(void *owner, uint32_t call, enum service service, uint32_t process,
                    struct span body)
{
    (void)owner, (void)process;
    struct reader in = {.rest = body};
    rig.call = call;
    if (service == SERVICE_SPAWN)
        describe_spawn(&in);
    if (service == SERVICE_PUBLISH)
        evbuffer_add_printf(rig.events, "publish %s;", unpack_string(&in));
}

static void answer_lookup(struct name name)
{
    struct evbuffer *found = evbuffer_new();
    name_pack(&name, found);
    hub_answer(rig.hub, rig.call, &(struct result){.data = span_of(found)});
    evbuffer_free(found);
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
    static const struct hub_ops hub_ops = {.contribute = on_contribute, .call = on_call};
    static const struct exchange_ops ops = {
        .abort = on_abort, .fail = on_text, .remove_later = on_text};
    static const struct exchange_program program = {.count = 3};
    static const uint32_t ranks[] = {0, 1};
    struct error error;
    (void)state;
    rig.layout.size = 3;
    words_add(&rig.layout.nodes, "a");
    words_add(&rig.layout.nodes, "b");
    layout_append(&rig.layout, 0, 2);
    layout_append(&rig.layout, 1, 1);
    rig.job = (struct exchange_job){.name = "a",
                                    .parent = NOBODY,
                                    .layout = &rig.layout,
                                    .programs = &program,
                                    .program_count = 1,
                                    .local_ranks = ranks,
                                    .local_size = 2};
    rig.loop = loop_create(&error);
    rig.hub = hub_create(rig.loop, 0, "/", &hub_ops, NULL);
    rig.exchange = exchange_create(rig.hub, &rig.job, &ops, NULL);
    rig.job.exchange = rig.exchange;
    hub_add_job(rig.hub, &rig.job);
    rig.server = pmi_server_create(rig.exchange, output_of);
    rig.input = evbuffer_new();
    rig.replies = evbuffer_new();
    rig.events = evbuffer_new();
    rig.shares = evbuffer_new();
    rig.collective = NULL;
    for (int rank = 0; rank < 2; rank++)
        rig.clients[rank] = pmi_client_create(rig.server, rank, rig.replies);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    pmi_client_destroy(rig.clients[0]);
    pmi_client_destroy(rig.clients[1]);
    pmi_server_destroy(rig.server);
    exchange_destroy(rig.exchange);
    hub_destroy(rig.hub);
    event_base_free(rig.loop);
    layout_clear(&rig.layout);
    evbuffer_free(rig.input);
    evbuffer_free(rig.replies);
    evbuffer_free(rig.events);
    evbuffer_free(rig.shares);
    blob_release(rig.collective);
    return 0;
}

/* Sends a byte at a time. */
static void say(int rank, const char *request)
{
    for (; *request; request++) {
        evbuffer_add(rig.input, request, 1);
        pmi_client_feed(rig.clients[rank], rig.input);
    }
}

static void converse(const char *request, const char *reply)
{
    say(0, request);
    assert_drained(rig.replies, reply);
}

/* In PMI-2. The reply may be NULL for none. */
static void expect2(const char *reply)
{
    char *framed = reply ? xasprintf("%6zu%s", strlen(reply), reply) : xstrdup("");
    assert_drained(rig.replies, framed);
    free(framed);
}

static void converse2(int rank, const char *request, const char *reply)
{
    char *framed = xasprintf(rank ? "%6zu%s" : "%-6zu%s", strlen(request), request);
    say(rank, framed);
    free(framed);
    expect2(reply);
}

/* Rank 0 is Slurm's client, and rank 1 is MPICH 5's. */
static void open_version2(void)
{
    for (int rank = 0; rank < 2; rank++) {
        say(rank, "cmd=init pmi_version=2 pmi_subversion=0\n");
        assert_drained(rig.replies, "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n");
        char *reply = xasprintf("cmd=fullinit-response;rc=0;pmi-version=2;pmi-subversion=0;rank=%d;"
                                "size=3;appnum=0;debugged=FALSE;pmiverbose=FALSE;",
                                rank);
        converse2(rank, rank ? "cmd=fullinit;pmirank=1;" : "cmd=fullinit;threaded=FALSE;", reply);
        free(reply);
    }
    evbuffer_drain(rig.events, evbuffer_get_length(rig.events));
}

TEST(values_may_hold_equals_signs_and_be_put_again)
{
    converse("cmd=get kvsname=a key=k\n", "cmd=get_result rc=-1 msg=key_not_found\n");
    converse("cmd=put kvsname=a key=k value=old\n", "cmd=put_result rc=0\n");
    converse("cmd=put  kvsname=a key=k value=x=y\n", "cmd=put_result rc=0\n");
    converse("cmd=get key=k kvsname=a\n", "cmd=get_result rc=0 value=x=y\n");
    converse("cmd=put kvsname=a key=k value=\n", "cmd=put_result rc=-1 msg=missing_value\n");
    converse("cmd=get kvsname=b key=k\n", "cmd=get_result rc=-1 msg=unknown_kvsname\n");
}

TEST(an_abort_message_may_hold_spaces_and_newlines)
{
    converse("cmd=abort exitcode=-3 message=no input, so\ngiving up\n", "");
    assert_drained(rig.events, "abort 0 -3 no input, so");
}

TEST(group_barriers_are_told_apart_by_members_and_tag)
{
    converse("cmd=barrier_in group=NODE:7\n", "");
    converse("cmd=barrier_in group=2,0:7\n", "");
    complete();
    assert_drained(rig.replies, "cmd=barrier_out rc=0 tag=7\n");
    converse("cmd=barrier_in group=0,1:8\n", "");
    say(1, "cmd=barrier_in group=1,0:7\n");
    complete();
    assert_drained(rig.replies, "cmd=barrier_out rc=0 tag=7\ncmd=barrier_out rc=0 tag=7\n");
    converse("cmd=barrier_in group=NODE:8\n", "");
    assert_drained(rig.events, "rank 0 on a entered the same PMI barrier twice;");
}

TEST(a_group_must_be_of_the_job_and_hold_its_caller)
{
    say(0, "cmd=barrier_in group=0,3:1\n");
    say(1, "cmd=barrier_in group=0,2:1\n");
    assert_drained(rig.events, "rank 0 on a is in no such PMI group as 0,3:1;"
                               "rank 1 on a is in no such PMI group as 0,2:1;");
}

static bool shares_have(const char *key)
{
    return evbuffer_search(rig.shares, key, strlen(key), NULL).pos >= 0;
}

TEST(a_value_is_news_until_the_whole_job_has_had_it)
{
    converse("cmd=put kvsname=a key=address value=1\n", "cmd=put_result rc=0\n");
    say(0, "cmd=barrier_in group=0:1\n");
    assert_true(shares_have("address"));
    complete();
    for (int round = 0; round < 2; round++) {
        say(0, "cmd=barrier_in\n");
        say(1, "cmd=barrier_in\n");
        assert_int_equal(shares_have("address"), round == 0);
        complete();
    }
}

TEST(old_news_does_not_undo_a_later_put)
{
    struct kvs *here = kvs_create();
    struct kvs *there = kvs_create();
    kvs_put(there, "k", "old");
    kvs_pack_news(there, rig.shares);
    kvs_merge(here, span_of(rig.shares));
    kvs_put(here, "k", "new");
    kvs_merge(here, span_of(rig.shares));
    assert_string_equal(kvs_get(here, "k"), "new");
    kvs_destroy(here);
    kvs_destroy(there);
}

TEST(with_group_barriers_a_rank_waits_only_until_all_have_connected)
{
    converse("cmd=init pmi_version=1 pmi_subversion=2\n",
             "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=2\n");
    assert_true(exchange_progress(rig.exchange, 0)->waiting);
    complete();
    assert_false(exchange_progress(rig.exchange, 0)->waiting);
    assert_drained(rig.replies, "");
}

TEST(a_spawn_is_answered_once_after_its_last_block)
{
    converse("mcmd=spawn\nnprocs=2\nexecname=./a b\ntotspawns=2\nspawnssofar=1\nargcnt=3\narg1=\n"
             "arg2=x\n\ny=1\narg3=k=v\npreput_num=1\npreput_key_0=PORT\npreput_val_0=p\n"
             "info_num=2\ninfo_key_0=colour\ninfo_val_0=red\ninfo_key_1=wdir\ninfo_val_1=/w\n"
             "endcmd\n",
             "");
    assert_drained(rig.events, "");
    converse("mcmd=spawn\nspawnssofar=2\narg1=z\ntotspawns=2\nexecname=c\nnprocs=1\n"
             "info_key_0=host\ninfo_val_0=b:2\nendcmd\n",
             "");
    assert_drained(rig.events, "2 ./a b||x\n\ny=1|k=v on - in /w;1 c|z on b:2 in -;PORT;p;");
    hub_answer(rig.hub, rig.call, &(struct result){.outcome = OUTCOME_REFUSED});
    assert_drained(rig.replies, "cmd=spawn_result rc=-1 msg=cannot_spawn\n");
    converse("mcmd=spawn\nnprocs=-1\nexecname=c\nendcmd\n",
             "cmd=spawn_result rc=-1 msg=malformed_spawn\n");
}

TEST(names_may_hold_spaces_and_ports_must_be_text)
{
    converse("cmd=publish_name service=the  ocean port=p\n", "");
    assert_drained(rig.events, "publish the  ocean;");
    hub_answer(rig.hub, rig.call, &(struct result){.outcome = OUTCOME_DUPLICATE});
    converse("cmd=lookup_name service=s\n", "cmd=publish_result rc=-1 msg=name_is_taken\n");
    answer_lookup((struct name){.key = "s", .value = span_from("p"), .typed = true});
    converse("cmd=lookup_name service=s\n", "cmd=lookup_result rc=-1 msg=port_is_not_text\n");
    answer_lookup((struct name){.key = "s", .value = span_from("p\ncmd=q")});
    assert_drained(rig.replies, "cmd=lookup_result rc=-1 msg=value_does_not_fit_pmi_1\n");
}

TEST(a_client_that_has_gone_gets_no_answers)
{
    converse("cmd=lookup_name service=s\ncmd=barrier_in\nmcmd=spawn\narg1=x\n", "");
    pmi_client_destroy(rig.clients[0]);
    rig.clients[0] = NULL;
    answer_lookup((struct name){.key = "s", .value = span_from("p")});
    say(1, "cmd=barrier_in\n");
    complete();
    assert_drained(rig.replies, "cmd=barrier_out rc=0\n");
}

TEST(the_dead_are_those_of_this_job)
{
    pmi_server_mourn(rig.server, 3);
    converse("cmd=get key=PMI_dead_processes\n", "cmd=get_result rc=-1 msg=key_not_found\n");
    pmi_server_mourn(rig.server, 2);
    pmi_server_mourn(rig.server, 1);
    converse("cmd=get key=PMI_dead_processes\n", "cmd=get_result rc=0 value=1-2\n");
}

TEST(semicolons_are_doubled_for_the_clients_that_do_so)
{
    open_version2();
    converse2(0, "cmd=kvs-put;key=k;value=;;a=b;;;", "cmd=kvs-put-response;rc=0;");
    converse2(0, "cmd=kvs-get;thrid=0x1;jobid=;key=k;",
              "cmd=kvs-get-response;thrid=0x1;rc=0;found=TRUE;value=;;a=b;;;");
    converse2(1, "cmd=kvs-get;jobid=a;key=k;",
              "cmd=kvs-get-response;rc=-1;errmsg=value_does_not_fit_client;found=FALSE;");
    converse2(1, "cmd=kvs-get;key=other;", "cmd=kvs-get-response;rc=0;found=FALSE;");
    converse2(1, "cmd=abort;exitcode=4;message=this; and that;", NULL);
    assert_drained(rig.events, "abort 1 4 this; and that");
}

TEST(a_node_attribute_is_awaited_while_anyone_could_put_it)
{
    open_version2();
    converse2(0, "cmd=info-getnodeattr;thrid=1;key=k;wait=TRUE;", NULL);
    converse2(1, "cmd=info-getnodeattr;key=k;wait=FALSE;",
              "cmd=info-getnodeattr-response;rc=0;found=FALSE;");
    say(1, "    35cmd=info-putnodeattr;key=k;value=v;");
    assert_drained(rig.replies,
                   "    35cmd=info-putnodeattr-response;rc=0;"
                   "    62cmd=info-getnodeattr-response;thrid=1;rc=0;found=TRUE;value=v;");
    converse2(0, "cmd=info-getnodeattr;key=never;wait=TRUE;", NULL);
    pmi_server_note_exit(rig.server, 1);
    expect2("cmd=info-getnodeattr-response;rc=0;found=FALSE;");
}

TEST(a_pmi_2_spawn_names_the_new_job)
{
    open_version2();
    converse2(1,
              "cmd=spawn;ncmds=2;preputcount=1;ppkey0=PORT;ppval0=p;subcmd=x;maxprocs=2;argc=1;"
              "argv0=a b;infokeycount=1;infokey0=host;infoval0=b;subcmd=y;maxprocs=1;argc=0;",
              NULL);
    assert_drained(rig.events, "2 x|a b on b in -;1 y on - in -;PORT;p;");
    hub_answer(rig.hub, rig.call, &(struct result){0});
    expect2("cmd=spawn-response;rc=0;jobid=a;");
    converse2(1, "cmd=spawn;argv0=a;", "cmd=spawn-response;rc=-1;errmsg=malformed_spawn;");
}

TEST(what_is_no_pmi_2_is_a_breach)
{
    open_version2();
    converse2(0, "cmd=dance;", NULL);
    say(1, "cmd=get\n");
    assert_drained(rig.events, "rank 0 on a sent what is no PMI-2 command: dance;"
                               "rank 1 on a sent what is no PMI-2 length: cmd=ge;");
}

TEST(mpichs_shared_memory_is_noted_and_nothing_else)
{
    converse("cmd=init pmi_version=1 pmi_subversion=1\n",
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
        CASE(group_barriers_are_told_apart_by_members_and_tag),
        CASE(a_group_must_be_of_the_job_and_hold_its_caller),
        CASE(a_value_is_news_until_the_whole_job_has_had_it),
        CASE(old_news_does_not_undo_a_later_put),
        CASE(with_group_barriers_a_rank_waits_only_until_all_have_connected),
        CASE(a_spawn_is_answered_once_after_its_last_block),
        CASE(names_may_hold_spaces_and_ports_must_be_text),
        CASE(a_client_that_has_gone_gets_no_answers),
        CASE(the_dead_are_those_of_this_job),
        CASE(semicolons_are_doubled_for_the_clients_that_do_so),
        CASE(a_node_attribute_is_awaited_while_anyone_could_put_it),
        CASE(a_pmi_2_spawn_names_the_new_job),
        CASE(what_is_no_pmi_2_is_a_breach),
        CASE(mpichs_shared_memory_is_noted_and_nothing_else),
        cmocka_unit_test(the_mapping_is_compact_or_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
