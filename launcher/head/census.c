#include "launcher/head/census.h"

#include <stdlib.h>
#include <time.h>

#include "launcher/head/report.h"

enum {
    ANSWER_MS = 1000
};

struct census {
    struct tree *tree;
    const struct roster *roster;
    const struct job *job;
    const struct verdict *verdict;
    census_say_fn *say;
    void *owner;
    struct timespec job_start;
    struct watch *deadline;
    bool asked;
    bool *answered; /* by node; NULL between censuses */
    size_t answer_count;
    struct rankset waiting;
    uint32_t kinds; /* a bit for each kind of collective that ranks wait in */
};

enum standing {
    STANDING_WAITING,
    STANDING_ELSEWHERE,
    STANDING_SILENT,
    STANDING_EXITED,
    STANDINGS
};

static void sort_ranks(const struct census *census, struct rankset sets[STANDINGS])
{
    for (uint32_t rank = 0; rank < census->job->layout.size; rank++) {
        enum standing standing = STANDING_ELSEWHERE;
        if (census->verdict->ranks[census->job->id + rank].gone)
            standing = STANDING_EXITED;
        else if (!census->answered[layout_node_of(&census->job->layout, rank)])
            standing = STANDING_SILENT;
        else if (rankset_has(&census->waiting, rank))
            standing = STANDING_WAITING;
        rankset_add(&sets[standing], census->job->id + rank);
    }
}

static void add_clause(struct words *clauses, const struct census *census,
                       const struct rankset *ranks, const char *one, const char *several,
                       const char *rest)
{
    if (!ranks->range_count)
        return;
    char *who = report_name_ranks(census->roster, ranks);
    words_take(clauses,
               xasprintf("%s %s %s", who, rankset_count(ranks) == 1 ? one : several, rest));
    free(who);
}

static double seconds_to_name(const struct census *census)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return census->asked ? (double)(now.tv_sec - census->job_start.tv_sec)
                         : (double)census->job->request.settings.warn_after_ms / 1000;
}

static void conclude(void *owner)
{
    struct census *census = owner;
    struct rankset sets[STANDINGS] = {0};
    struct words clauses = {0};
    sort_ranks(census, sets);
    /* If all are in the same exchange, they are getting on with it. */
    const bool missing = sets[STANDING_ELSEWHERE].range_count || sets[STANDING_SILENT].range_count;
    const bool divided = census->kinds & (census->kinds - 1);
    const bool waiting = sets[STANDING_WAITING].range_count && (missing || divided);
    if (!waiting)
        rankset_add_set(&sets[STANDING_ELSEWHERE], &sets[STANDING_WAITING]);
    if (waiting)
        add_clause(&clauses, census, &sets[STANDING_ELSEWHERE], "has", "have", "not checked in");
    else
        add_clause(&clauses, census, &sets[STANDING_ELSEWHERE], "is", "are", "running");
    add_clause(&clauses, census, &sets[STANDING_SILENT], "is", "are",
               "on a host that has not answered");
    if (divided)
        words_add(&clauses, "ranks speak different protocols, as if built with different MPIs");
    add_clause(&clauses, census, &sets[STANDING_EXITED], "has", "have", "exited");
    if (waiting || census->asked) {
        char *picture = words_join(&clauses, "; ");
        char *text = xasprintf("%s %.10g s: %s",
                               waiting ? "still waiting after" : "no rank is waiting after",
                               seconds_to_name(census), picture);
        census->say(census->owner, text);
        free(text);
        free(picture);
    }
    words_clear(&clauses);
    for (size_t i = 0; i < STANDINGS; i++)
        rankset_clear(&sets[i]);
    rankset_clear(&census->waiting);
    free(census->answered);
    census->answered = NULL;
    watch_stop(census->deadline);
}

struct census *census_create(struct event_base *loop, struct tree *tree,
                             const struct roster *roster, const struct job *job,
                             const struct verdict *verdict, census_say_fn *say, void *owner)
{
    struct census *census = xmalloc(sizeof *census);
    *census = (struct census){
        .tree = tree,
        .roster = roster,
        .job = job,
        .verdict = verdict,
        .say = say,
        .owner = owner,
        .deadline = timer_new(loop, conclude, census),
    };
    clock_gettime(CLOCK_MONOTONIC, &census->job_start);
    return census;
}

void census_destroy(struct census *census)
{
    if (!census)
        return;
    watch_destroy(census->deadline);
    rankset_clear(&census->waiting);
    free(census->answered);
    free(census);
}

void census_take(struct census *census, bool asked)
{
    census->asked = asked || (census->answered && census->asked);
    if (census->answered)
        return;
    census->answered = xcalloc(census->job->layout.nodes.count, sizeof *census->answered);
    census->answer_count = 0;
    census->kinds = 0;
    timer_start(census->deadline, ANSWER_MS);
    tree_send(census->tree, FRAME_CENSUS, census->job->id, TO_ALL, NULL);
}

void census_receive(struct census *census, struct reader *in)
{
    const struct layout *layout = &census->job->layout;
    const uint32_t node = unpack_below(in, (uint32_t)layout->nodes.count);
    if (!census->answered || census->answered[node])
        return;
    census->answered[node] = true;
    census->kinds |= unpack_u32(in);
    rankset_unpack(&census->waiting, layout->size, in);
    if (++census->answer_count == layout->nodes.count)
        conclude(census);
}
