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
        if (strcmp(options[i].name, name) == 0 || has_word(options[i].aliases, name))
            return &options[i];
    }
    return NULL;
}

char *option_nearest(const char *name)
{
    struct words names = {0};
    for (size_t i = 0; i < option_count; i++) {
        words_add(&names, options[i].name);
        words_split(&names, options[i].aliases ? options[i].aliases : "", " ");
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

int option_set(const struct option *option, void *record, const char *text, struct error *error)
{
    return option->type->parse((char *)record + option->offset, text, option->value, error);
}

void options_pack(enum option_scope scope, const void *record, struct evbuffer *out)
{
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->scope == scope)
            value_pack(option->type->storage, (const char *)record + option->offset, out);
    }
}

void options_unpack(enum option_scope scope, void *record, struct reader *in)
{
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->scope == scope)
            value_unpack(option->type->storage, (char *)record + option->offset, in);
    }
}

void options_clear(enum option_scope scope, void *record)
{
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->scope == scope)
            value_clear(option->type->storage, (char *)record + option->offset);
    }
}
