#!/usr/bin/env bats
# The keys of a large job, which come from the shared store or from the relay, and not from libpmix.
# shellcheck disable=SC2016,SC2034,SC2154

load common
load pmix_keys

# agrees STORES OPTION...: two programs on three hosts have the keys that libpmix itself gives.
agrees() {
    local expected job=(--agent-exec stand-in --host "a:3,b:1,c:2" "${@:2}" -n 2 --pset ocean "$KEYS" 6 : -n 4 "$KEYS" 6)
    launch 0 --pmi pmix "${job[@]}"
    expected=$(keys)
    launch_large 0 "${job[@]}"
    diff <(echo "$expected") <(keys)
    same "$(stores)$stderr" "$1"
}

@test "the shared store has libpmix's keys, in blocks, round-robin and bound" {
    agrees "6 shared" --bind-to hwthread:overload-allowed
    agrees "6 shared" --map-by node
    same "$(sorted | grep '^4 of' | cut -d' ' -f3-10)" "\
0: hname=a lrank=0s nrank=0s appnum=0 apprank=0r grank=0r pset.nm=ocean
1: hname=b lrank=0s nrank=0s appnum=0 apprank=1r grank=1r pset.nm=ocean
2: hname=c lrank=0s nrank=0s appnum=1 apprank=0r grank=2r pset.nm=none
3: hname=a lrank=1s nrank=1s appnum=1 apprank=1r grank=3r pset.nm=none
4: hname=c lrank=1s nrank=1s appnum=1 apprank=2r grank=4r pset.nm=none
5: hname=a lrank=2s nrank=2s appnum=1 apprank=3r grank=5r pset.nm=none"
}

@test "the libpmix of Open MPI 3 and of 5 get the same keys without the store" {
    for mpi in openmpi3 openmpi5; do
        use_client $mpi
        agrees "6 own" --map-by node
        same "$(sorted | grep '^4 of' | grep -o 'nodeid=[^ ]*' | cut -d= -f2 | xargs)" "0 1 2 0 2 0"
    done
}

@test "libpmix 6 as the server gives the store what it needs" {
    [[ -d $MPI_ROOT/libpmix6 ]] || skip "libpmix6 is not installed: ./bootstrap check fetches it if it finds micromamba"
    launch 0 -n 2 "$KEYS" 2
    expected=$(keys | grep ' of ')
    LD_LIBRARY_PATH=$MPI_ROOT/libpmix6/lib launch_large 0 --env LD_LIBRARY_PATH= -n 2 "$KEYS" 2
    diff <(echo "$expected") <(keys | grep ' of ')
    same "$(stores)" "2 shared"
    same "$(grep -c 'job.size=2 .* lpeers=0,1 .* hwlocxml2=[0-9]*-bytes' <<<"$output")" 2
}

@test "every rank of 180,001 is in the store, across its files" {
    shares_every_rank
}

@test "the libpmix of Open MPI 3 takes the keys of 60,001 ranks, which are more than 16 MiB" {
    use_client openmpi3
    first_rank 'far[1-60]:1000' "$KEYS" 60001 60000
    contains "$output" "0 of 60000: hname=far60 lrank=999s"
}

@test "a job shares from 64 ranks on, unless the user or one program chooses otherwise" {
    first_rank far:62 "$KEYS" 63
    same "$(stores)" "1 own"
    first_rank far:63 "$KEYS" 64
    same "$(stores)" "1 shared"
    expected=$(keys)
    for choice in PMIX_MCA_gds=hash PMIX_MCA_gds=^ds21 NS_DATA_SEG_SIZE=8192; do
        first_rank far:63 --env $choice "$KEYS" 64
        same "$(keys) $(stores)" "$expected 1 own"
    done
    launch_large 0 -n 1 "$KEYS" 2 : -n 1 -env PMIX_MCA_gds hash "$KEYS" 2
    same "$(stores)$stderr" "1 own 1 shared"
}

@test "libpmix itself takes a large job's keys under --pmi pmix" {
    first_rank 'far[1-3]:500' "$KEYS" 1501 0 511 512 1024 1500
    expected=$(keys)
    first_rank 'far[1-3]:500' --pmi pmix "$KEYS" 1501 0 511 512 1024 1500
    same "$(keys) $(stores)" "$expected 1 own"
}

