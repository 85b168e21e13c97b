/* A PMI-1 message: cmd=NAME and then key=value words. */
#ifndef WIREUP_PMI_LINE_H
#define WIREUP_PMI_LINE_H

#include <stddef.h>

enum {
    PMI_MOST_FIELDS = 16
};

struct pmi_line {
    struct {
        const char *key;
        const char *value;
    } fields[PMI_MOST_FIELDS];
    size_t count;
};

/* Cuts up the text, which has no newline, in place. Words without `=` are passed over. */
void pmi_line_parse(struct pmi_line *line, char *text);
const char *pmi_line_get(const struct pmi_line *line, const char *key);

#endif
