#include "launcher/request/help.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/request/options.h"

enum {
    HELP_COLUMN = 24,
    LINE_WIDTH = 80
};

static void print_option(FILE *out, const struct option *option, bool all)
{
    /* A one-letter spelling comes first among the aliases. */
    const char *alias = option->aliases;
    const bool has_letter = alias && strcspn(alias, " ") == 1;
    int width = fprintf(out, "  ");
    if (has_letter)
        width += fprintf(out, "-%c, ", *alias);
    width += fprintf(out, "--%s", option->name);
    if (option->value)
        width += fprintf(out, " %s", option->value);
    if (width > HELP_COLUMN - 2) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s", HELP_COLUMN - width, "", option->help);
    if (all && option->fallback)
        fprintf(out, " (%s)", option->fallback);
    fputc('\n', out);
}

static void print_foreign(FILE *out)
{
    struct words names = {0};
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->name && !option->type && !option->refusal)
            words_add(&names, option->name);
        if (option->aliases && !option->refusal)
            words_split(&names, option->aliases, " ");
    }
    fputs("\nOther launchers' spellings:\n ", out);
    for (size_t i = 0, width = 0; i < names.count; i++) {
        if (width + strlen(names.items[i]) > LINE_WIDTH - strlen("  -")) {
            fputs("\n ", out);
            width = 0;
        }
        width += (size_t)fprintf(out, " -%s", names.items[i]);
    }
    fputc('\n', out);
    words_clear(&names);
}

void help_print(FILE *out, bool all)
{
    fputs("Usage: mpiexec.rollcall [OPTION]... PROGRAM [ARGUMENT]... [: MORE OF THE SAME]\n"
          "Starts the ranks of an MPI job, built with any MPI, on one host or many.\n",
          out);
    for (const struct option *option = options; option < options + option_count; option++) {
        if (all && option->heading)
            fprintf(out, "\n%s:\n", option->heading);
        else if (option == options)
            fputc('\n', out);
        if (option->type && (all || option->flags & OPTION_COMMON))
            print_option(out, option, all);
    }
    if (all)
        print_foreign(out);
    fputs("\nExamples:\n"
          "  mpiexec.rollcall -n 4 ./solver input.dat\n"
          "  mpiexec.rollcall --host a:8,b:8 -n 1 ./manager : -n 15 ./worker\n"
          "\nOptions take one dash or two, and can be set as ROLLCALL_<NAME> variables.\n"
          "The manual is mpiexec.rollcall(1).\n",
          out);
}
