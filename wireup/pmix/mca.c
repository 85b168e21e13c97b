#include "wireup/pmix/mca.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct project {
    const char *prefix;
    const char *users_file; /* under HOME */
    const char *sites_file;
    const char *settings_variable; /* these two say where a moved installation is */
    const char *prefix_variable;
    const char *packaged_directory;
} projects[] = {
    [MCA_OPENMPI] = {"OMPI_MCA_", ".openmpi/mca-params.conf", "openmpi-mca-params.conf",
                     "OPAL_SYSCONFDIR", "OPAL_PREFIX", "/etc/openmpi"},
    [MCA_LIBPMIX] = {"PMIX_MCA_", ".pmix/mca-params.conf", "pmix-mca-params.conf",
                     "PMIX_SYSCONFDIR", "PMIX_INSTALL_PREFIX", "/etc"},
    [MCA_PRRTE] = {"PRTE_MCA_", ".prte/mca-params.conf", "prte-mca-params.conf", NULL, NULL, NULL},
};

static const char blanks[] = " \t\r\n";

static char *trim(char *text)
{
    text += strspn(text, blanks);
    for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

static bool read_options(struct env *found, struct words *exports, enum mca_project which,
                         const char *line)
{
    AUTO(words_clear) struct words words = {0};
    bool valid = words_split_quoted(&words, line);
    for (size_t i = 0; i < words.count && *words.items[i] != '#'; i++) {
        const char *option = words.items[i] + strspn(words.items[i], "-");
        const char *prefix = strcmp(option, "mca") == 0       ? projects[which].prefix
                             : strcmp(option, "prtemca") == 0 ? projects[MCA_PRRTE].prefix
                             : strcmp(option, "pmixmca") == 0 ? projects[MCA_LIBPMIX].prefix
                                                              : NULL;
        if (prefix && i + 2 < words.count) {
            AUTO_FREE char *variable = xasprintf("%s%s", prefix, words.items[++i]);
            env_set(found, variable, "%s", words.items[++i]);
        } else if (strcmp(option, "x") == 0 && i + 1 < words.count) {
            words_add(exports, words.items[++i]);
        } else {
            valid = false;
        }
    }
    return valid;
}

/* Comments are as in C, but count only before the first word of a line. */
static char *skip_comments(char *line, bool *in_comment)
{
    for (;; *in_comment = true) {
        char *end = *in_comment ? strstr(line, "*/") : NULL;
        if (*in_comment && !end)
            return strchr(line, '\0');
        line = trim(end ? end + strlen("*/") : line);
        *in_comment = false;
        if (!starts_with(line, "/*"))
            return starts_with(line, "//") ? strchr(line, '\0') : line;
        line += strlen("/*");
    }
}

/* A line is "name = value", or holds "--mca name value" and "-x NAME" any number of times. */
bool mca_read_line(struct mca_lines *lines, enum mca_project which, char *line)
{
    struct env *found = &lines->parameters;
    line = skip_comments(line, &lines->in_comment);
    if (*line == '-')
        return read_options(found, &lines->exports, which, line);
    if (!isalpha((unsigned char)*line) || !strchr(line, '='))
        return !*line || *line == '#';
    AUTO_FREE char *variable = xasprintf("%s%s", projects[which].prefix, trim(strsep(&line, "=")));
    env_set(found, variable, "%s", trim(line));
    return true;
}

/* Most of the files that we look for are not there, and stat finds that out sooner than open. */
FILE *mca_open(const char *path)
{
    struct stat status;
    const int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                       ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                       : -1;
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file && fd >= 0)
        close(fd);
    return file;
}

/* The last line of a file wins, and the first file. */
static bool read_file(struct mca_files *files, const struct project *project, const char *path)
{
    FILE *file = mca_open(path);
    if (!file)
        return false;
    struct mca_lines lines = {0};
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;)
        mca_read_line(&lines, (enum mca_project)(project - projects), line);
    fclose(file);
    AUTO(env_clear) struct env found = lines.parameters;
    AUTO(words_clear) struct words exports = lines.exports;
    /* Open MPI keeps a file's -x lines in this parameter. */
    if (exports.count && project == &projects[MCA_OPENMPI]) {
        AUTO_FREE char *list = words_join(&exports, ";");
        env_set(&found, "OMPI_MCA_mca_base_env_list_internal", "%s", list);
    }
    for (size_t i = 0; i < found.entries.count; i++) {
        const char *entry = found.entries.items[i];
        AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
        env_default(&files->values, name, "%s", entry + strlen(name) + 1);
        env_default(&files->origins, name, "%s", path);
    }
    return true;
}

