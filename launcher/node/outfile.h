/* The files of --output-pattern. */
#ifndef LAUNCHER_NODE_OUTFILE_H
#define LAUNCHER_NODE_OUTFILE_H

#include "launcher/plan/job.h"
#include "launcher/tree/frame.h"

/* The caller frees it. */
char *outfile_path(const struct job *job, uint32_t rank, enum stream_kind kind);

bool outfile_separates_streams(const struct job *job);

/* Empties or creates the file, and any directories above it. Writes to it append. */
int outfile_open(char *path, struct error *error);

#endif
