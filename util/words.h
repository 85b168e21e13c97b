/* A list of strings that owns them and always ends in NULL, as exec wants. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct words {
    char **items;
    size_t count;
};

void words_add(struct words *words, const char *text);
void words_take(struct words *words, char *text);
void words_extend(struct words *words, const struct words *more);
void words_clear(struct words *words);

/* A copy that ends in NULL, in one piece of memory, which the caller frees. */
char **words_pack(const struct words *words);

/* Adds the pieces of text between separators, leaving out empty ones. */
void words_split(struct words *words, const char *text, const char *separators);

/* Splits as a shell would, honouring quotes and backslashes but expanding nothing.
 * False if a quote is left open. */
bool words_split_quoted(struct words *words, const char *text);

/* The caller frees the result. */
char *words_join(const struct words *words, const char *separator);

/* So that a shell, or words_split_quoted, gets the same words back. A plain word stays bare. */
char *words_join_quoted(const struct words *words);

/* The one that the text is most likely a misspelling of, or NULL if none is close. */
const char *words_nearest(const struct words *words, const char *text);

/* Strict: decimal digits only, and at most `limit`. */
bool parse_count(const char *text, uint32_t limit, uint32_t *count);

bool starts_with(const char *text, const char *prefix);

/* The list ends in NULL. */
bool is_one_of(const char *word, const char *const *list);