static bool read_listed(struct mca_files *files, const struct project *project,
                        const struct env *env, const char *parameter)
{
    AUTO_FREE char *variable = xasprintf("%s%s", project->prefix, parameter);
    const char *list = env_get(env, variable);
    AUTO(words_clear) struct words paths = {0};
    words_split(&paths, list ? list : "", ",:");
    for (size_t i = 0; i < paths.count; i++)
        read_file(files, project, paths.items[i]);
    return list;
}

static bool read_sites(struct mca_files *files, const struct project *project,
                       const char *directory, const char *beneath)
{
    AUTO_FREE char *path =
        directory ? xasprintf("%s%s/%s", directory, beneath, project->sites_file) : NULL;
    if (!path || !read_file(files, project, path))
        return false;
    if (!files->site_directory)
        files->site_directory = xasprintf("%s%s", directory, beneath);
    return true;
}

/* The first installation on a search path, as a module or conda puts it there. */
static bool read_searched(struct mca_files *files, const struct project *project, const char *list)
{
    AUTO(words_clear) struct words directories = {0};
    words_split(&directories, list ? list : "", ":");
    for (size_t i = 0; i < directories.count; i++) {
        size_t first = 0;
        while (strcmp(directories.items[first], directories.items[i]) != 0)
            first++;
        if (first == i && read_sites(files, project, directories.items[i], "/../etc"))
            return true;
    }
    return false;
}

static void read_users(struct mca_files *files, const struct project *project,
                       const struct env *env)
{
    const char *home = env_get(env, "HOME");
    AUTO_FREE char *path = home ? xasprintf("%s/%s", home, project->users_file) : NULL;
    if (path)
        read_file(files, project, path);
}

static void read_project(struct mca_files *files, const struct project *project,
                         const struct env *env)
{
    /* The files of mpirun's --tune and -am come before the others. */
    read_listed(files, project, env, "mca_base_envar_file_prefix");
    read_listed(files, project, env, "mca_base_param_file_prefix");
    if (read_listed(files, project, env, "mca_base_param_files") ||
        read_listed(files, project, env, "mca_param_files"))
        return;
    read_users(files, project, env);
    if (!read_sites(files, project, env_get(env, project->settings_variable), "") &&
        !read_sites(files, project, env_get(env, project->prefix_variable), "/etc") &&
        !read_searched(files, project, env_get(env, "LD_LIBRARY_PATH")) &&
        !read_searched(files, project, env_get(env, "PATH")))
        read_sites(files, project, project->packaged_directory, "");
}

void mca_read_files(struct env *files, enum mca_project which, const struct env *env)
{
    struct mca_files read = {.values = *files};
    read_project(&read, &projects[which], env);
    *files = read.values;
    read.values = (struct env){0};
    mca_files_clear(&read);
}

void mca_read_launcher_files(struct mca_files *files, const struct env *env)
{
    const struct project *prrte = &projects[MCA_PRRTE];
    read_project(files, &projects[MCA_OPENMPI], env);
    if (read_listed(files, prrte, env, "mca_base_param_files"))
        return;
    read_users(files, prrte, env);
    read_sites(files, prrte, files->site_directory, "");
}

void mca_files_clear(struct mca_files *files)
{
    env_clear(&files->values);
    env_clear(&files->origins);
    free(files->site_directory);
}

const char *mca_get(const struct env *env, const struct env *files, const char *variable)
{
    const char *value = env_get(env, variable);
    return value ? value : env_get(files, variable);
}

bool mca_lists(const char *list, const char *name)
{
    for (size_t length; *(list += strspn(list, "^, ")); list += length) {
        length = strcspn(list, ", ");
        if (length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
    }
    return false;
}

bool mca_selects(const char *selection, const char *component)
{
    return !selection || !*selection || mca_lists(selection, component) != (*selection == '^');
}

char *mca_exclude(const char *selection, const char *unwanted)
{
    AUTO(words_clear) struct words named = {0};
    AUTO(words_clear) struct words others = {0};
    words_split(&named, selection ? selection : "", "^, ");
    for (size_t i = 0; i < named.count; i++) {
        if (!mca_lists(unwanted, named.items[i]))
            words_add(&others, named.items[i]);
    }
    if (!others.count)
        return xasprintf("^%s", unwanted);
    AUTO_FREE char *list = words_join(&others, ",");
    return selection && *selection == '^' ? xasprintf("^%s,%s", list, unwanted) : xstrdup(list);
}
