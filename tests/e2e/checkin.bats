#!/usr/bin/env bats
# The check-in socket: RAI ranks and librollcall.
# shellcheck disable=SC2016,SC2154

load common

setup() {
    common_setup
    RAI=$(build tests/programs/rai_client.c)
}

@test "the RAI example passes its token round four hosts" {
    launch 0 --comm rai --host n0:2,n1:2,n2:2,n3:1 "$(build examples/rai_ring.c)"
    same "$output" "the token came back after 7 hops"
}

@test "an RAI rank gets its variables" {
    PBS_JOBID=4711.server launch 0 --comm rai --host n0,n1 -n 3 \
        sh -c 'echo $MPIRUN_RANK $MPIRUN_NPROCS $MPIRUN_ID $MPIRUN_PROCESSES'
    same "$(sorted)" "$(seq -f '%g 3 4711 n0:n0:n1' 0 2)"
    launch 0 --comm rai --host n0,n1 printenv MPIRUN_ID
    [[ ${lines[0]} =~ ^[0-9]+$ && ${lines[0]} == "${lines[1]}" ]]
    launch 125 --comm rai -n 50000 true
    contains "$stderr" "MPIRUN_PROCESSES passes the limit of 128 KiB"
}

@test "addresses of 0 bytes and of 64 KiB arrive whole" {
    for length in 0 65536; do
        launch 0 --comm rai --host n0:2,n1:2 "$RAI" 4 length=$length
        same "${#lines[@]}" 4
    done
}

@test "a silent client, a slow one and one that shuts down its side delay nobody" {
    launch 0 --comm rai --host n0:2,n1:2 -n 1 "$RAI" 4 silent : -n 1 "$RAI" 4 slow : \
        -n 1 "$RAI" 4 silent slow : -n 1 "$RAI" 4 shutdown
    same "${#lines[@]}" 4
}

# breach OPTION MESSAGE: rank 1 misbehaves, next to rank 0 and then on another host.
breach() {
    for host in n0 n1; do
        launch 125 --comm rai --host n0,$host,n2 -n 1 "$RAI" 3 : -n 1 "$RAI" 3 "$1" : -n 1 "$RAI" 3
        contains "$stderr" "${2//HOST/$host}"
        same "$output" ""
        await nothing_is_left
    done
}

@test "a rank out of range ends the job" {
    breach rank=3 "a process on HOST checked in as rank 3, which is out of range"
    breach rank=-1 "a process on HOST checked in as rank -1, which is out of range"
}

@test "a rank seen twice ends the job" {
    breach rank=0 "rank 0 was seen twice"
}

@test "a negative, oversized or unequal length ends the job" {
    breach length=-5 "rank 1 on HOST gave its address a length of -5"
    breach length=65537 "rank 1 on HOST gave its address a length of 65537"
    breach length=14 "rank 1 on HOST checked in an address of 14 bytes, but rank 0 on n0 one of 13"
}

@test "a rank that exits without checking in ends the job" {
    for host in n0 n1; do
        launch 1 --comm rai --host n0:2,$host -n 2 "$RAI" 3 : -n 1 true
        same "$stderr" "mpiexec: rank 2 on $host exited with status 0 without checking in, and 2 ranks were waiting for it"
    done
}

@test "librollcall gives locality, rounds of any lengths and barriers, with no --comm" {
    launch 0 --host n1:2,n0:1 -n 5 "$(build tests/programs/rollcall_client.c rollcall)" 5
    same "$(sorted)" "rank 0 local 0/4 node 0/2 n1
rank 1 local 1/4 node 0/2 n1
rank 2 local 0/1 node 1/2 n0
rank 3 local 2/4 node 0/2 n1
rank 4 local 3/4 node 0/2 n1"
}

@test "rollcall_end ends the job with its status while others spin" {
    client=$(build tests/programs/rollcall_client.c rollcall)
    launch 0 --host n0,n1 "$client" 2 end 0
    same "$output" "rank 1 local 0/1 node 1/2 n1"
    same "$stderr" ""
    launch 9 --host n0,n1 "$client" 2 end 9
    same "$stderr" "mpiexec: rank 1 on n1 ended the job with status 9: that will do; stopping 1 other rank"
}

@test "a barrier against a round is an error, not a hang" {
    launch 125 --host n0,n1 "$(build tests/programs/rollcall_client.c rollcall)" 2 barrier
    same "$stderr" "mpiexec: rank 1 on n1 entered a barrier while rank 0 on n0 checked in"
}

@test "the librollcall example runs in a job, and outside one says so" {
    example=$(build examples/rollcall_bootstrap.c rollcall)
    launch 0 --host n0,n1 "$example"
    [[ $(sorted) == "rank 0: my neighbour 1 is process "*" on n1"$'\n'"rank 1: my neighbour 0 is "*" on n0" ]]
    run -1 "$example"
    contains "$output" "not in a job: start this program with mpiexec.rollcall"
}

@test "librollcall has a versioned soname, needs libc alone and exports only its own names" {
    run -0 readelf -d "$PREFIX/lib/librollcall.so"
    contains "$output" "soname: [librollcall.so.0]"
    is_sanitized || same "$(grep NEEDED <<<"$output" | grep -o '\[.*')" "[libc.so.6]"
    run -0 nm -D --defined-only "$PREFIX/lib/librollcall.so"
    same "$(grep -v ' rollcall_' <<<"$output")" ""
}
