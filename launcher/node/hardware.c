#include "launcher/node/hardware.h"

#include <dirent.h>
#include <fcntl.h>
#include <hwloc/autogen/config.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "launcher/node/jobdir.h"
#include "launcher/plan/topology.h"
#include "util/fd.h"
#include "util/module.h"

enum {
    /* Devices can come and go without a boot. */
    FRESH_SECONDS = 24 * 60 * 60,
    /* A job that has been given a file may not have read it yet. */
    KEPT_SECONDS = 2 * FRESH_SECONDS,
    DISCOVERY_SECONDS = 10,
};

static void stir(uint64_t *hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
}

/* Only the lines that start so. */
static void stir_file(uint64_t *hash, const char *path, const char *start)
{
    char *line = NULL;
    FILE *file = fopen(path, "re");
    for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
        if (starts_with(line, start))
            stir(hash, line, strlen(line));
    }
    free(line);
    if (file)
        fclose(file);
}

/* hwloc shows only the CPUs, memory and devices that a process may use. */
static uint64_t circumstances(void)
{
    uint64_t hash = 0xcbf29ce484222325;
    stir(&hash, PACKAGE_VERSION HWLOC_VERSION, sizeof PACKAGE_VERSION HWLOC_VERSION);
    stir_file(&hash, "/proc/sys/kernel/random/boot_id", "");
    stir_file(&hash, "/proc/sys/kernel/hostname", "");
    stir_file(&hash, "/proc/self/status", "Cpus_allowed:");
    stir_file(&hash, "/proc/self/status", "Mems_allowed:");
    stir_file(&hash, "/proc/self/cpuset", "");
    struct stat network = {0};
    stat("/proc/self/ns/net", &network);
    stir(&hash, &network.st_ino, sizeof network.st_ino);
    for (char **entry = environ; *entry; entry++) {
        if (strstr(*entry, "_VISIBLE_DEVICES=") || starts_with(*entry, "ZE_AFFINITY_MASK="))
            stir(&hash, *entry, strlen(*entry));
    }
    return hash;
}

static bool is_younger(int directory, const char *name, time_t seconds)
{
    struct stat status;
    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           time(NULL) - status.st_mtime < seconds;
}

static void remove_old_files(const char *directory)
{
    DIR *files = opendir(directory);
    for (const struct dirent *file; files && (file = readdir(files));) {
        if (!is_younger(dirfd(files), file->d_name, KEPT_SECONDS))
            unlinkat(dirfd(files), file->d_name, 0);
    }
    if (files)
        closedir(files);
}

/* In a child, because hwloc loads the drivers of GPUs, and those may hang. */
static bool discover(const char *path)
{
    char *draft = xasprintf("%s.%d", path, getpid());
    const pid_t child = fork();
    if (child == 0) {
        struct error error;
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        alarm(DISCOVERY_SECONDS);
        /* It may have been set for libpmix, which has no need of plugins. */
        unsetenv("HWLOC_PLUGINS_PATH");
        fd_close_range(STDERR_FILENO + 1, ~0U);
        umask(S_IRWXG | S_IRWXO);
        const struct topology_module *hwloc = module_load("topology", &error);
        _exit(!(hwloc && hwloc->save(draft) && rename(draft, path) == 0));
    }
    int status = 1;
    if (child > 0)
        waitpid(child, &status, 0);
    unlink(draft);
    free(draft);
    return status == 0;
}

/* A user who steers hwloc means the ranks to look for themselves. */
static bool steers_hwloc(const struct env *env)
{
    size_t i = 0;
    while (i < env->entries.count && !starts_with(env->entries.items[i], "HWLOC_"))
        i++;
    return i < env->entries.count;
}

/* NULL unless it is there, or can be made, and is ours alone. */
static char *private_directory_in(const char *place)
{
    if (!place || *place != '/')
        return NULL;
    char *directory = xasprintf("%s/rollcall-topology-%u", place, geteuid());
    const mode_t mask = umask(0);
    mkdir(directory, S_IRWXU);
    umask(mask);
    if (jobdir_is_private(directory))
        return directory;
    free(directory);
    return NULL;
}

char *hardware_file(const struct env *env)
{
    if (steers_hwloc(env))
        return xstrdup("");
    char *directory = private_directory_in(getenv("XDG_RUNTIME_DIR"));
    if (!directory && !(directory = private_directory_in("/tmp")))
        return xstrdup("");
    char *path = xasprintf("%s/%016" PRIx64 ".xml", directory, circumstances());
    if (!is_younger(AT_FDCWD, path, FRESH_SECONDS)) {
        remove_old_files(directory);
        if (!discover(path))
            *path = '\0';
    }
    free(directory);
    return path;
}
