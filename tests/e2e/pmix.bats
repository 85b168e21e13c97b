#!/usr/bin/env bats
# What runtimes ask of a PMIx host, across stand-in hosts.
# shellcheck disable=SC2016,SC2154

load common

setup() {
    common_setup
    RUNTIME=$(build tests/programs/pmix_runtime.c pmix)
}

# play HOSTS SIZE SCENARIO...: every rank must get through.
play() {
    launch 0 --agent-exec stand-in --fanout 1 --host "$1" "$RUNTIME" "${@:2}"
    same "$(grep -c '^ok$' <<<"$output")" "$2"
}

@test "every key that the standard requires is there, for each program and host" {
    launch 0 --agent-exec stand-in --host a:2,b:2 -n 1 "$RUNTIME" 4 keys : -n 3 "$RUNTIME" 4 keys
    same "$(sorted | grep : | cut -d' ' -f1-8)" "0: a app 0+0 local 0 package 0
1: a app 1+0 local 1 package 1
2: b app 1+1 local 0 package 0
3: b app 1+2 local 1 package 1"
    same "$(grep -c ' SK[0-9].*:CR[0-9]' <<<"$output")" 4
}

@test "names are published, awaited, read once, kept to a host, and withdrawn" {
    play a,b 2 names
}

@test "a fence and a connect time out on all hosts, and can then be done again" {
    play a:2,b:1,c:1 4 timeouts
}

@test "a bound rank's locality is its own" {
    (($(nproc) >= 2)) || skip "there is only one CPU"
    launch 0 -n 2 --bind-to hwthread "$RUNTIME" 2 keys
    same "$(grep -oE 'HT[0-9]+(:|$)' <<<"$output" | sort -u | wc -l)" 2
}

@test "groups get a context id each, the same on every host" {
    play a:2,b:1,c:3 6 groups
    same "$(grep context <<<"$output" | sort | uniq -c | awk '{ print $1 }' | xargs)" "3 3"
    same "$(grep context <<<"$output" | cut -d' ' -f2 | sort -u | wc -l)" 2
}

@test "an event reaches the ranks of every host" {
    play a:2,b:1,c:2 5 events
}

@test "with --keep-going, survivors hear of a death" {
    launch 137 --keep-going --agent-exec stand-in --host a:1,b:2 "$RUNTIME" 3 death
    same "$output" $'ok\nok'
}

@test "queries give the namespaces, the process sets and every rank's pid" {
    launch 0 --agent-exec stand-in --host a:2,b:2 -n 3 --pset ocean "$RUNTIME" 4 queries \
        : -n 1 --pset air "$RUNTIME" 4 queries
    same "$(sorted | sed -n 's/^table: //p')" "$(sorted | sed -n 's/^truth: //p')"
    same "$(grep -c table <<<"$output")" 4
}

@test "what is not served says so" {
    play a 1 unsupported
}

@test "jobs connect, fence together and read each other's values" {
    launch 0 --agent-exec stand-in --fanout 1 --host a:1,b:2,c:1,d:1 -n 2 "$RUNTIME" 2 family
    same "$output" "$(yes ok | head -5)"
}

@test "job control signals a rank, kills a child without failing, and removes a file" {
    as-user touch litter
    play a,b 2 control "$WORK/litter"
    same "$stderr" logged
    [[ ! -e litter ]]
}

@test "a client of libpmix 5 is served as well" {
    [[ -d $MPI_ROOT/openmpi5 ]] || skip "libpmix 5 comes with Open MPI 5, which is not installed"
    export ROLLCALL_GENV=LD_PRELOAD=$MPI_ROOT/openmpi5/lib/libpmix.so.2
    play a:2,b:2 4 keys
    play a,b 2 names
    play a:2,b:2 4 groups
    play a:2,b:2 4 events
    launch 0 --agent-exec stand-in --host a:1,b:2,c:2 -n 2 "$RUNTIME" 2 family
}

@test "a tool can connect only with --pmix-tools" {
    local ranks=(--host "n0,n1" sh -c 'echo "table: $ROLLCALL_RANK $(hostname) $$"; exec sleep 600')
    start --pmix-tools "${ranks[@]}"
    await has_lines 2 out
    run -0 as-user "$RUNTIME" "$LAUNCHER" tool
    same "$output" "$(sort out)"
    kill "$LAUNCHER"
    finish 143
    same "$(find /tmp/ -maxdepth 1 -name 'pmix.*')" ""

    start --pmi pmix "${ranks[@]}"
    await has_lines 2 out
    run -1 as-user "$RUNTIME" "$LAUNCHER" tool
    kill "$LAUNCHER"
    finish 143
}
