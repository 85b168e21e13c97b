#!/usr/bin/env bats
# The command line, and what a rank is started with.
# shellcheck disable=SC2016,SC2154

load common

@test "--help fits a screen, --help all has the rest, and --version names us" {
    launch 0 --help
    ((${#lines[@]} <= 22))
    contains "$output" "--hostfile FILE"
    launch 0 -help all
    contains "$output" "--heartbeat-timeout"
    (($(wc -L <<<"$output") <= 80))
    launch 0 --version
    [[ $output =~ ^mpiexec\.rollcall\ \(rollcall\)\ [0-9]+\.[0-9]+ ]]
}

@test "a usage error names its cause and gives 125" {
    launch 125 --hostfle x true
    same "$stderr" "mpiexec: unknown option --hostfle; did you mean --hostfile?"
    same "$output" ""
    launch 125 -n 2x true
    contains "$stderr" '-n: "2x" is not a number from 1'
    launch 125 -n 0 true
    contains "$stderr" '-n: "0" is not a number from 1'
    launch 125 -n
    contains "$stderr" "-n needs a value"
    launch 125 -n 2
    contains "$stderr" "no program to run"
    launch 125 -n 2 --stdin 2 true
    contains "$stderr" "there is no rank 2"
    ROLLCALL_FANOUT=wide launch 125 true
    same "$stderr" 'mpiexec: ROLLCALL_FANOUT: "wide" is not a count'
}

@test "without -n there is one rank" {
    launch 0 printenv ROLLCALL_SIZE
    same "$output" 1
}

@test "options take one dash or two, and the environment comes before the command line" {
    launch 0 --np=2 -label echo hi
    same "$(sorted)" $'[0] hi\n[1] hi'
    ROLLCALL_NP=2 ROLLCALL_LABEL=1 ROLLCALL_ENV=A=b launch 0 printenv A
    same "$(sorted)" $'[0] b\n[1] b'
    ROLLCALL_NP=2 ROLLCALL_LABEL=1 launch 0 -n 1 --label=no echo hi
    same "$output" hi
}

@test "ranks get every launcher's variables" {
    launch 0 --host n0:2,n1:3 sh -c 'test $ROLLCALL_RANK != 3 || env'
    for name in ROLLCALL_RANK PMI_RANK OMPI_COMM_WORLD_RANK PALS_RANKID MPIEXEC_RANK; do
        grep -qx "$name=3" <<<"$output"
    done
    for name in ROLLCALL_SIZE PMI_SIZE OMPI_COMM_WORLD_SIZE; do
        grep -qx "$name=5" <<<"$output"
    done
    for name in {ROLLCALL,OMPI_COMM_WORLD,PMI}_LOCAL_RANK MPI_LOCALRANKID PALS_LOCAL_RANKID; do
        grep -qx "$name=1" <<<"$output"
    done
    for name in {ROLLCALL,OMPI_COMM_WORLD,PMI,PALS}_LOCAL_SIZE MPI_LOCALNRANKS; do
        grep -qx "$name=3" <<<"$output"
    done
}

@test "each program has its own count, variables and directory" {
    mkdir one
    launch 0 --label --genv ALL=x -n 1 --env A=1 --wdir one sh -c 'echo $ALL$A $PWD $(pwd -P)' : \
        -n 2 sh -c 'echo $ALL$A $(pwd -P)'
    same "$(sorted)" "[0] x1 $WORK/one $WORK/one"$'\n'"[1] x $WORK"$'\n'"[2] x $WORK"
}

@test "a bare name is looked up in --path, then PATH, then the working directory" {
    mkdir first second
    for place in first second .; do
        printf '#!/bin/sh\necho %s\n' $place >$place/tool
        chmod +x $place/tool
    done
    for host in n0 n1; do
        PATH=$WORK/second:$PATH launch 0 --host $host --path "nowhere:$WORK/first" tool
        same "$output" first
        PATH=$WORK/second:$PATH launch 0 --host $host tool
        same "$output" second
        launch 0 --host $host tool
        same "$output" .
    done
}

@test "a script without #! runs as it would from a shell" {
    echo 'echo "got $1"' >plain
    chmod +x plain
    launch 0 ./plain 'a b'
    same "$output" "got a b"
}

@test "ranks that start side by side each get their own variables, descriptors and failure" {
    local count
    # Many ranks get their descriptors in another way.
    for count in 20 100; do
        # The shell reads its script through descriptor 10.
        echo 'cd /proc/$$/fd; for fd in *; do [ $fd = 10 ] || [ ! -L $fd ] || set -- "$@" $fd; done
            echo "$ROLLCALL_RANK" "$@"' >plain
        { echo '#!/bin/sh' && cat plain; } >marked
        printf '#!/nowhere\n' >orphan
        chmod 755 plain marked orphan
        for script in plain marked; do
            launch 0 -n $count ./$script
            same "$(sort -n <<<"$output")" "$(seq -f '%g 0 1 2 31' 0 $((count - 1)))"
        done
        launch 126 -n $count ./orphan
        contains "$stderr" "./orphan: its interpreter or dynamic loader is missing"
    done
}

@test "--verbose says where ranks run and how hosts are reached, on stderr" {
    launch 0 --verbose --host n0:2,n1:1 true
    same "$output" ""
    contains "$stderr" "starting ranks 0-1 on n0, which is this host"
    contains "$stderr" "BatchMode=yes -o ForwardX11=no n1 $MPIEXEC --daemon"
}

@test "ranks start with default signals, the user's umask and no descriptor but their own" {
    for host in n0 n1; do
        run -0 as-user bash -c 'trap "" INT PIPE CHLD; umask 027; exec "$@" 7</dev/null' - \
            "$MPIEXEC" --host $host --label grep -E '^(Umask|SigBlk|SigIgn)' /proc/self/status : \
            ls /proc/self/fd
        same "$(grep '^.0' <<<"$output" | cut -f2 | xargs)" "0027 0000000000000000 0000000000000000"
        # 3 is the directory that ls is reading, and 31 the PMI socket.
        same "$(sorted | grep '^.1' | cut -c5- | xargs)" "0 1 2 3 31"
    done
}

@test "a rank has its own session, or in a PBS job its own process group" {
    launch 0 sh -c 'test $(ps -o sid= -p $$) = $$'
    PBS_JOBID=1.server launch 0 sh -c 'test $(ps -o sid= -p $$) != $$ -a $(ps -o pgid= -p $$) = $$'
}

@test "an install can be moved, even to a path with spaces and quotes" {
    use_mpi openmpi4
    cp -a "$PREFIX" "it's moved"
    run -0 as-user "it's moved/bin/mpiexec.rollcall" --host n0,n1 sh -c \
        '"$0" 2 >/dev/null && grep -o "/run.*pmix.so" /proc/$PPID/maps | uniq' "$PROGRAM"
    same "$(uniq <<<"$output")" "$WORK/it's moved/lib/rollcall/pmix.so"
}

@test "the launcher links only libevent and libc" {
    ! is_sanitized || skip "the sanitizers bring libraries of their own"
    run -0 readelf -d "$MPIEXEC"
    same "$(grep -o '\[lib[a-z_]*' <<<"$output" | grep -vE 'lib(pthread|dl|util)$' | xargs)" "[libevent_core [libc"
}

@test "a limit on open files that is below PMI_FD is named" {
    run -125 as-user prlimit --nofile=30 "$MPIEXEC" true
    contains "$output" "ulimit -n"
}