@test "a rank that cannot see the store has its own copy of the keys" {
    local hide=(--map-current-user --keep-caps --mount sh -c 'mount -t tmpfs none /dev/shm && exec "$@"' -)
    as-user unshare -Urpf --mount-proc true || skip "this machine lets no user mount in a namespace"
    local HIDE='app.argv=.* hwloc'
    launch 0 -n 2 "$KEYS" 2
    expected=$(keys)
    launch_large 0 -n 2 unshare "${hide[@]}" "$KEYS" 2
    same "$(keys) $(stores)$stderr" "$expected 2 own"
    # In a container that we do not recognise, and after a sweep, libpmix complains as it falls back.
    ln -s "$(command -v unshare)" disguised
    launch_large 0 -n 2 ./disguised "${hide[@]}" "$KEYS" 2
    same "$(keys) $(stores)" "$expected 2 own"
    launch_large 0 -n 2 sh -c 'rm -rf "$ROLLCALL_JOB_DIR/keys"; exec "$0" 2' "$KEYS"
    same "$(keys) $(stores)" "$expected 2 own"
}

@test "the store outlasts many programs, the loss of its keys, and a directory that takes no files" {
    launch_large 0 -n 1 sh -c 'for i in $(seq 70); do "$0" 1; done; rm "$ROLLCALL_JOB_DIR"/keys/smdata*; "$0" 1' "$KEYS"
    same "$(stores)$stderr" "71 shared"
    same "$(keys | uniq | wc -l)" 2
    # Writing to /dev/full fails as it does on a full file system.
    launch_large 0 -n 1 sh -c 'first=$ROLLCALL_JOB_DIR/keys/smdataseg-$PMIX_NAMESPACE-0
        ln -s /dev/full "$first.new" && "$0" 1 && readlink "$first"' "$KEYS"
    same "$(stores)$stderr" "1 shared"
    contains "$output" "0 of 0: hname=$(hostname) lrank=0s"
    contains "$output" /fd/
}

@test "under a limit on file size that the store could pass, ranks have their own copies" {
    ulimit -Sf 4095
    launch_large 0 -n 2 "$KEYS" 2
    same "$(stores)$stderr" "2 own"
}

@test "a large job and the job that it spawns have each other's keys" {
    SHARED_HOST=b launch_large 0 --agent-exec stand-in --host a:1,b:2,c:1,d:1 -n 2 \
        "$(build tests/programs/pmix_runtime.c pmix)" 2 family
    same "$output$stderr" "$(yes ok | head -5)"
}

@test "a client of the store can get a key without naming its rank" {
    launch_large 0 --agent-exec stand-in --host a,b "$(build tests/programs/pmix_runtime.c pmix)" 2 rankless
    same "$output$stderr" $'ok\nok'
}

@test "each try of a job has a store of its own" {
    launch_large 0 --restarts 1 -n 1 sh -c '"$0" 1 && ! mkdir tried 2>/dev/null' "$KEYS"
    same "$(stores)" "2 shared"
    same "$(grep -c 'job.size=1 .* nspace=NAMESPACE ' <<<"$output")" 2
}

@test "Open MPI 3, 4 and 5 run as large jobs" {
    for mpi in openmpi3 openmpi4 openmpi5; do
        use_mpi $mpi
        launch_large 0 --host n1:2,n2:1 --map-by node "$PROGRAM" 3
        same "$(sorted | cut -d' ' -f2,4 | xargs)$stderr" "0/3 0/2 1/3 0/1 2/3 1/2"
    done
}

@test "a rank of Open MPI gets the data of all its neighbours with one request" {
    for mpi in openmpi4 openmpi5; do
        use_mpi $mpi tests/programs/mpi_ring.c
        launch 0 --env PMIX_MCA_pmix_client_get_verbose=2 --env OMPI_MCA_pml=ob1 --env OMPI_MCA_btl=^tcp -n 4 "$PROGRAM"
        same "$output" "4 ranks"
        same "$(grep -c 'get_nb callback recvd' <<<"$stderr")" 4
    done
}

@test "Open MPI reads the topology without libxml2, unless the user has a file" {
    use_mpi openmpi4
    launch 0 --env LD_DEBUG=files -n 1 "$PROGRAM" 1
    [[ $stderr == *libhwloc* && $stderr != *libxml2* ]]
    HWLOC_XMLFILE=$SOURCE/tests/testbed/two-gpus.xml launch 0 --env LD_DEBUG=files -n 1 "$PROGRAM" 1
    [[ $stderr == *libxml2* ]]
}
