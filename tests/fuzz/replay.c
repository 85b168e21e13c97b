/* Runs each target on its corpus. It must refuse the files named bad-*, and accept the others, so a
 * seed cannot go stale unnoticed. */
#include "tests/unit/unit.h"

#include <glob.h>

#include "tests/fuzz/fuzz.h"

#ifndef CORPUS
#define CORPUS "tests/fuzz/corpus"
#endif

static void replay(void **state)
{
    const struct target *target = *state;
    char *pattern = xasprintf("%s/%s/*", CORPUS, target->name);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (char **path = found.gl_pathv; *path; path++) {
        static char bytes[64 * 1024];
        FILE *file = fopen(*path, "r");
        assert_non_null(file);
        const size_t size = fread(bytes, 1, sizeof bytes, file);
        assert_true(feof(file));
        fclose(file);
        const bool bad = starts_with(basename(*path), "bad-");
        if (target_run(target, bytes, size) == bad)
            fail_msg("%s was %s", *path, bad ? "accepted" : "refused");
    }
    globfree(&found);
    free(pattern);
}

int main(void)
{
    struct CMUnitTest tests[target_count];
    for (size_t i = 0; i < target_count; i++)
        tests[i] =
            (struct CMUnitTest){targets[i].name, replay, .initial_state = (void *)&targets[i]};
    return cmocka_run_group_tests_name("corpus", tests, NULL, NULL);
}
