#include "launcher/pool/fit.h"

#include <stdlib.h>
#include <sys/param.h>

#include "launcher/plan/gpus.h"

struct vacancy {
    struct member *member;
    uint32_t room;
};

void stakes_clear(struct stakes *stakes)
{
    for (size_t i = 0; i < stakes->count; i++)
        taken_clear(&stakes->all[i].bound);
    free(stakes->all);
    *stakes = (struct stakes){0};
}

static uint32_t room_on(const struct fitting *fitting, const struct member *member)
{
    if (member->state == MEMBER_LOST || (member->local && fitting->job->request.settings.no_local &&
                                         fitting->freedom != FREEDOM_NONE))
        return 0;
    if (fitting->idle)
        return member->slots;
    const bool closed = fitting->closed && fitting->closed[member - fitting->members->all];
    return member->state == MEMBER_UP && !closed ? member->slots - member->used : 0;
}

/* Binds as the host's daemon will. `ranks` is NULL for a run that starts with `first`. */
static int try_binding(const struct fitting *fitting, struct stake *stake, const uint32_t *ranks,
                       uint32_t first, struct error *error)
{
    const struct job *job = fitting->job;
    struct topology topology = stake->member->topology;
    if (fitting->idle)
        topology.taken = (struct taken){0};
    struct seat *seats = xcalloc(stake->ranks, sizeof *seats);
    bool gpus = false;
    for (uint32_t i = 0; i < stake->ranks; i++) {
        seats[i].rank = ranks ? ranks[i] : first + i;
        gpus |= bind_wants_gpus(job_program_of(job, seats[i].rank));
    }
    int result = bind_cpus(seats, stake->ranks, job, &topology, error);
    if (result == 0 && gpus) {
        struct env env = {0};
        env_import(&env, job->env.entries.items);
        env_merge(&env, &stake->member->surroundings);
        env_merge(&env, &job->request.settings.env);
        result = bind_gpus(seats, stake->ranks, job, &topology, &env, error);
        env_clear(&env);
    }
    for (uint32_t i = 0; i < stake->ranks; i++) {
        if (result == 0)
            seat_add_to_taken(&seats[i], &stake->bound);
        seat_clear(&seats[i]);
    }
    free(seats);
    return result < 0 ? FAIL_WITHIN(error, "%s: ", stake->member->name) : 0;
}

/* Puts a node of the job as planned on a host. */
static int try_node(const struct fitting *fitting, uint32_t node, struct member *member,
                    struct stake *stake, struct error *error)
{
    const struct settings *settings = &fitting->job->request.settings;
    const uint32_t count = fitting->planned->all[node].ranks;
    const uint32_t slots =
        settings->oversubscribe == ANSWER_YES ? MIN(count, member->slots) : count;
    *stake = (struct stake){.member = member, .ranks = count, .slots = slots};
    if (member->state == MEMBER_LOST)
        return FAIL(error, "%s has been lost", member->name);
    if (slots > room_on(fitting, member))
        return FAIL(error, "%s has %u slot%s for %u ranks; --oversubscribe allows that",
                    member->name, member->slots, member->slots > 1 ? "s" : "", count);
    if (!bind_is_wanted(fitting->job))
        return 0;
    uint32_t *ranks = layout_ranks_on(&fitting->job->layout, node, &stake->ranks);
    const int result = try_binding(fitting, stake, ranks, 0, error);
    free(ranks);
    return result;
}

static int compare_vacancies(const void *one, const void *other)
{
    const struct vacancy *left = one;
    const struct vacancy *right = other;
    if (left->room != right->room)
        return left->room < right->room ? -1 : 1;
    return left->member < right->member ? -1 : 1;
}

/* The hosts that have room, the fullest first. The caller frees them. */
static struct vacancy *find_vacancies(const struct fitting *fitting, size_t *count)
{
    const struct members *members = fitting->members;
    struct vacancy *vacancies = xcalloc(members->count, sizeof *vacancies);
    *count = 0;
    for (struct member *member = members->all; member < members->all + members->count; member++) {
        if (room_on(fitting, member))
            vacancies[(*count)++] = (struct vacancy){member, room_on(fitting, member)};
    }
    qsort(vacancies, *count, sizeof *vacancies, compare_vacancies);
    return vacancies;
}

