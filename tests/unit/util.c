#include "tests/unit/unit.h"

#include "util/env.h"
#include "util/json.h"
#include "util/rankset.h"

TEST(a_rankset_agrees_with_a_bitmap)
{
    enum {
        SIZE = 64
    };
    srandom(1);
    for (int trial = 0; trial < 500; trial++) {
        struct rankset set = {0};
        uint64_t bits = 0;
        for (int i = 0; i < trial % 20; i++) {
            const uint32_t first = (uint32_t)random() % (SIZE - 6);
            const uint32_t count = (uint32_t)random() % 6;
            rankset_add_range(&set, first, first + count);
            bits |= ((1ULL << count) - 1) << first;
        }
        for (uint32_t rank = 0; rank < SIZE; rank++)
            assert_int_equal(rankset_has(&set, rank), bits >> rank & 1);
        assert_int_equal(rankset_count(&set), __builtin_popcountll(bits));
        assert_int_equal(set.range_count, __builtin_popcountll(bits & ~(bits << 1)));
        uint32_t lowest = 0;
        const struct rankset window = {&(struct rank_range){20, 24}, 1};
        assert_int_equal(rankset_meet(&window, &set, &lowest), (bits & 0xf00000) != 0);
        if (bits & 0xf00000)
            assert_int_equal(lowest, __builtin_ctzll(bits & 0xf00000));
        rankset_clear(&set);
    }
}

TEST(a_reader_fails_and_does_not_overrun)
{
    struct evbuffer *buffer = evbuffer_new();
    pack_u64(buffer, 0x0102030405060708);
    pack_string(buffer, "text");
    const struct span whole = span_of(buffer);
    assert_memory_equal(whole.data, "\1\2\3\4\5\6\7\10", 8);
    for (size_t size = 0; size <= whole.size; size++) {
        struct reader in = {.rest = {whole.data, size}};
        unpack_u64(&in);
        assert_string_equal(unpack_string(&in), size == whole.size ? "text" : "");
        assert_int_equal(in.failed, size < whole.size);
    }
    evbuffer_free(buffer);
}

TEST(quoted_words_split_as_in_a_shell)
{
    struct words words = {0};
    assert_true(words_split_quoted(&words, " a 'b c'd \"e\\\"$f\" g\\ h '' "));
    assert_made(words_join(&words, "|"), "a|b cd|e\"$f|g h|");
    assert_false(words_split_quoted(&words, "'open"));
    words_clear(&words);
}

TEST(a_count_is_digits_and_within_its_limit)
{
    static const char *const bad[] = {"", "-1", "+1", " 1", "1x", "101", "99999999999999999999"};
    uint32_t count = 7;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_count(bad[i], 100, &count));
    assert_true(parse_count("0100", 100, &count));
    assert_int_equal(count, 100);
}

TEST(an_environment_tells_a_name_from_its_prefix)
{
    struct env env = {0};
    env_import(&env, (char *[]){"AB=1", "A=2", "PMI_X=3", "PMI_KEEP=4", "PMIX=5", NULL});
    env_set(&env, "A", "x=%d", 9);
    env_default(&env, "AB", "no");
    env_remove(&env, (const char *const[]){"PMI_*", NULL}, (const char *const[]){"PMI_KEEP", NULL});
    assert_made(words_join(&env.entries, " "), "AB=1 A=x=9 PMI_KEEP=4 PMIX=5");
    env_unset(&env, "A");
    assert_null(env_get(&env, "A"));
    assert_string_equal(env_get(&env, "AB"), "1");
    env_clear(&env);
}

TEST(any_bytes_make_a_valid_json_string)
{
    char *text;
    FILE *out = open_memstream(&text, &(size_t){0});
    json_write_string(out, "\"\\\n\xc3\xa9\xff\xc0\x80\xed\xa0\x80\xe2");
    fclose(out);
    assert_made(text,
                "\"\\\"\\\\\\u000a\xc3\xa9\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rankset_agrees_with_a_bitmap),
        cmocka_unit_test(a_reader_fails_and_does_not_overrun),
        cmocka_unit_test(quoted_words_split_as_in_a_shell),
        cmocka_unit_test(a_count_is_digits_and_within_its_limit),
        cmocka_unit_test(an_environment_tells_a_name_from_its_prefix),
        cmocka_unit_test(any_bytes_make_a_valid_json_string),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
