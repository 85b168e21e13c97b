#include "launcher/request/help.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/request/options.h"

enum {
    HELP_COLUMN = 24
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
        if (all || option->flags & OPTION_COMMON)
            print_option(out, option, all);
    }
    fputs("\nExamples:\n"
          "  mpiexec.rollcall -n 4 ./solver input.dat\n"
          "  mpiexec.rollcall --host a:8,b:8 -n 1 ./manager : -n 15 ./worker\n"
          "\nOptions take one dash or two, and can be set as ROLLCALL_<NAME> variables.\n"
          "The manual is mpiexec.rollcall(1).\n",
          out);
}
