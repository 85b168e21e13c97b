#include "launcher/head/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "util/json.h"

enum {
    MOST_HOSTS = 6,
    MOST_RANGES = 8,
    MOST_GROUPS = 4
};

static const char *plural(uint32_t count)
{
    return count == 1 ? "" : "s";
}

char *report_name_ranks(const struct roster *roster, const struct rankset *ranks)
{
    struct {
        const struct job *job;
        uint32_t node;
        struct rankset ranks;
    } hosts[MOST_HOSTS] = {0};
    size_t host_count = 0;
    uint32_t others = 0;
    for (size_t i = 0; i < ranks->range_count; i++) {
        for (uint32_t rank = ranks->ranges[i].first; rank < ranks->ranges[i].end; rank++) {
            const struct job *job = roster_job_of(roster, rank);
            const uint32_t node = layout_node_of(&job->layout, rank - job->id);
            size_t host = 0;
            while (host < host_count && (hosts[host].job != job || hosts[host].node != node))
                host++;
            if (host == host_count && host_count < MOST_HOSTS) {
                hosts[host_count].job = job;
                hosts[host_count++].node = node;
            }
            if (host < host_count)
                rankset_add(&hosts[host].ranks, rank - job->id);
            else
                others++;
        }
    }
    struct evbuffer *text = evbuffer_new();
    evbuffer_add_printf(text, "rank%s", plural(rankset_count(ranks)));
    for (size_t host = 0; host < host_count; host++) {
        evbuffer_add_printf(text, "%s", host ? ", " : " ");
        rankset_print(&hosts[host].ranks, MOST_RANGES, text);
        if (hosts[host].job->spawn)
            evbuffer_add_printf(text, " of spawn %u", hosts[host].job->spawn);
        evbuffer_add_printf(text, " on %s", hosts[host].job->layout.nodes.items[hosts[host].node]);
        rankset_clear(&hosts[host].ranks);
    }
    if (others)
        evbuffer_add_printf(text, " and %u on other hosts", others);
    return buffer_to_string(text);
}

static void describe_fate(const struct rank_record *record, bool several, struct evbuffer *line)
{
    switch (record->fate) {
    case FATE_KILLED:
        evbuffer_add_printf(line, " %s killed by %s", several ? "were" : "was",
                            signal_name(record->code));
        break;
    case FATE_UNRUNNABLE:
        evbuffer_add_printf(line, "%s", record->note ? "" : " could not be run");
        break;
    case FATE_ABORTED:
        evbuffer_add_printf(line, " called MPI_Abort with code %d", record->code);
        break;
    case FATE_ENDED:
        evbuffer_add_printf(line, " ended the job with status %d", record->code);
        break;
    case FATE_UNFINALIZED:
        evbuffer_add_printf(line, " exited with status 0 without calling MPI_Finalize");
        break;
    default:
        evbuffer_add_printf(line, " exited with status %d", record->code);
    }
    if (record->note)
        evbuffer_add_printf(line, ": %s", record->note);
}

/* What it meant for the other ranks, that the job was stopped for this one. */
static void describe_consequence(const struct verdict *verdict, bool several, struct evbuffer *line)
{
    const struct rank_record *trigger = verdict->trigger;
    uint32_t stopped = 0;
    uint32_t waiting = 0;
    bool in_mpi = false;
    for (const struct rank_record *rank = verdict->ranks; rank < verdict->ranks + verdict->size;
         rank++) {
        stopped += rank->fate == FATE_STOPPED;
        waiting += rank->fate == FATE_STOPPED && rank->waiting;
        in_mpi |= rank->started && !rank->never_initialized;
    }
    if (trigger->fate == FATE_DESERTED && trigger->never_initialized)
        evbuffer_add_printf(line, in_mpi ? " before MPI_Init" : " without checking in");
    if (waiting &&
        (trigger->fate == FATE_DESERTED ||
         (trigger->awaited && (verdict->settings->keep_going || verdict->settings->run_on))))
        evbuffer_add_printf(line, ", and %u rank%s waiting for %s", waiting,
                            waiting == 1 ? " was" : "s were", several ? "them" : "it");
    else if (stopped)
        evbuffer_add_printf(line, "; stopping %u other rank%s", stopped, plural(stopped));
}

static bool is_among(const struct verdict *verdict, const struct rank_record *record,
                     const struct rankset *set)
{
    return rankset_has(set, (uint32_t)(record - verdict->ranks));
}

