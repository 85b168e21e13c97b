#!/usr/bin/env bats
# Real MPI libraries, with no flag, on one host and across several.
# shellcheck disable=SC2016,SC2154

load common

# expect_world SIZE RANKS_PER_HOST
expect_world() {
    local rank expected=
    for ((rank = 0; rank < $1; rank++)); do
        expected+="rank $rank/$1 local $((rank % $2))/$2 app 0"$'\n'
    done
    same "$(sorted)" "${expected%$'\n'}"
}

# As root, behind a wrapper script, and with more ranks than cores; then plainly, as a user.
check_one_host() {
    use_mpi "$1"
    local ranks=$(($(nproc) < 16 ? $(nproc) + 1 : 4))
    printf '#!/bin/sh\nexec 3>/dev/null 4>&3 9>&3\n"$@"\nexit\n' >wrapper
    chmod +x wrapper
    run -0 --separate-stderr "$MPIEXEC" -n "$ranks" ./wrapper "$PROGRAM" "$ranks"
    expect_world "$ranks" "$ranks"
    launch 0 -n 2 "$PROGRAM" 2
    expect_world 2 2
    same "$stderr" ""
}

check_four_hosts() {
    use_mpi "$1"
    launch 0 --host n1:2,n2:2,n3:2,n4:2 --fanout 2 "${@:2}" "$PROGRAM" 8
    expect_world 8 2
}

@test "Open MPI 4.1 runs as one world" { check_one_host openmpi4; }
@test "Open MPI 5 runs as one world" { check_one_host openmpi5; }
@test "MPICH 4.0 runs as one world" { check_one_host mpich4; }
@test "MPICH 5 runs as one world" { check_one_host mpich5; }
@test "MVAPICH runs as one world" { check_one_host mvapich; }
@test "Intel MPI runs as one world" { check_one_host impi; }

@test "Open MPI 4.1 runs across four ssh hosts" { check_four_hosts openmpi4; }
@test "Open MPI 5 runs across four ssh hosts" { check_four_hosts openmpi5; }
@test "MPICH 5 runs across four ssh hosts" { check_four_hosts mpich5; }

@test "Open MPI fetches its peers' addresses on demand when told to" {
    check_four_hosts openmpi4 --env OMPI_MCA_pmix_base_collect_data=0 \
        --env OMPI_MCA_pmix_base_async_modex=1
}

@test "ranks that alternate between hosts get the right shared-memory groups" {
    for mpi in openmpi4 mpich5 impi; do
        use_mpi $mpi
        launch 0 --host n0:1,n1:2 -n 5 "$PROGRAM" 5
        same "$(sorted | cut -d' ' -f4 | xargs)" "0/2 0/3 1/3 1/2 2/3"
    done
}

@test "Intel MPI exchanges host names if the mapping cannot list every rank" {
    launch 0 --host n1,n2 --ppn 1 -n 200 sh -c '[ $PMI_RANK != 0 ] || echo $I_MPI_NODEMAP_ALGORITHM'
    same "$output" pmi_alltoall
    use_mpi impi
    I_MPI_NODEMAP_ALGORITHM=$output launch 0 --host n1,n2 --ppn 1 -n 4 "$PROGRAM" 4
    same "$(sorted | cut -d' ' -f4 | xargs)" "0/2 0/2 1/2 1/2"
}

@test "two programs form one world, each with its application number" {
    for mpi in openmpi4 mpich4; do
        use_mpi $mpi
        launch 0 -n 1 "$PROGRAM" 3 : -n 2 "$PROGRAM" 3
        same "$(sorted | cut -d' ' -f2,6 | xargs)" "0/3 0 1/3 1 2/3 1"
    done
}

@test "Open MPI 4.1 finds its job's size and directory in MPI_INFO_ENV, also when spawned" {
    use_mpi openmpi4 tests/programs/mpi_info.c
    as-user mkdir beneath
    launch 0 --wdir beneath -n 1 "$PROGRAM" 1 2
    same "$(sorted)" "1 $WORK/beneath"$'\n'"2 $WORK/beneath"
}

@test "mpi4py runs" {
    /usr/bin/python3 -c 'import mpi4py' || skip "python3-mpi4py is not installed"
    launch 0 -n 3 /usr/bin/python3 -c '
from mpi4py import MPI
print(MPI.COMM_WORLD.size, MPI.COMM_WORLD.allreduce(MPI.COMM_WORLD.rank))'
    same "$output" $'3 3\n3 3\n3 3'
}

@test "--pmi pmix and --pmi pmi each serve their own kind" {
    use_mpi openmpi4
    launch 0 --pmi pmix --host n0:2,n1:2 "$PROGRAM" 4
    expect_world 4 2
    use_mpi mpich4
    launch 0 --pmi pmi -n 2 "$PROGRAM" 2
    expect_world 2 2
}

