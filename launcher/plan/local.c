#include "launcher/plan/local.h"

#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/in.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* A name server may be slow or away. A name that has not resolved by then is taken for another
 * host's, which at worst costs a login. */
enum {
    LOOKUP_MICROSECONDS = 500 * 1000
};

char *local_host_name(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    return xstrdup(*name ? name : "localhost");
}

bool local_is_loopback(const char *name)
{
    return strncasecmp(name, "localhost", strlen("localhost")) == 0 || starts_with(name, "127.") ||
           strcmp(name, "::1") == 0;
}

static bool is_plainly_ours(const char *name, const char *own)
{
    const size_t first_label = strcspn(own, ".");
    return strcasecmp(name, "localhost") == 0 || strcasecmp(name, own) == 0 ||
           (strlen(name) == first_label && strncasecmp(name, own, first_label) == 0);
}

static bool is_our_address(const struct sockaddr *address, const struct ifaddrs *interfaces)
{
    const struct sockaddr_in *four = (const void *)address;
    const struct sockaddr_in6 *six = (const void *)address;
    if (address->sa_family == AF_INET && ntohl(four->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET)
        return true;
    for (; interfaces; interfaces = interfaces->ifa_next) {
        const void *own = interfaces->ifa_addr;
        if (!own || interfaces->ifa_addr->sa_family != address->sa_family)
            continue;
        if (address->sa_family == AF_INET
                ? ((const struct sockaddr_in *)own)->sin_addr.s_addr == four->sin_addr.s_addr
                : IN6_ARE_ADDR_EQUAL(&((const struct sockaddr_in6 *)own)->sin6_addr,
                                     &six->sin6_addr))
            return true;
    }
    return false;
}

/* Every address must be ours: a name shared by several hosts is not one of this host's. */
static bool resolves_to_us(const char *name, const struct ifaddrs *interfaces)
{
    struct addrinfo *found;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return false;
    bool ours = true;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        ours &= is_our_address(each->ai_addr, interfaces);
    freeaddrinfo(found);
    return ours;
}

/* Runs in a child that is killed by its own timer. Names like ours go first. */
static void look_up(const struct hosts *hosts, const char *own, volatile bool *ours)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    signal(SIGALRM, SIG_DFL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, LOOKUP_MICROSECONDS}}, NULL);
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    for (int likely = 1; likely >= 0; likely--) {
        for (size_t i = 0; i < hosts->count; i++) {
            const char *name = hosts->all[i]->name;
            if (!ours[i] && (strncasecmp(name, own, strcspn(own, ".")) == 0) == likely)
                ours[i] = resolves_to_us(name, interfaces);
        }
    }
}

static bool is_our_login(const struct host *host)
{
    const struct passwd *self = host->user ? getpwuid(geteuid()) : NULL;
    return !host->user || (self && strcmp(self->pw_name, host->user) == 0);
}

void local_identify(struct hosts *hosts)
{
    char *own = local_host_name();
    bool *ours =
        mmap(NULL, hosts->count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    xchecked(ours == MAP_FAILED ? NULL : ours);
    bool in_doubt = false;
    for (size_t i = 0; i < hosts->count; i++) {
        ours[i] = is_plainly_ours(hosts->all[i]->name, own);
        in_doubt |= !ours[i];
    }
    const pid_t child = in_doubt ? fork() : -1;
    if (child == 0) {
        look_up(hosts, own, ours);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);

    struct host *first = NULL;
    for (size_t i = 0; i < hosts->count; i++) {
        struct host *host = hosts->all[i];
        if (!ours[i] || !is_our_login(host))
            continue;
        host->local = true;
        host->same = first;
        first = first ? first : host;
    }
    munmap(ours, hosts->count);
    free(own);
}
