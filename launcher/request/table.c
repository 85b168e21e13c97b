/* Every option, in the order of --help. */
#include "launcher/request/options.h"

#include "launcher/request/request.h"

#define LAUNCH(field) .scope = SCOPE_LAUNCH, .offset = offsetof(struct settings, field)
#define PROGRAM(field) .scope = SCOPE_PROGRAM, .offset = offsetof(struct program, field)

/* clang-format off */
const struct option options[] = {
    {.heading = "For the program that follows",
     .name = "np", .aliases = "n", .value = "N", .type = &rank_count_type, PROGRAM(count),
     .flags = OPTION_COMMON,
     .help = "start N ranks (default: one for each slot)"},
    {.name = "host", .value = "A:2,B:2", .type = &list_type, PROGRAM(hosts),
     .flags = OPTION_COMMON | OPTION_NOT_INHERITED,
     .help = "run on these hosts, with so many slots each"},
    {.name = "env", .value = "NAME=VALUE", .type = &assignment_type, PROGRAM(env),
     .flags = OPTION_COMMON,
     .help = "set a variable"},
    {.name = "wdir", .value = "DIR", .type = &text_type, PROGRAM(directory),
     .flags = OPTION_COMMON,
     .help = "start in this directory"},
    {.name = "path", .value = "DIR:DIR", .type = &text_type, PROGRAM(path),
     .help = "look for the program here before PATH"},

    {.heading = "Hosts",
     .name = "hostfile", .value = "FILE", .type = &text_type, LAUNCH(hostfile),
     .flags = OPTION_COMMON | OPTION_NOT_INHERITED,
     .help = "read the hosts from a file"},
    {.name = "ppn", .value = "N", .type = &rank_count_type, LAUNCH(ranks_per_host),
     .flags = OPTION_COMMON,
     .help = "give every host N slots"},
    {.name = "fanout", .value = "N", .type = &count_type, LAUNCH(fanout), .fallback = "32",
     .help = "daemons that each host starts; 0 starts all from here"},
    {.name = "agent-exec", .value = "PROGRAM", .type = &text_type, LAUNCH(agent_exec),
     .help = "reach other hosts with this in place of ssh"},
    {.name = "agent-args", .value = "WORDS", .type = &quoted_type, LAUNCH(agent_args),
     .help = "its arguments; %h places the host"},
    {.name = "daemon-path", .value = "FILE", .type = &text_type, LAUNCH(daemon_path),
     .help = "where mpiexec.rollcall is on other hosts"},
    {.name = "startup-timeout", .value = "SECONDS", .type = &seconds_type,
     LAUNCH(startup_timeout_ms), .fallback = "60",
     .help = "give up on a host that has not answered"},
    {.name = "heartbeat-timeout", .value = "SECONDS", .type = &seconds_type,
     LAUNCH(heartbeat_timeout_ms), .fallback = "60",
     .help = "give up on a host that has gone silent"},

    {.heading = "Wire-up",
     .name = "genv", .value = "NAME=VALUE", .type = &assignment_type, LAUNCH(env),
     .help = "set a variable for every program"},
    {.name = "pmi", .value = "auto|pmix|pmi|port|none", .type = &choice_type, LAUNCH(offer),
     .fallback = "auto",
     .help = "what to offer MPI libraries"},
    {.name = "comm", .value = "BACKEND", .type = &backend_type, LAUNCH(backend.name),
     .help = "the interconnect backend: rai"},

    {.heading = "Input and output",
     .name = "label", .type = &flag_type, LAUNCH(label), .flags = OPTION_COMMON,
     .help = "start each line with its rank"},
    {.name = "unbuffered", .type = &flag_type, LAUNCH(unbuffered),
     .help = "give ranks a terminal for stdout, so printf shows at once"},
    {.name = "stdin", .value = "RANK|all|none", .type = &stdin_type, LAUNCH(stdin_target),
     .fallback = "0",
     .help = "who reads standard input"},
    {.name = "output-pattern", .value = "PATTERN", .type = &pattern_type, LAUNCH(output_pattern),
     .flags = OPTION_NOT_INHERITED,
     .help = "write a file for each rank: %r rank, %h host, %s stream"},

    {.heading = "The end of the job",
     .name = "timeout", .value = "SECONDS", .type = &seconds_type, LAUNCH(timeout_ms),
     .variable = "MPIEXEC_TIMEOUT", .flags = OPTION_COMMON,
     .help = "stop the job after this long, with status 124"},
    {.name = "grace", .value = "SECONDS", .type = &seconds_type, LAUNCH(grace_ms), .fallback = "5",
     .help = "time between a signal to stop and SIGKILL"},
    {.name = "warn-after", .value = "SECONDS", .type = &seconds_type, LAUNCH(warn_after_ms),
     .fallback = "30",
     .help = "say who is late for the first exchange"},
    {.name = "keep-going", .type = &flag_type, LAUNCH(keep_going),
     .help = "let the others run on when a rank fails"},
    {.name = "keep-daemons", .type = &flag_type, LAUNCH(keep_daemons),
     .help = "spare what a successful job leaves running"},
    {.name = "report", .value = "FILE", .type = &text_type, LAUNCH(report),
     .flags = OPTION_NOT_INHERITED,
     .help = "write how each rank ended, as JSON"},

    {.heading = "Information",
     .name = "verbose", .aliases = "v", .type = &flag_type, LAUNCH(verbose),
     .help = "say where ranks run and how hosts are reached"},
    {.name = "help", .aliases = "h", .type = &flag_type, LAUNCH(help),
     .flags = OPTION_COMMON | OPTION_NO_VARIABLE,
     .help = "show this; `--help all` shows every option"},
    {.name = "version", .aliases = "V", .type = &flag_type, LAUNCH(version),
     .flags = OPTION_NO_VARIABLE,
     .help = "show the version"},
};
/* clang-format on */

const size_t option_count = COUNT_OF(options);
