/* What the files of the job table share. job_table.c takes the messages and moves the jobs on, and
 * batch_end.c ends them when the scheduler ends the batch job. */
#pragma once

#include "launcher/daemon/job_table.h"
#include "util/list.h"

enum {
    CHILDREN_POLL_MS = 50
};

struct table_entry {
    struct known_job known;
    struct local_job *local; /* NULL if it has no rank here */
    bool over;               /* but something that it left behind may still be writing */
    LIST_ENTRY(table_entry) link;
};

struct job_table {
    struct tree *tree;
    LIST_HEAD(, table_entry) entries;
    struct wireup_host *host;
    /* From other hosts' ranks, while a job here has no wire-up yet to give it to. */
    struct evbuffer *early_data;
    struct watch *update;
    watch_fn *progressed;
    void *owner;

    struct file_receiver *files; /* NULL unless files are sent to this host */
    struct scripts *scripts;     /* NULL unless a job here has a prologue or an epilogue */
    struct filters *filters;     /* NULL unless they are being waited for */
    bool filters_done;
    bool epilogue_done;

    struct kill_wait *kill_wait; /* the ranks' time; NULL until the scheduler ends the job */
    /* The scheduler's own time, whatever --grace is. NULL without its signal or an epilogue. */
    struct kill_wait *epilogue_wait;
    double ranks_due_ms; /* when the ranks' time last ran out, or 0 */
    bool grace_given;
    struct watch *orphan_poll; /* NULL while there is a head */
    double orphaned_ms;
    double terminated_ms; /* when the job was over with the status for SIGTERM, or 0 */
    bool ending;  /* the launcher is interrupted or gone, so a SIGTERM was no mere warning */
    bool patient; /* the job is being stopped, and its ranks have exited */
    bool killed;
};

/* Whether the scheduler has signalled what the ranks have left running, or may be about to. One of
 * those may be a program that saves its state after its wrapper has died. */
bool job_table_leftovers_may_be_saving(const struct job_table *table);
