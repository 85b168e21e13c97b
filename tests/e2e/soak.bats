#!/usr/bin/env bats
# A little of `make soak`.

load common

@test "jobs that lose a process at a random moment end, tell and leave nothing" {
    "$SOURCE/tests/soak" 40
}
