/* ssh, or anything else that takes a host and a command and passes stdin and stdout through. */
#include "launcher/agents/agent.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "launcher/agents/ssh_socket.h"
#include "launcher/model/hostlist.h"

static bool is_named_ssh(const char *program)
{
    return strcmp(basename(program), "ssh") == 0;
}

static void build_command(struct daemon_order *order, const char *program)
{
    const struct tree_settings *settings = order->context->settings;
    struct words *command = &order->command;
    words_add(command, program);
    uint32_t port;
    AUTO_FREE char *login = login_take_port(order->login, &port);
    if (port) {
        words_add(command, "-p");
        words_take(command, xasprintf("%u", port));
    }
    size_t host_at = 0;
    /* To ssh, %h has a meaning of its own. */
    const bool is_ssh = is_named_ssh(program);
    while (host_at < settings->agent_args.count &&
           (is_ssh || !strstr(settings->agent_args.items[host_at], "%h")))
        words_add(command, settings->agent_args.items[host_at++]);
    /* After the user's, because ssh takes the first value that it sees. No prompt could be
     * answered, and a terminal would garble the link. */
    if (is_ssh)
        words_split(command, "-T -o BatchMode=yes -o ForwardX11=no", " ");
    /* Towards a host that drops packets, TCP would retry ever more rarely. */
    if (is_ssh && settings->wait_for_hosts_ms) {
        const unsigned seconds = (unsigned)MIN((settings->wait_for_hosts_ms - 1) / 1000 + 1, 5);
        words_add(command, "-o");
        words_take(command, xasprintf("ConnectTimeout=%u", seconds));
    }
    if (host_at == settings->agent_args.count)
        words_add(command, login);
    for (size_t i = host_at; i < settings->agent_args.count; i++) {
        const char *word = settings->agent_args.items[i];
        const char *mark = strstr(word, "%h");
        words_take(command, mark ? xasprintf("%.*s%s%s", (int)(mark - word), word, login, mark + 2)
                                 : xstrdup(word));
    }
}

static pid_t start(struct daemon_order *order, struct error *error)
{
    const char *program =
        order->context->settings->agent_exec ? order->context->settings->agent_exec : "ssh";
    const char *search = getenv("PATH");
    char *path = strchr(program, '/') ? xstrdup(program)
                                      : process_find(program, search ? search : "", AT_FDCWD);
    /* A login's PATH may be bare, but ssh is where it always is. */
    if (!path && !(path = process_find(program, "/usr/bin:/bin", AT_FDCWD)))
        return FAIL_ERRNO(error, "cannot run %s", program);
    build_command(order, program);
    const pid_t pid = agent_run(order, path, environ, error);
    free(path);
    if (pid > 0 && is_named_ssh(program) && !order->copy)
        order->socket = ssh_socket_tune(order->context->loop, pid);
    return pid;
}

const struct agent ssh_agent = {.name = "ssh", .shares_link = true, .start = start};
