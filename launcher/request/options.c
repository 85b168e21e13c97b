/* Finding an option, and going over the fields that the table names. */
#include "launcher/request/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool has_word(const char *list, const char *word)
{
    const size_t length = strlen(word);
    for (const char *at = list; at && *at; at += strspn(at, " ")) {
        const size_t here = strcspn(at, " ");
        if (here == length && strncmp(at, word, length) == 0)
            return true;
        at += here;
    }
    return false;
}

const struct option *option_find(const char *name)
{
    for (size_t i = 0; i < option_count; i++) {
        if (has_word(options[i].name, name) || has_word(options[i].aliases, name))
            return &options[i];
    }
    return NULL;
}

const struct option *option_for_foreign_variable(const char *variable)
{
    for (size_t i = 0; i < option_count; i++) {
        if (has_word(options[i].variables, variable))
            return &options[i];
    }
    return NULL;
}

char *option_nearest(const char *name, bool ours_only)
{
    struct words names = {0};
    for (const struct option *option = options; option < options + option_count; option++) {
        if (!option->name || option->refusal || (ours_only && !option->type))
            continue;
        words_add(&names, option->name);
        words_split(&names, option->aliases ? option->aliases : "", " ");
    }
    const char *nearest = words_nearest(&names, name);
    char *copy = nearest ? xstrdup(nearest) : NULL;
    words_clear(&names);
    return copy;
}

char *option_variable(const struct option *option)
{
    static const char prefix[] = "ROLLCALL_";
    char *name = xmalloc(sizeof prefix + strlen(option->name));
    char *end = stpcpy(name, prefix);
    for (const char *letter = option->name; *letter; letter++)
        *end++ = *letter == '-' ? '_' : (char)toupper((unsigned char)*letter);
    *end = '\0';
    return name;
}

void *option_field(const struct option *option, const void *record)
{
    return (char *)record + option->offset;
}

void options_pack(enum option_scope scope, const void *record, struct evbuffer *out)
{
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->scope == scope)
            value_pack(option->type->storage, option_field(option, record), out);
    }
}

void options_unpack(enum option_scope scope, void *record, struct reader *in)
{
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->scope == scope)
            value_unpack(option->type->storage, option_field(option, record), in);
    }
}

void options_clear(enum option_scope scope, void *record)
{
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->scope == scope)
            value_clear(option->type->storage, option_field(option, record));
    }
}

void options_inherit(enum option_scope scope, void *record, const void *from,
                     enum option_flags flags)
{
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->scope == scope && (option->flags & flags) == flags)
            value_inherit(option->type, option_field(option, record), option_field(option, from));
    }
}

bool options_any_set(enum option_scope scope, const void *record)
{
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->scope == scope &&
            value_is_set(option->type->storage, option_field(option, record)))
            return true;
    }
    return false;
}