static int compare_nodes(const void *one, const void *other)
{
    const struct stake *left = *(const struct stake *const *)one;
    const struct stake *right = *(const struct stake *const *)other;
    if (left->ranks != right->ranks)
        return left->ranks < right->ranks ? -1 : 1;
    return left < right ? -1 : 1;
}

/* The smallest node goes to the fullest host that takes it, and so on up. */
static int move_nodes(struct stakes *stakes, const struct fitting *fitting, struct error *error)
{
    const struct stakes *planned = fitting->planned;
    const struct stake **order = xcalloc(planned->count, sizeof *order);
    for (size_t node = 0; node < planned->count; node++)
        order[node] = &planned->all[node];
    qsort(order, planned->count, sizeof *order, compare_nodes);
    size_t count;
    struct vacancy *vacancies = find_vacancies(fitting, &count);
    size_t moved = 0;
    error_set(error, "it needs %zu hosts", planned->count);
    for (size_t i = 0; i < count && moved < planned->count; i++) {
        const uint32_t node = (uint32_t)(order[moved] - planned->all);
        moved += try_node(fitting, node, vacancies[i].member, &stakes->all[node], error) == 0;
    }
    free(vacancies);
    free(order);
    return moved == planned->count ? 0 : -1;
}

/* Gives the vacancy from `least` to `most` of the next ranks, as many as it can bind. */
static uint32_t deal_to(struct stakes *stakes, const struct fitting *fitting,
                        struct vacancy *vacancy, uint32_t first, uint32_t least, uint32_t most,
                        struct error *error)
{
    struct stake best = {0};
    most = MIN(most, vacancy->room);
    /* It is a search by halves, except that most hosts take all or none. */
    for (uint32_t count = most; least <= most;
         count = best.ranks ? most - (most - least) / 2 : least) {
        struct stake stake = {.member = vacancy->member, .ranks = count, .slots = count};
        if (bind_is_wanted(fitting->job) && try_binding(fitting, &stake, NULL, first, error) < 0) {
            most = count - 1;
            continue;
        }
        taken_clear(&best.bound);
        best = stake;
        least = count + 1;
    }
    if (best.ranks) {
        APPEND(stakes->all, stakes->count, best);
        vacancy->room = 0;
    }
    return best.ranks;
}

/* On few hosts: the emptiest are filled, until what is left fits the fullest that takes it all. */
static int deal_ranks(struct stakes *stakes, const struct fitting *fitting, struct error *error)
{
    const uint32_t size = fitting->job->layout.size;
    size_t count;
    struct vacancy *vacancies = find_vacancies(fitting, &count);
    uint64_t room = 0;
    for (size_t i = 0; i < count; i++)
        room += vacancies[i].room;
    uint32_t dealt = 0;
    bool sought = false;
    error_set(error, "%u ranks need more slots than are left; --oversubscribe allows that", size);
    for (; room >= size && count > 0 && dealt < size; count--) {
        const uint32_t left = size - dealt;
        for (size_t i = 0; !sought && vacancies[count - 1].room >= left && i < count; i++) {
            dealt += deal_to(stakes, fitting, &vacancies[i], dealt, left, left, error);
            sought = dealt == size || i + 1 == count;
        }
        if (dealt < size)
            dealt += deal_to(stakes, fitting, &vacancies[count - 1], dealt, 1, left, error);
    }
    free(vacancies);
    return dealt == size ? 0 : -1;
}

int fit_job(struct stakes *stakes, const struct fitting *fitting, struct error *error)
{
    const struct stakes *planned = fitting->planned;
    int result = 0;
    *stakes = (struct stakes){0};
    if (fitting->freedom == FREEDOM_RANKS)
        result = deal_ranks(stakes, fitting, error);
    else
        *stakes = (struct stakes){xcalloc(planned->count, sizeof *stakes->all), planned->count};
    if (fitting->freedom == FREEDOM_HOSTS)
        result = move_nodes(stakes, fitting, error);
    for (uint32_t node = 0; fitting->freedom == FREEDOM_NONE && result == 0 && node < stakes->count;
         node++)
        result = try_node(fitting, node, planned->all[node].member, &stakes->all[node], error);
    if (result < 0)
        stakes_clear(stakes);
    return result;
}
