#include "util/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"

void words_take(struct words *words, char *text)
{
    words->items = xgrow(words->items, words->count + 1, sizeof *words->items);
    words->items[words->count++] = text;
    words->items[words->count] = NULL;
}

void words_add(struct words *words, const char *text)
{
    words_take(words, xstrdup(text));
}

void words_extend(struct words *words, const struct words *more)
{
    for (size_t i = 0; i < more->count; i++)
        words_add(words, more->items[i]);
}

void words_clear(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}

char **words_pack(const struct words *words)
{
    const size_t pointers = (words->count + 1) * sizeof(char *);
    size_t size = pointers;
    for (size_t i = 0; i < words->count; i++)
        size += strlen(words->items[i]) + 1;
    char **packed = xmalloc(size);
    char *next = (char *)packed + pointers;
    for (size_t i = 0; i < words->count; i++) {
        packed[i] = next;
        next = stpcpy(next, words->items[i]) + 1;
    }
    packed[words->count] = NULL;
    return packed;
}

void words_split(struct words *words, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        words_take(words, xstrndup(text, length));
        text += length;
    }
}

bool words_split_quoted(struct words *words, const char *text)
{
    AUTO_FREE char *word = xmalloc(strlen(text) + 1);
    char quote = '\0';
    while (*(text += strspn(text, " \t\n\v\f\r"))) {
        size_t length = 0;
        for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
            if (*text == quote)
                quote = '\0';
            else if (!quote && (*text == '\'' || *text == '"'))
                quote = *text;
            else if (*text == '\\' && text[1] &&
                     (!quote || (quote == '"' && strchr("\"\\", text[1]))))
                word[length++] = *++text;
            else
                word[length++] = *text;
        }
        word[length] = '\0';
        words_add(words, word);
    }
    return !quote;
}

char *words_join(const struct words *words, const char *separator)
{
    size_t size = 1;
    for (size_t i = 0; i < words->count; i++)
        size += strlen(words->items[i]) + strlen(separator);
    char *text = xcalloc(size, 1);
    char *end = text;
    for (size_t i = 0; i < words->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), words->items[i]);
    return text;
}

static char *quote(const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+";
    if (*word && !word[strspn(word, plain)])
        return xstrdup(word);
    char *quoted = xmalloc(strlen(word) * strlen("'\\''") + sizeof "''");
    char *end = stpcpy(quoted, "'");
    for (; *word; word++)
        end = stpcpy(end, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    stpcpy(end, "'");
    return quoted;
}

char *words_join_quoted(const struct words *words)
{
    AUTO(words_clear) struct words quoted = {0};
    for (size_t i = 0; i < words->count; i++)
        words_take(&quoted, quote(words->items[i]));
    return words_join(&quoted, " ");
}

bool parse_count(const char *text, uint32_t limit, uint32_t *count)
{
    uint64_t value = 0;
    for (const char *digit = text; *digit; digit++) {
        if (!isdigit((unsigned char)*digit))
            return false;
        value = value * 10 + (uint64_t)(*digit - '0');
        if (value > limit)
            return false;
    }
    if (*text)
        *count = (uint32_t)value;
    return *text;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Letters inserted, removed, replaced or swapped with a neighbour, ignoring case. */
static size_t edit_distance(const char *one, const char *other)
{
    enum {
        LONGEST = 48
    };
    const size_t rows = strnlen(one, LONGEST);
    const size_t columns = strnlen(other, LONGEST);
    size_t cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                best = cost[i - 1][j - 1] + (strncasecmp(one + i - 1, other + j - 1, 1) != 0);
                best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *words_nearest(const struct words *words, const char *text)
{
    const char *nearest = NULL;
    size_t least = (strlen(text) + 1) / 3 + 1;
    for (size_t i = 0; i < words->count; i++) {
        const size_t distance = edit_distance(text, words->items[i]);
        if (distance < least) {
            least = distance;
            nearest = words->items[i];
        }
    }
    return nearest;
}

bool is_one_of(const char *word, const char *const *list)
{
    while (*list && strcmp(*list, word) != 0)
        list++;
    return *list;
}
