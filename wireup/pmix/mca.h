/* MCA parameters, which Open MPI and libpmix take from variables and, failing those, from files.
 * A variable of ours would outrank the files, so we have to know what they say. */
#pragma once

#include <stdio.h>

#include "util/env.h"

enum mca_project {
    MCA_OPENMPI,
    MCA_LIBPMIX,
    MCA_PRRTE
};

struct mca_files {
    struct env values;
    struct env origins;   /* each parameter's file */
    char *site_directory; /* of the installation whose file was read, or NULL */
};

/* What Open MPI's launcher would read: the files of Open MPI, and those of its PRRTE. */
void mca_read_launcher_files(struct mca_files *files, const struct env *env);
void mca_files_clear(struct mca_files *files);

/* What a file's lines have said so far. Zeroed is empty. */
struct mca_lines {
    struct env parameters;
    struct words exports; /* what follows each -x */
    bool in_comment;
};

/* False if the line holds anything but those and comments. */
bool mca_read_line(struct mca_lines *lines, enum mca_project which, char *line);

/* NULL unless it is a regular file, which is sure not to block. */
FILE *mca_open(const char *path);

/* Adds what the project's files say to `files`, each parameter under its variable's name. `env`
 * leads to the files: the user's, and those of the installations on its search paths. */
void mca_read_files(struct env *files, enum mca_project which, const struct env *env);

/* The variable's value, or else the files', or NULL. */
const char *mca_get(const struct env *env, const struct env *files, const char *variable);

/* Whether a list with commas has the name. */
bool mca_lists(const char *list, const char *name);

/* A framework's selection is "a,b" for only those components, or "^a,b" for all others. */
bool mca_selects(const char *selection, const char *component);

/* The selection, which may be NULL, less the components in the list `unwanted`. If that leaves
 * none, it is all but those. The caller frees it. */
char *mca_exclude(const char *selection, const char *unwanted);
