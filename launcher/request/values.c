#include "launcher/request/values.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/request/request.h"

static int place_among(const char *choices, const char *text)
{
    const size_t length = strlen(text);
    for (int place = 0;; place++) {
        const size_t here = strcspn(choices, "|");
        if (here == length && strncasecmp(choices, text, length) == 0)
            return place;
        if (!choices[here])
            return -1;
        choices += here + 1;
    }
}

static int parse_flag(void *field, const char *text, const char *form, struct error *error)
{
    (void)form;
    const int place = place_among("0|1|no|yes|false|true|off|on", text);
    if (place < 0)
        return FAIL(error, "\"%s\" is neither yes nor no", text);
    *(bool *)field = place % 2;
    return 0;
}

static int parse_any_count(void *field, const char *text, const char *form, struct error *error)
{
    (void)form;
    if (!parse_count(text, INT32_MAX, field))
        return FAIL(error, "\"%s\" is not a count", text);
    return 0;
}

static int parse_rank_count(void *field, const char *text, const char *form, struct error *error)
{
    (void)form;
    if (!parse_count(text, LAYOUT_MAX_RANKS, field) || *(uint32_t *)field == 0)
        return FAIL(error, "\"%s\" is not a number of ranks from 1 to the limit of %d", text,
                    LAYOUT_MAX_RANKS);
    return 0;
}

static int parse_seconds(void *field, const char *text, const char *form, struct error *error)
{
    (void)form;
    char *end;
    const double seconds = strtod(text, &end);
    if (end == text || *end || text[strspn(text, "0123456789.")] || seconds > INT32_MAX)
        return FAIL(error, "\"%s\" is not a number of seconds", text);
    /* Rounded up, because 0 means never. */
    *(uint64_t *)field = (uint64_t)(seconds * 1000 + 0.999);
    return 0;
}

static int parse_choice(void *field, const char *text, const char *form, struct error *error)
{
    const int place = place_among(form, text);
    if (place < 0)
        return FAIL(error, "\"%s\" is not one of %s", text, form);
    *(uint32_t *)field = (uint32_t)place;
    return 0;
}

static int parse_stdin(void *field, const char *text, const char *form, struct error *error)
{
    const int place = place_among("all|none", text);
    if (place >= 0)
        *(uint32_t *)field = place == 0 ? STDIN_ALL : STDIN_NONE;
    else if (!parse_count(text, LAYOUT_MAX_RANKS, field))
        return FAIL(error, "\"%s\" is not one of %s", text, form);
    return 0;
}

static int parse_port_range(void *field, const char *text, const char *form, struct error *error)
{
    const size_t length = strcspn(text, "-:");
    char *start = xstrndup(text, length);
    uint32_t first;
    uint32_t last;
    const bool valid = parse_count(start, UINT16_MAX, &first) && first > 0 &&
                       parse_count(text[length] ? text + length + 1 : text, UINT16_MAX, &last) &&
                       first <= last;
    free(start);
    if (!valid)
        return FAIL(error, "\"%s\" is not of the form %s, with ports from 1 to 65535", text, form);
    *(uint32_t *)field = first << 16 | last;
    return 0;
}

static int parse_text(void *field, const char *text, const char *form, struct error *error)
{
    if (!*text)
        return FAIL(error, "the %s is empty", form);
    free(*(char **)field);
    *(char **)field = xstrdup(text);
    return 0;
}

static int parse_backend(void *field, const char *text, const char *form, struct error *error)
{
    if (backend_find(text))
        return parse_text(field, text, form, error);
    struct words names = {0};
    for (const struct backend *const *backend = backends; *backend; backend++)
        words_add(&names, (*backend)->name);
    char *known = words_join(&names, "|");
    error_set(error, "\"%s\" is not one of %s", text, known);
    free(known);
    words_clear(&names);
    return -1;
}

static int parse_pattern(void *field, const char *text, const char *form, struct error *error)
{
    bool has_rank = false;
    for (const char *mark = strchr(text, '%'); mark; mark = strchr(mark + 2, '%')) {
        if (!mark[1] || !strchr("rhs%", mark[1]))
            return FAIL(error, "\"%.2s\" in \"%s\" is not one of %%r, %%h, %%s and %%%%", mark,
                        text);
        has_rank |= mark[1] == 'r';
    }
    if (!has_rank)
        return FAIL(error, "\"%s\" has no %%r, so ranks would overwrite each other's file", text);
    return parse_text(field, text, form, error);
}

static int parse_list(void *field, const char *text, const char *form, struct error *error)
{
    if (!*text)
        return FAIL(error, "the list is empty; it takes the form %s", form);
    words_add(field, text);
    return 0;
}

static int parse_quoted(void *field, const char *text, const char *form, struct error *error)
{
    (void)form;
    words_clear(field);
    if (!words_split_quoted(field, text))
        return FAIL(error, "a quote is left open in: %s", text);
    return 0;
}

static int parse_assignment(void *field, const char *text, const char *form, struct error *error)
{
    if (*text == '=' || !strchr(text, '='))
        return FAIL(error, "\"%s\" is not of the form %s", text, form);
    env_put(field, text);
    return 0;
}

const struct value_type flag_type = {STORE_BOOL, parse_flag};
const struct value_type count_type = {STORE_U32, parse_any_count};
const struct value_type rank_count_type = {STORE_U32, parse_rank_count};
const struct value_type seconds_type = {STORE_U64, parse_seconds};
const struct value_type choice_type = {STORE_U32, parse_choice};
const struct value_type stdin_type = {STORE_U32, parse_stdin};
const struct value_type port_range_type = {STORE_U32, parse_port_range};
const struct value_type text_type = {STORE_TEXT, parse_text};
const struct value_type backend_type = {STORE_TEXT, parse_backend};
const struct value_type pattern_type = {STORE_TEXT, parse_pattern};
const struct value_type list_type = {STORE_WORDS, parse_list};
const struct value_type quoted_type = {STORE_WORDS, parse_quoted};
const struct value_type assignment_type = {STORE_WORDS, parse_assignment};

void value_pack(enum storage storage, const void *field, struct evbuffer *out)
{
    switch (storage) {
    case STORE_BOOL:
        pack_u32(out, *(const bool *)field);
        break;
    case STORE_U32:
        pack_u32(out, *(const uint32_t *)field);
        break;
    case STORE_U64:
        pack_u64(out, *(const uint64_t *)field);
        break;
    case STORE_TEXT:
        pack_string(out, *(char *const *)field);
        break;
    case STORE_WORDS:
        pack_words(out, field);
        break;
    }
}

void value_unpack(enum storage storage, void *field, struct reader *in)
{
    switch (storage) {
    case STORE_BOOL:
        *(bool *)field = unpack_u32(in);
        break;
    case STORE_U32:
        *(uint32_t *)field = unpack_u32(in);
        break;
    case STORE_U64:
        *(uint64_t *)field = unpack_u64(in);
        break;
    case STORE_TEXT:
        *(char **)field = unpack_optional(in);
        break;
    case STORE_WORDS:
        unpack_words(in, field);
        break;
    }
}

void value_clear(enum storage storage, void *field)
{
    if (storage == STORE_WORDS)
        words_clear(field);
    if (storage == STORE_TEXT) {
        free(*(char **)field);
        *(char **)field = NULL;
    }
}
