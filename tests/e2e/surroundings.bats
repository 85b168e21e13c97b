#!/usr/bin/env bats
# Awkward limits and environments, and other users of the same host.
# shellcheck disable=SC2016,SC2154

load common

as_stranger() {
    on "$1" setpriv --reuid 65534 --regid 65534 --clear-groups "${@:2}"
}

# An agent that runs a shell command before the daemon.
agent_after() {
    printf '#!/bin/sh\nexec ssh "$1" "%s; exec $2 $3"\n' "$1" >agent
    chmod +x agent
}

@test "a low soft limit on open files is raised for us and restored for ranks" {
    agent_after 'ulimit -Sn 24'
    ulimit -Sn 256
    run -0 as-user prlimit --nofile=24: "$MPIEXEC" --agent-exec ./agent --host n0:40,n1:40 sh -c 'ulimit -Sn'
    same "$(uniq -c <<<"$output" | xargs)" "80 24"
}

@test "when descriptors run out midway, the limit is named and the started ranks are stopped" {
    agent_after 'ulimit -n 64'
    for host in n0 n1; do
        run -125 as-user prlimit --nofile=64 "$MPIEXEC" --agent-exec ./agent --host $host:50 sleep 600
        [[ $output == "mpiexec: $host: rank "*"Too many open files (the limit on open files, ulimit -n, is 64)" ]]
    done
}

@test "when processes run out midway, the limit is named and the started ranks are stopped" {
    need_real_root
    ! is_sanitized || skip "the leak checker needs a process of its own"
    agent_after 'ulimit -u 30'
    for host in n0 n1; do
        run -125 as-user prlimit --nproc=30 "$MPIEXEC" --agent-exec ./agent --host $host:50 sleep 600
        [[ $output == "mpiexec: $host: rank "*"(the limit on processes, ulimit -u, is 30)" ]]
    done
}

@test "closed standard descriptors do no harm" {
    for host in n0 n1; do
        as-user "$MPIEXEC" --host $host:2 sh -c 'cat; echo out; echo err >&2; touch ran$PMI_RANK' <&- >&- 2>&-
        rm ran0 ran1
    done
}

@test "MPI runs with any TMPDIR and a home that cannot be written" {
    long=$WORK/$(printf 'long and spaced %.0s' {1..12})
    mkdir -m 777 "$long"
    for mpi in mpich4 openmpi4; do
        use_mpi $mpi
        for tmpdir in /nowhere /proc "$long"; do
            run -0 as-user env TMPDIR="$tmpdir" HOME=/proc "$MPIEXEC" --host n0:2 "$PROGRAM" 2
            same "$(grep -c '^rank ./2 ' <<<"$output")" 2
        done
        run -0 as-user env TMPDIR=/nowhere HOME=/proc "$MPIEXEC" --host n1:2 "$PROGRAM" 2
        same "$(grep -c '^rank ./2 ' <<<"$output")" 2
    done
}

@test "MPI runs with a host name that does not resolve, as a uid with no passwd entry" {
    stranger=(setpriv --reuid 5151 --regid 5151 --clear-groups)
    [[ $TESTBED_REAL_ROOT == yes ]] || stranger=(unshare --user --map-user 5151 --map-group 5151)
    for mpi in mpich4 openmpi4; do
        use_mpi $mpi
        run -0 unshare --uts sh -c 'hostname unheard.of && exec "$@"' - "${stranger[@]}" \
            "$MPIEXEC" --agent-exec stand-in --host unheard:2 "$PROGRAM" 2
        same "$(grep -c '^rank ./2 ' <<<"$output")" 2
    done
    run -0 "${stranger[@]}" "$MPIEXEC" --agent-exec stand-in --host far echo hi
    same "$output" hi
}

@test "without /dev/shm the job's files go to /tmp" {
    run -0 on n1 unshare -m sh -c 'mount -o remount,bind,ro /dev/shm && exec "$@"' - \
        "$MPIEXEC" printenv ROLLCALL_JOB_DIR
    [[ $output == /tmp/rollcall.* ]]
    on n1 test ! -e "$output"
}

@test "a directory or program that one host lacks is reported by host" {
    on n1 sh -c 'mkdir -p /tmp/only && cp /bin/true /tmp/only/tool'
    launch 125 --host n1,n2 --wdir /tmp/only true
    same "$stderr" "mpiexec: n2: cannot enter the working directory /tmp/only: No such file or directory"
    launch 127 --host n1,n2 /tmp/only/tool
    contains "$stderr" "mpiexec: rank 1 on n2: /tmp/only/tool: No such file or directory"
    await nothing_is_left
}

@test "another user cannot check in or speak PMI" {
    need_real_root
    rai=$(build tests/programs/rai_client.c)
    for host in n0 n1; do
        rm -f go
        start --comm rai --pmi port --host $host sh -c 'echo $MPIRUN_PORT ${PMI_PORT#*:}
            until [ -e go ]; do sleep 0.01; done; exec "$0" 1' "$rai"
        await has_lines 1 out
        read -r checkin pmi <out
        run -1 as_stranger $host env MPIRUN_{HOST=127.0.0.1,PORT="$checkin",RANK=0,NPROCS=1} "$rai" 1
        speak='exec 3<>/dev/tcp/127.0.0.1/$0 && echo cmd=initack pmiid=0 >&3; head -1 <&3 2>/dev/null'
        same "$(as_stranger $host bash -c "$speak" "$pmi")" ""
        same "$(on $host as-user bash -c "$speak" "$pmi")" "cmd=initack rc=0"
        touch go
        finish 0
        contains "$output" "rank 0 saw 1"
    done
}

@test "another user cannot join through PMIx, or learn the namespace, or touch the job's files" {
    need_real_root
    client=$(build tests/programs/pmix_client.c pmix)
    for host in n0 n1; do
        rm -f go
        start --host $host sh -c '"$0" 1 && env >variables && echo ready
            until [ -e go ]; do sleep 0.01; done' "$client"
        await grep -q ready out
        mapfile -t variables < <(grep ^PMIX_ variables)
        namespace=$(sed -n 's/^PMIX_NAMESPACE=//p' variables)
        directory=$(sed -n 's/^ROLLCALL_JOB_DIR=//p' variables)

        # Our port refuses it even with the right namespace. libpmix's own needs the namespace.
        run -1 as_stranger $host env "${variables[@]}" "$client" 1
        ports=$(on $host ss -Hltnp | awk '/rollcall-daemon/ { sub(/.*:/, "", $4); print $4 }')
        same "$(wc -w <<<"$ports")" 3
        for port in $ports; do
            run -1 as_stranger $host env "${variables[@]}" PMIX_NAMESPACE=rollcall \
                PMIX_SERVER_URI41="rollcall.0;tcp4://127.0.0.1:$port" "$client" 1
        done
        run as_stranger $host sh -c 'cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; find /dev/shm /tmp'
        [[ $output == *"$directory"* && $output != *"$namespace"* ]]
        run ! as_stranger $host ls "$directory"
        run ! as_stranger $host touch "$directory/file"
        touch go
        finish 0
    done
}

@test "a directory that another user prepared is not used for the job's files" {
    mkdir -m 777 trap
    ROLLCALL_JOB_DIR=$WORK/trap launch 0 printenv ROLLCALL_JOB_DIR
    [[ $output == /dev/shm/rollcall.?????? ]]
}
