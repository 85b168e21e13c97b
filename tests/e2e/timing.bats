#!/usr/bin/env bats
# --timing, and the topology that is kept between jobs.
# shellcheck disable=SC2016,SC2154

load common

steps() {
    sed -n 's/^mpiexec: *[0-9.]* ms  \([^,]*\).*/\1/p' <<<"$stderr" | paste -sd,
}

@test "--timing gives each step in order, and names the host that was late" {
    launch 0 --timing --agent-exec stand-in --host a:2,b:1,c:1 sh -c \
        '[ $HOSTNAME != b ] || until [ -e in.0 -a -e in.1 -a -e in.3 ]; do sleep 0.01; done
        exec bash -c "$0"' \
        'ask() { echo "cmd=$*" >&$PMI_FD; read -ru $PMI_FD; }
        ask init pmi_version=1 pmi_subversion=1; touch in.$PMI_RANK; ask barrier_in; ask finalize'
    same "$(steps)" "planned,agents started,daemons ready,ranks started,first check-in,last check-in,exchange done,ranks exited,cleaned up"
    contains "$stderr" "last check-in, last on b"
    contains "$stderr" "mpiexec: the slowest host was b: its ranks checked in "
    same "$output" ""
}

@test "--timing leaves out the steps that a job does not have" {
    launch 3 --timing -n 2 sh -c 'exit 3'
    same "$(steps)" "planned,agents started,daemons ready,ranks started,ranks exited,cleaned up"
}

# use_topology [COMMAND...]: a job whose daemon needs one, and then what is kept.
use_topology() {
    XDG_RUNTIME_DIR=$WORK as-user "$@" "$MPIEXEC" --pmi pmix true
    kept=$(find . -type f -printf '%i %m\n' | sort)
}

@test "the topology is found once, for one user and one set of CPUs" {
    local kept first
    use_topology
    first=$kept
    same "${kept#* }" 600
    grep -q 'type="PU"' rollcall-topology-*/*.xml
    use_topology
    same "$kept" "$first"
    touch -d '25 hours ago' rollcall-topology-*/*.xml
    use_topology
    [[ $kept != "$first" && $kept != *$'\n'* ]]
    (($(nproc) > 1)) || skip "there is only one CPU"
    use_topology taskset -c "$(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)"
    same "$(wc -l <<<"$kept")" 2
}

@test "a directory for topologies that others can write to is not used" {
    local directory
    directory=/tmp/rollcall-topology-$(as-user id -u)
    on n1 mkdir -m 777 "$directory"
    launch 0 --host n1,n2 --pmi pmix true
    on n1 rmdir "$directory"
    on n2 rm -r "$directory"
}

@test "a PMI rank is told where the topology is, and MPICH 5 asks" {
    export XDG_RUNTIME_DIR=$WORK
    use_mpi mpich5
    launch 0 --pmi pmi -n 2 "$PROGRAM" 2
    local kept=("$WORK"/rollcall-topology-*/*.xml)
    [[ -s ${kept[0]} ]]
    launch 0 --pmi pmi bash -c 'ask() { echo "cmd=$*" >&$PMI_FD && head -1 <&$PMI_FD; }
        name=$(ask get_my_kvsname)
        ask get "kvsname=${name##*=}" key=PMI_hwloc_xmlfile'
    contains "$output" "value=${kept[0]}"
}
