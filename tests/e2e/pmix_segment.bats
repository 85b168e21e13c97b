#!/usr/bin/env bats
# The segment from which clients of libpmix 5 and 6 get the keys of a large job.
# shellcheck disable=SC2016,SC2034,SC2154

load common
load pmix_keys

CLIENT=openmpi5
STORE=shmem2

# A program that asks for a node's id is not offered the segment unless its user names that.
use_plain_client() {
    sed 's/PMIX_NODEID,//' "$SOURCE/tests/programs/pmix_keys.c" >plain.c
    KEYS=$BUILT/keys.plain
    [[ -x $KEYS ]] || "$SOURCE/tests/testbed/pmix-client" openmpi5 plain.c "$KEYS"
}

# chooses STORE ARGUMENT...: in a job of 256 ranks, the first has that store, and the last one's host.
chooses() {
    first_rank far:255 "${@:2}" 256 255
    same "$(stores)" "1 $1"
    contains "$output" "0 of 255: hname=far lrank=254s"
}

@test "the segment has libpmix's keys for clients of version 5 and 6, in blocks, round-robin and bound" {
    local client placement expected job
    for client in openmpi5 libpmix6; do
        use_client $client
        for placement in --map-by=node --bind-to=hwthread:overload-allowed; do
            job=(--agent-exec stand-in --host "a:3,b:1,c:2" "$placement" --pset ocean "$KEYS" 6)
            launch 0 --pmi pmix "${job[@]}"
            expected=$(keys)
            launch_large 0 "${job[@]}"
            diff <(echo "$expected") <(keys)
            same "$(stores)$stderr" "6 shared"
        done
    done
}

@test "every rank of 180,001 is in the segment" {
    use_plain_client
    shares_every_rank
}

@test "a job has the segment from 256 ranks on, unless the user chooses otherwise" {
    use_plain_client
    first_rank far:254 "$KEYS" 255 0
    same "$(stores)" "1 own"
    chooses shared "$KEYS"
    chooses shared --env PMIX_MCA_gds=^ds21 "$KEYS"
    for choice in hash ^shmem ^shmem2; do
        chooses own --env PMIX_MCA_gds=$choice "$KEYS"
    done
    chooses own --pmi pmix "$KEYS"
}

@test "behind a wrapper a rank has its own copy, unless the user names the segment" {
    use_plain_client
    chooses own env "$KEYS"
    chooses shared --env PMIX_MCA_gds=shmem2 env "$KEYS"
    use_client openmpi4
    chooses own --env PMIX_MCA_gds=shmem2 env "$KEYS"
    chooses shared --env PMIX_MCA_gds=shmem2,ds21,hash env "$KEYS"
}

@test "a libpmix that may have another layout is not offered the segment" {
    use_plain_client
    local original=$MPI_ROOT/openmpi5/lib/libpmix.so.2
    mkdir lib
    # LD_LIBRARY_PATH outranks this kind of search path.
    cc -D_GNU_SOURCE plain.c -o keys -I"$(pkg-config --variable=includedir pmix)" "$original" \
        -Wl,--enable-new-dtags,-rpath,"${original%/*}"
    local job=(--env "LD_LIBRARY_PATH=$PWD/lib:${original%/*}" ./keys)
    cp "$original" lib
    chooses shared "${job[@]}"
    for version in 5.0.1 6.2.0; do
        LC_ALL=C sed "s/OpenPMIx 5\.0\.[0-9]/OpenPMIx $version/" "$original" >lib/libpmix.so.2
        chooses own "${job[@]}"
    done
    # The mark of a debugging build, which reads the same in both halves.
    { cat "$original" && python3 -c 'import os, struct; os.write(1, struct.pack("=2I", *[0xdeafbeed] * 2))'; } >lib/libpmix.so.2
    chooses own "${job[@]}"
}

@test "a program that may meet other jobs or get another value, and a job of two programs, have copies" {
    use_plain_client
    local line
    for line in 'void *call = PMIx_Spawn;' 'void *call = PMIx_Connect_nb;' \
        'char key[] = PMIX_GET_REFRESH_CACHE;' 'char key[] = PMIX_NODEID;'; do
        { cat plain.c && echo "$line"; } >keys.c
        "$SOURCE/tests/testbed/pmix-client" openmpi5 keys.c keys
        chooses own ./keys
    done
    launch_large 0 -n 1 "$KEYS" 2 : -n 1 "$KEYS" 2
    same "$(stores)$stderr" "2 own"
    ulimit -Sf 1000000
    chooses own "$KEYS"
}

@test "the segment outlasts its clients, its removal, a directory that takes no files, and a restart" {
    launch_large 0 -n 1 sh -c '"$0" 1; "$0" 1; rm "$ROLLCALL_JOB_DIR"/segment-*; "$0" 1' "$KEYS"
    same "$(stores)$stderr" "3 shared"
    same "$(keys | uniq | wc -l)" 2
    launch_large 0 -n 1 sh -c 'file=$ROLLCALL_JOB_DIR/segment-$ROLLCALL_JOB_ID-0
        ln -s /dev/full "$file.new" && "$0" 1 && readlink "$file"' "$KEYS"
    same "$(stores)$stderr" "1 shared"
    contains "$output" /fd/
    launch_large 0 --restarts 1 -n 1 sh -c '"$0" 1 && ! mkdir tried 2>/dev/null' "$KEYS"
    same "$(grep -c 'job.size=1 .* nspace=NAMESPACE ' <<<"$output") $(stores)" "2 2 shared"
}

@test "a client of the segment can get a key without naming its rank" {
    "$SOURCE/tests/testbed/pmix-client" openmpi5 "$SOURCE/tests/programs/pmix_runtime.c" runtime
    launch_large 0 --agent-exec stand-in --host a,b ./runtime 2 rankless
    same "$output$stderr" $'ok\nok'
    launch_large 0 --env ASK_PROGRAM=1 "$KEYS" 1
    contains "$output" "0 program: 0"
}

@test "Open MPI 5 runs on the segment" {
    use_mpi openmpi5
    launch_large 0 --env PMIX_MCA_gds_base_verbose=2 --host n1:2,n2:1 --map-by node "$PROGRAM" 3
    same "$(sorted | cut -d' ' -f2,4 | xargs)" "0/3 0/2 1/3 0/1 2/3 1/2"
    same "$(grep -c 'mmapd at address=0x550000000000' <<<"$stderr")" 3
}

@test "libpmix 6 as the server gives the segment what it needs" {
    [[ -d $MPI_ROOT/libpmix6 ]] || skip "libpmix6 is not installed: ./bootstrap check fetches it if it finds micromamba"
    local job=(--env LD_LIBRARY_PATH= --agent-exec stand-in --host "a:2,b:1" "$KEYS" 3) expected
    LD_LIBRARY_PATH=$MPI_ROOT/libpmix6/lib launch 0 "${job[@]}"
    expected=$(keys)
    LD_LIBRARY_PATH=$MPI_ROOT/libpmix6/lib launch_large 0 "${job[@]}"
    diff <(echo "$expected") <(keys)
    same "$(stores)$stderr" "3 shared"
}
