/* libFuzzer's way in. FUZZ_TARGET names the target. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct target *target;
    const char *name = target ? NULL : getenv("FUZZ_TARGET");
    for (size_t i = 0; name && i < target_count; i++) {
        if (strcmp(targets[i].name, name) == 0)
            target = &targets[i];
    }
    REQUIRE(target);
    target_run(target, data, size);
    return 0;
}