@test "--pmi port gets through a wrapper that closes descriptors" {
    printf '#!/bin/bash\nfor fd in {3..99}; do eval "exec $fd>&-"; done\nexec "$@"\n' >closer
    chmod +x closer
    for mpi in mpich4 mpich5; do
        use_mpi $mpi
        launch 0 --pmi port -n 2 ./closer "$PROGRAM" 2
        expect_world 2 2
    done
}

@test "--pmi none offers neither protocol" {
    launch 0 --pmi none -n 1 env
    run -1 grep -E '^(PMI_FD|PMI_PORT|PMIX_)' <<<"$output"
    use_mpi mpich4
    launch 0 --pmi none -n 2 "$PROGRAM" 1
    same "$output" $'rank 0/1 local 0/1 app -1\nrank 0/1 local 0/1 app -1'
}

@test "the lazy PMIx server gives ranks the variables that libpmix itself would" {
    local mask='s/:[0-9]+$/:PORT/; s/rollcall[.-][0-9A-Za-z]{6,}/RANDOM/'
    launch 0 --pmi pmix -n 1 env
    local eager
    eager=$(sorted | grep ^PMIX_ | sed -E "$mask")
    contains "$eager" PMIX_NAMESPACE=
    launch 0 -n 1 env
    same "$(sorted | grep ^PMIX_ | sed -E "$mask")" "$eager"
}

@test "libpmix is not loaded until a rank speaks PMIx" {
    launch 0 -n 1 sh -c 'grep -c libpmix /proc/$PPID/maps; true'
    same "$output" 0
    use_mpi openmpi4
    launch 0 -n 1 sh -c '"$0" 1 >/dev/null && grep -c libpmix /proc/$PPID/maps' "$PROGRAM"
    ((output > 0))
}

@test "the user's values win over ours, and an outer launcher's rendezvous is dropped" {
    OMPI_MCA_schizo=mine PMIX_MCA_x=kept PMI_PORT=far:1 PMIX_SERVER_URI5=far launch 0 -n 1 \
        sh -c 'echo "$OMPI_MCA_schizo $PMIX_MCA_x ${PMI_PORT-none} ${PMIX_SERVER_URI5-none}"'
    same "$output" "mine kept none none"
}

@test "Open MPI is told when ranks outnumber CPUs" {
    local show='echo ${OMPI_MCA_mpi_oversubscribe-no} ${OMPI_MCA_mpi_yield_when_idle-no}'
    run -0 taskset -c 0 "$MPIEXEC" -n 1 sh -c "$show"
    same "$output" "no no"
    run -0 taskset -c 0 "$MPIEXEC" -n 2 sh -c "$show"
    same "$output" $'1 1\n1 1'
    OMPI_MCA_mpi_oversubscribe=0 run -0 taskset -c 0 "$MPIEXEC" -n 2 sh -c "$show"
    same "$output" $'0 no\n0 no'
}

@test "MPICH and Intel MPI are told to yield when ranks outnumber CPUs, unless the user has chosen" {
    local show='echo ${I_MPI_WAIT_MODE-no} ${MPIR_CVAR_CH4_PROGRESS_THROTTLE-no} ${MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT-no}'
    run -0 taskset -c 0 "$MPIEXEC" -n 1 sh -c "$show"
    same "$output" "no no no"
    run -0 taskset -c 0 "$MPIEXEC" -n 2 sh -c "$show"
    same "$output" $'1 1 8\n1 1 8'
    I_MPI_WAIT_MODE=0 MPICH_CH4_PROGRESS_THROTTLE=0 run -0 taskset -c 0 "$MPIEXEC" -n 2 sh -c "$show"
    same "$output" $'0 0 8\n0 0 8'
}

@test "a job works when only one of its hosts has more ranks than CPUs" {
    local crowded=$(($(nproc) + 1))
    for mpi in mpich5 impi; do
        use_mpi $mpi tests/programs/mpi_ring.c
        launch 0 --host n1:$crowded,n2:1 "$PROGRAM"
        same "$output" "$((crowded + 1)) ranks"
    done
}

@test "a rank runs two MPI programs, one after the other" {
    for mpi in openmpi4 openmpi5 mpich5; do
        use_mpi $mpi
        for hosts in n0:2 n1:1,n2:1; do
            launch 0 --host $hosts sh -c '"$0" 2 && "$0" 2' "$PROGRAM"
            same "$(sorted | cut -d' ' -f2 | xargs)" "0/2 0/2 1/2 1/2"
        done
    done
}

@test "a rank launches an MPI job of its own, which stays on its host" {
    for mpi in openmpi4 mpich4; do
        use_mpi $mpi
        ROLLCALL_HOST=n0,n1 launch 0 --label "$MPIEXEC" -n 2 sh -c '"$0" 2 && hostname' "$PROGRAM"
        same "$(sorted | grep -v rank | xargs)" "[0] n0 [0] n0 [1] n1 [1] n1"
        same "$(grep -c '/2 local ./2' <<<"$output")" 4
    done
}

@test "a rank launches an MPI job on hosts that it names" {
    use_mpi openmpi4
    launch 0 --host n1 "$MPIEXEC" --host n2:2,n3:2 "$PROGRAM" 4
    expect_world 4 2
}
