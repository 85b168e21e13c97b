#!/usr/bin/env bats
# A little of `make soak`.
# shellcheck disable=SC2034 # bats reads its time limit

BATS_TEST_TIMEOUT=180
load common

@test "jobs that lose a process at a random moment end, tell and leave nothing" {
    "$SOURCE/tests/soak" 24
}
