#include "util/env.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **find(const struct env *env, const char *name)
{
    const size_t length = strcspn(name, "=");
    for (size_t i = 0; i < env->entries.count; i++) {
        char **entry = &env->entries.items[i];
        if (**entry == *name && strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return entry;
    }
    return NULL;
}

static void replace_or_add(struct env *env, char *entry)
{
    char **old = find(env, entry);
    if (old) {
        free(*old);
        *old = entry;
    } else {
        words_take(&env->entries, entry);
    }
}

struct env env_of_process(void)
{
    struct env env = {{environ, 0}};
    while (environ && environ[env.entries.count])
        env.entries.count++;
    return env;
}

void env_import(struct env *env, char *const *entries)
{
    for (; entries && *entries; entries++)
        words_add(&env->entries, *entries);
}

void env_clear(struct env *env)
{
    words_clear(&env->entries);
}

const char *env_get(const struct env *env, const char *name)
{
    char **entry = find(env, name);
    return entry ? strchr(*entry, '=') + 1 : NULL;
}

PRINTF_LIKE(3, 0)
static void set(struct env *env, const char *name, const char *format, va_list arguments)
{
    AUTO_FREE char *value = xvasprintf(format, arguments);
    char *entry = xmalloc(strlen(name) + strlen(value) + 2);
    stpcpy(stpcpy(stpcpy(entry, name), "="), value);
    replace_or_add(env, entry);
}

void env_set(struct env *env, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set(env, name, format, arguments);
    va_end(arguments);
}

void env_default(struct env *env, const char *name, const char *format, ...)
{
    if (find(env, name))
        return;
    va_list arguments;
    va_start(arguments, format);
    set(env, name, format, arguments);
    va_end(arguments);
}

void env_set_list(struct env *env, const char *name, const struct words *words)
{
    AUTO_FREE char *list = words_join(words, ",");
    env_set(env, name, "%s", list);
}

void env_put(struct env *env, const char *entry)
{
    replace_or_add(env, xstrdup(entry));
}

void env_merge(struct env *env, const struct env *overrides)
{
    for (size_t i = 0; i < overrides->entries.count; i++)
        env_put(env, overrides->entries.items[i]);
}

bool env_matches(const char *entry, const char *const *patterns)
{
    for (; patterns && *patterns; patterns++) {
        size_t same = 0;
        while (entry[same] && entry[same] == (*patterns)[same])
            same++;
        if ((*patterns)[same] == '*' || (!(*patterns)[same] && entry[same] == '='))
            return true;
    }
    return false;
}

void env_remove(struct env *env, const char *const *patterns, const char *const *exceptions)
{
    if (!patterns)
        return;
    struct words *entries = &env->entries;
    size_t kept = 0;
    for (size_t i = 0; i < entries->count; i++) {
        char *entry = entries->items[i];
        if (env_matches(entry, patterns) && !env_matches(entry, exceptions))
            free(entry);
        else
            entries->items[kept++] = entry;
    }
    if (kept < entries->count)
        entries->items[kept] = NULL;
    entries->count = kept;
}

void env_unset(struct env *env, const char *name)
{
    env_remove(env, (const char *const[]){name, NULL}, NULL);
}