/* Words the failure of the untold ranks that ended as `example` did, and adds them to `told`. */
static char *describe_group(const struct roster *roster, const struct verdict *verdict,
                            const struct rank_record *example, struct rankset *told)
{
    struct rankset group = {0};
    for (uint32_t rank = 0; rank < verdict->size; rank++) {
        const struct rank_record *record = &verdict->ranks[rank];
        if (record == example || (verdict_same_fate(record, example) && !rankset_has(told, rank)))
            rankset_add(&group, rank);
    }
    const uint32_t count = rankset_count(&group);
    const bool everywhere = count == verdict->size && roster->count == 1 &&
                            roster->jobs[0]->layout.nodes.count > MOST_HOSTS;
    char *who = everywhere ? xasprintf("ranks 0-%u", count - 1) : report_name_ranks(roster, &group);
    struct evbuffer *line = evbuffer_new();
    evbuffer_add_printf(line, "%s", who);
    describe_fate(example, count > 1, line);
    if (verdict->trigger && is_among(verdict, verdict->trigger, &group))
        describe_consequence(verdict, count > 1, line);
    rankset_add_set(told, &group);
    rankset_clear(&group);
    free(who);
    return buffer_to_string(line);
}

void report_failures(const struct roster *roster, const struct verdict *verdict,
                     struct rankset *told, struct words *lines)
{
    const struct rank_record *culprit = verdict->culprit;
    const struct rank_record *trigger = verdict->trigger;
    if (!culprit)
        return;
    /* A failure that was let pass is told again if it has since stopped the job. */
    const bool again = trigger && verdict_is_failure(trigger) && is_among(verdict, trigger, told);
    size_t groups = 0;
    uint32_t untold = 0;
    if (verdict_is_failure(culprit) && !is_among(verdict, culprit, told)) {
        words_take(lines, describe_group(roster, verdict, culprit, told));
        groups++;
    }
    if (again)
        words_take(lines, describe_group(roster, verdict, trigger, told));
    for (uint32_t rank = 0; rank < verdict->size; rank++) {
        const struct rank_record *record = &verdict->ranks[rank];
        if (!verdict_is_failure(record) || rankset_has(told, rank))
            continue;
        if (groups++ < MOST_GROUPS)
            words_take(lines, describe_group(roster, verdict, record, told));
        else
            untold++;
        rankset_add(told, rank);
    }
    if (untold)
        words_take(lines, xasprintf("%u more rank%s failed; --report FILE lists every rank", untold,
                                    plural(untold)));
}

static void write_rank(FILE *out, const struct job *job, uint32_t rank,
                       const struct rank_record *record)
{
    static const char *const outcomes[FATE_COUNT] = {
        [FATE_RUNNING] = "lost",          [FATE_SUCCEEDED] = "succeeded",
        [FATE_STOPPED] = "stopped",       [FATE_LOST] = "lost",
        [FATE_FAILED] = "failed",         [FATE_KILLED] = "killed",
        [FATE_UNRUNNABLE] = "unrunnable", [FATE_ABORTED] = "aborted",
        [FATE_ENDED] = "ended",           [FATE_UNFINALIZED] = "unfinalized",
        [FATE_DESERTED] = "deserted",
    };
    fprintf(out, "    {\"rank\": %u, ", rank);
    if (job->spawn)
        fprintf(out, "\"spawn\": %u, ", job->spawn);
    fputs("\"host\": ", out);
    json_write_string(out, layout_host_of(&job->layout, rank));
    fprintf(out, ", \"outcome\": \"%s\", \"status\": ", outcomes[record->fate]);
    if (record->fate == FATE_ABORTED || record->fate == FATE_ENDED)
        fprintf(out, "%d", record->code);
    else if (record->started || record->fate == FATE_UNRUNNABLE)
        fprintf(out, "%d", record->status);
    else
        fputs("null", out);
    if (record->started)
        fprintf(out, ", \"cpu_seconds\": %.6f, \"peak_memory_kib\": %" PRIu64 "}",
                (double)record->cpu_microseconds / 1e6, record->peak_kib);
    else
        fputs(", \"cpu_seconds\": null, \"peak_memory_kib\": null}", out);
}

void report_write_json(FILE *out, const struct roster *roster, const struct verdict *verdict,
                       const struct words *messages)
{
    fprintf(out, "{\n  \"version\": 1,\n  \"status\": %d,\n  \"first_failure\": ", verdict->status);
    if (verdict->culprit && verdict_is_failure(verdict->culprit))
        fprintf(out, "%td", verdict->culprit - verdict->ranks);
    else
        fputs("null", out);
    fputs(",\n  \"messages\": [", out);
    for (size_t i = 0; i < messages->count; i++) {
        fputs(i ? ", " : "", out);
        json_write_string(out, messages->items[i]);
    }
    fputs("],\n  \"ranks\": [\n", out);
    for (uint32_t rank = 0; rank < verdict->size; rank++) {
        const struct job *job = roster_job_of(roster, rank);
        write_rank(out, job, rank - job->id, &verdict->ranks[rank]);
        fputs(rank + 1 < verdict->size ? ",\n" : "\n", out);
    }
    fputs("  ]\n}\n", out);
}
