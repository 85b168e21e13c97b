#include "launcher/pool/status.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/json.h"

enum {
    SHOWN_HOSTS = 3
};

static const char *const member_states[] = {
    [MEMBER_STARTING] = "restarting", [MEMBER_UP] = "up", [MEMBER_LOST] = "lost"};

static const char *state_of(const struct booking *booking)
{
    return !booking->ticket.granted                ? "waiting"
           : booking->hatch && !booking->dismissal ? "running"
                                                   : "ending";
}

static size_t count_hosts(const struct booking *booking)
{
    return booking->ticket.granted ? booking->ticket.stakes.count : 0;
}

static char *command_of(const struct booking *booking)
{
    const struct request *request = &booking->ticket.job.request;
    struct words programs = {0};
    for (size_t i = 0; i < request->program_count; i++)
        words_take(&programs, words_join_quoted(&request->programs[i].argv));
    char *command = words_join(&programs, " : ");
    words_clear(&programs);
    return command;
}

static long age_of(const struct booking *booking)
{
    const long seconds = (long)(time(NULL) - booking->since);
    return MAX(seconds, 0);
}

static char *describe_hosts(const struct booking *booking)
{
    struct evbuffer *text = evbuffer_new();
    const size_t count = count_hosts(booking);
    for (size_t node = 0; node < MIN(count, SHOWN_HOSTS); node++) {
        const struct stake *stake = &booking->ticket.stakes.all[node];
        evbuffer_add_printf(text, "%s%s:%u", node ? "," : "", stake->member->name, stake->ranks);
    }
    evbuffer_add_printf(text, "%s", !count ? "-" : count > SHOWN_HOSTS ? ",..." : "");
    return buffer_to_string(text);
}

static void print_jobs(FILE *out, const struct booking *first)
{
    int width = (int)strlen("HOSTS");
    for (const struct booking *booking = first; booking; booking = TAILQ_NEXT(booking, peers)) {
        char *hosts = describe_hosts(booking);
        width = MAX(width, (int)strlen(hosts));
        free(hosts);
    }
    fprintf(out, "\n%6s  %-7s %6s %9s %8s  %-*s  COMMAND\n", "JOB", "STATE", "RANKS", "TIME", "PID",
            width, "HOSTS");
    for (const struct booking *booking = first; booking; booking = TAILQ_NEXT(booking, peers)) {
        char *hosts = describe_hosts(booking);
        char *command = command_of(booking);
        for (char *letter = command; *letter; letter++)
            *letter = (unsigned char)*letter < ' ' ? '?' : *letter;
        const long age = age_of(booking);
        fprintf(out, "%6u  %-7s %6u %3ld:%02ld:%02ld %8d  %-*s  %s\n", booking->number,
                state_of(booking), booking->ticket.job.layout.size, age / 3600, age / 60 % 60,
                age % 60, booking->pid, width, hosts, command);
        free(command);
        free(hosts);
    }
}

static void print_hosts(FILE *out, const struct members *members)
{
    const struct member *const end = members->all + members->count;
    int width = (int)strlen("HOST");
    for (const struct member *member = members->all; member < end; member++)
        width = MAX(width, (int)strlen(member->name));
    fprintf(out, "%-*s %6s %6s  STATE\n", width, "HOST", "SLOTS", "USED");
    for (const struct member *member = members->all; member < end; member++)
        fprintf(out, "%-*s %6u %6u  %s\n", width, member->name, member->slots, member->used,
                member->loss ? member->loss : member_states[member->state]);
}

static void write_job(FILE *out, const struct booking *booking)
{
    fprintf(out,
            "{\"id\": %u, \"state\": \"%s\", \"ranks\": %u, \"seconds\": %ld, \"pid\": %d, "
            "\"hosts\": {",
            booking->number, state_of(booking), booking->ticket.job.layout.size, age_of(booking),
            booking->pid);
    for (size_t node = 0; node < count_hosts(booking); node++) {
        fputs(node ? ", " : "", out);
        json_write_string(out, booking->ticket.stakes.all[node].member->name);
        fprintf(out, ": %u", booking->ticket.stakes.all[node].ranks);
    }
    char *command = command_of(booking);
    fputs("}, \"command\": ", out);
    json_write_string(out, command);
    fputc('}', out);
    free(command);
}

static void write_json(FILE *out, const char *name, const struct members *members,
                       const struct booking *first)
{
    fputs("{\n  \"version\": 1,\n  \"pool\": ", out);
    json_write_string(out, name);
    fprintf(out, ",\n  \"pid\": %d,\n  \"hosts\": [", getpid());
    for (size_t i = 0; i < members->count; i++) {
        const struct member *member = &members->all[i];
        fprintf(out, "%s\n    {\"name\": ", i ? "," : "");
        json_write_string(out, member->name);
        fprintf(out, ", \"slots\": %u, \"used\": %u, \"state\": \"%s\"", member->slots,
                member->used, member_states[member->state]);
        if (member->loss) {
            fputs(", \"reason\": ", out);
            json_write_string(out, member->loss);
        }
        fputc('}', out);
    }
    fputs("\n  ],\n  \"jobs\": [", out);
    for (const struct booking *booking = first; booking; booking = TAILQ_NEXT(booking, peers)) {
        fputs(booking == first ? "\n    " : ",\n    ", out);
        write_job(out, booking);
    }
    fputs(first ? "\n  ]\n}\n" : "]\n}\n", out);
}

char *status_format(const char *name, const struct members *members, const struct ledger *ledger,
                    bool json)
{
    char *text;
    size_t size;
    FILE *out = xchecked(open_memstream(&text, &size));
    const struct booking *first = ledger_first(ledger);
    if (json)
        write_json(out, name, members, first);
    else
        print_hosts(out, members);
    if (!json && first)
        print_jobs(out, first);
    fclose(out);
    return text;
}
