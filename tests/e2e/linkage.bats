#!/usr/bin/env bats
# What rollcall sets for a program after it has asked the dynamic loader for the program's libraries.
# shellcheck disable=SC2016,SC2154

load common

SHOW='echo "mtl=$OMPI_MCA_mtl"'

# build_shell FILE [OPTION...]: a program that is linked with Open MPI, and runs its argument instead.
build_shell() {
    mpicc.openmpi -x c - -o "$@" <<'END'
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) { return MPI_Initialized(&argc) || system(argv[1]); }
END
}

need_useless_psm() {
    compgen -G '/usr/lib/*/openmpi/lib/openmpi3/mca_mtl_psm2.so' >/dev/null || skip "this Open MPI has no PSM plugin"
    ! compgen -G '/dev/hfi1_*' >/dev/null || skip "this host has an Omni-Path adapter"
}

@test "Open MPI loads no PSM library on a host without such an adapter, and excludes what it did before" {
    need_useless_psm
    use_mpi openmpi4
    plugins() {
        launch 0 --env LD_DEBUG=files -n 2 "$@" 2
        grep -o 'mca_mtl_[a-z0-9]*' <<<"$stderr" | sort -u | xargs >plugins
    }
    plugins "$PROGRAM"
    same "$(<plugins)" ""
    mkdir .openmpi
    echo 'mtl = ^psm' >.openmpi/mca-params.conf
    plugins --env "HOME=$PWD" "$PROGRAM"
    same "$(<plugins)" mca_mtl_ofi
    printf '%s\n' '/* old' 'mtl = ^psm' '*/ /**/ // mtl = ^psm' >.openmpi/mca-params.conf
    plugins --env "HOME=$PWD" "$PROGRAM"
    same "$(<plugins)" ""
    plugins --mca mtl psm2 "$PROGRAM"
    same "$(<plugins)" mca_mtl_psm2
    # A wrapper might run another installation, whose parameter file we do not know.
    plugins env "$PROGRAM"
    same "$(<plugins)" "mca_mtl_psm mca_mtl_psm2"
}

@test "what is excluded for one Open MPI reaches no other: by a link, a tool, a preload or an inner job" {
    local other=$MPI_ROOT/openmpi5/lib
    need_useless_psm
    use_mpi openmpi5
    use_mpi openmpi4
    mkdir -p home/bin
    ln -s "$other" home/lib
    build_shell shell
    build_shell home/bin/shell -Wl,-rpath,'$ORIGIN/../lib'
    ln -s home/bin/shell link
    launch 0 ./shell "$SHOW"
    same "$output" mtl=^ofi,psm,psm2,set-by-rollcall
    launch 0 ./link "$SHOW"
    same "$output" mtl=
    launch 0 --wrap "0:env LD_LIBRARY_PATH=$other" ./shell "$SHOW"
    same "$output" mtl=
    launch 0 --env "LD_PRELOAD=$other/libmpi.so.40" ./shell "$SHOW"
    same "$output" mtl=
    launch 0 ./shell "$MPIEXEC sh -c '$SHOW'"
    same "$output" mtl=
}

@test "a host that has an adapter keeps that adapter's PSM library" {
    need_useless_psm
    build_shell shell
    mkdir dev
    with_devices() {
        unshare -m sh -c 'mount --rbind /dev dev && mount -t tmpfs -o mode=755 tmpfs /dev &&
            ln -s "$PWD"/dev/* /dev && (cd /dev && touch $1) && shift && exec "$@"' - "$1" \
            as-user "$MPIEXEC" ./shell "$SHOW"
    }
    same "$(with_devices hfi1_3)" mtl=^ofi,psm,set-by-rollcall
    same "$(with_devices ipath)" mtl=^ofi,psm2,set-by-rollcall
    same "$(with_devices 'hfi1_0 ipath')" mtl=
}

@test "the libraries are looked at in a job of 16 programs, and not in one of 17" {
    need_useless_psm
    build_shell shell
    local others=()
    for _ in {1..15}; do others+=(: -n 1 true); done
    launch 0 -n 1 ./shell "$SHOW" "${others[@]}"
    same "$output" mtl=^ofi,psm,psm2,set-by-rollcall
    launch 0 -n 1 ./shell "$SHOW" "${others[@]}" : -n 1 true
    same "$output" mtl=
}

# The loader takes a named pipe for a library, and waits there for as long as $PIPE stays open.
start_with_slow_loader() {
    build_shell shell
    mkfifo -m 666 libmpi.so.40
    start --env "LD_LIBRARY_PATH=$PWD" -n 2 ./shell "$1"
    exec {PIPE}>libmpi.so.40
    rm libmpi.so.40
}

@test "SIGTERM while the libraries are being looked at ends the launch and the loader, and starts no rank" {
    start_with_slow_loader 'echo started'
    kill -TERM "$LAUNCHER"
    finish 143
    same "$output" ""
    nothing_is_left
}

@test "SIGUSR1 while the libraries are being looked at reaches the ranks once they have started" {
    start_with_slow_loader 'sleep 60'
    kill -USR1 "$LAUNCHER"
    exec {PIPE}>&-
    finish 138
    contains "$stderr" "killed by SIGUSR1"
}
