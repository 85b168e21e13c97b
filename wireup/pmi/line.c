#include "wireup/pmi/line.h"

#include <stdbool.h>
#include <string.h>

void pmi_line_parse(struct pmi_line *line, char *text)
{
    line->count = 0;
    while (line->count < PMI_MOST_FIELDS && *(text += strspn(text, " "))) {
        /* An abort's message holds spaces, and comes last. */
        const bool runs_on = strncmp(text, "message=", strlen("message=")) == 0;
        char *word = text;
        text += runs_on ? strlen(text) : strcspn(text, " ");
        if (*text)
            *text++ = '\0';
        char *equals = strchr(word, '=');
        if (equals) {
            *equals = '\0';
            line->fields[line->count].key = word;
            line->fields[line->count++].value = equals + 1;
        }
    }
}

const char *pmi_line_get(const struct pmi_line *line, const char *key)
{
    for (size_t i = 0; i < line->count; i++) {
        if (strcmp(line->fields[i].key, key) == 0)
            return line->fields[i].value;
    }
    return NULL;
}
