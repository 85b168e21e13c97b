# Shared by the end-to-end tests, which run in tests/testbed/sandbox against an installed build.
# shellcheck disable=SC2034,SC2154 # bats sets $output and $stderr, and the tests use the rest

bats_require_minimum_version 1.7.0
BATS_TEST_TIMEOUT=${BATS_TEST_TIMEOUT:-90}

SOURCE=$(realpath "$BATS_TEST_DIRNAME/../..")
MPIEXEC=$PREFIX/bin/mpiexec.rollcall
BUILT=$TESTBED/work/built
MPI_ROOT=${TEST_MPI_ROOT:-/var/tmp/rollcall-mpi}
export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig LD_LIBRARY_PATH=$PREFIX/lib
# The topology is kept there, and not in the /tmp that n0 shares with the machine.
export XDG_RUNTIME_DIR=$TESTBED/work

# Every test has a directory of its own that all hosts share, and must leave nothing behind.
setup() {
    common_setup
}

teardown() {
    common_teardown
}

common_setup() {
    mkdir -p "$BUILT"
    WORK=$(mktemp -d "$TESTBED/work/test.XXXXXX")
    chmod 777 "$WORK"
    cd "$WORK" || return
    exec </dev/null
    exec {WATCHDOG}> >(watchdog 3>&-)
}

# At its time limit bats kills only a test's own children, and then waits for theirs.
watchdog() {
    local status=0
    read -r -t $((BATS_TEST_TIMEOUT - 3)) || status=$?
    ((status <= 128)) || { echo "out of time, with these left:" && leftovers && kill_strays; }
}

kill_strays() {
    local pid
    for pid in $(stray_pids); do kill -KILL "$pid" || true; done
}

common_teardown() {
    local left host findings
    (echo >&"$WATCHDOG") || true
    tail -c 1000 "$WORK"/{out,err} 2>/dev/null || true # bats shows this only for a failure
    left=$(leftovers)
    if [[ $left ]]; then
        printf 'left behind:\n%s\n' "$left"
        kill_strays
        for host in $(test_hosts); do on "$host" find /dev/shm -mindepth 1 -delete; done
    fi
    cd / && rm -rf "$WORK"
    findings=$(take_sanitizer_findings)
    printf '%s' "$findings"
    [[ ! $left$findings ]]
}

# LeakSanitizer checks an exiting process from a second one. If the first is killed meanwhile, as the
# children of a killed daemon are, the second logs that it has lost it. That line is not a finding.
take_sanitizer_findings() {
    find "$TESTBED/sanitizer" -type f -exec cat {} \; -delete |
        sed '/^==[0-9]*==Unable to get registers from thread [0-9]*\.$/d'
}

test_hosts() {
    seq -f 'n%g' 0 "$TESTBED_HOSTS"
}

# The sandbox has its own process table, so all of these come from the test.
stray_pids() {
    ps -eo pid=,stat=,user=,comm= |
        awk '$2 !~ /^Z/ && ($4 ~ /^(rollcall-|mpiexec)/ || ($3 == "tester" && $4 != "sshd")) { print $1 }'
}

leftovers() {
    local pids host
    pids=$(stray_pids)
    [[ ! $pids ]] || ps -o pid=,stat=,args= -p "${pids//$'\n'/,}" || true
    for host in $(test_hosts); do
        find "/proc/$(<"$TESTBED/hosts/$host")/root/dev/shm/" -mindepth 1 -maxdepth 1 \
            -printf "$host:/dev/shm/%f\n"
    done
}

nothing_is_left() {
    [[ ! $(leftovers) ]]
}

# The launcher, as the unprivileged user.
mpiexec() {
    as-user "$MPIEXEC" "$@"
}

# Takes the brackets off the failure lines in $stderr, if they hold only a pid.
drop_pids() {
    local brackets=' \((rank [^:()]*: )?pid [0-9]+\)'
    while [[ $stderr =~ $brackets ]]; do stderr=${stderr/"${BASH_REMATCH[0]}"/}; done
}

# launch STATUS ARGUMENT...: runs it, checks its status, and fills $output, $lines and $stderr.
launch() {
    local expected=$1
    shift
    run --separate-stderr launch_and_note "$@"
    status=$(<"$WORK/.status")
    printf 'mpiexec %s\n  status %s\n  stdout: %.2000s\n  stderr: %.2000s\n' "$*" "$status" "$output" "$stderr"
    drop_pids
    [[ $status == "$expected" ]]
}

# Keeps bats from warning about a status of 127, which some tests expect.
launch_and_note() {
    local result=0
    mpiexec "$@" || result=$?
    echo "$result" >"$WORK/.status"
}

# Starts it in the background, as $LAUNCHER, with its streams in the files out and err.
start() {
    : >out
    : >err
    as-user "$MPIEXEC" "$@" >out 2>err 3>&- &
    LAUNCHER=$!
}

# finish STATUS: waits for it, and fills $output and $stderr.
finish() {
    status=0
    wait "$LAUNCHER" || status=$?
    output=$(<out)
    stderr=$(<err)
    printf 'status %s\n  stdout: %.2000s\n  stderr: %.2000s\n' "$status" "$output" "$stderr"
    drop_pids
    [[ $status == "$1" ]]
}

# await COMMAND...: waits up to 30 s for a condition.
await() {
    local deadline=$((SECONDS + ${AWAIT_SECONDS:-30}))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" && return 1; }
        sleep "${AWAIT_PAUSE:-0.02}"
    done
}

# Hydra dies of SIGPIPE, and loses output, if it passes the end of stdin to a proxy that has exited.
use_endless_stdin() {
    [[ -p $WORK/.stdin ]] || mkfifo "$WORK/.stdin"
    exec <>"$WORK/.stdin"
}

has_lines() {
    (($(grep -c -- "${3:-}" "$2") >= $1))
}

same() {
    [[ $1 == "$2" ]] || { printf 'expected: %s\n     got: %s\n' "$2" "$1" && return 1; }
}

contains() {
    [[ $1 == *"$2"* ]] || { printf 'expected to find: %s\n              in: %s\n' "$2" "$1" && return 1; }
}

sorted() {
    sort -V <<<"$output"
}

# pids_on HOST NAME: the sandbox's ids of that host's processes with that name.
pids_on() {
    pgrep --ns "$(<"$TESTBED/hosts/$1")" --nslist pid -x "$2"
}

is_sanitized() {
    [[ ${TEST_CFLAGS-} == *-fsanitize* ]]
}

need_real_root() {
    [[ $TESTBED_REAL_ROOT == yes ]] || skip "a second user id takes real root"
}

# build FILE [PACKAGE...]: compiles a program of the source tree, as a user would against the
# install, and prints its path.
build() {
    local program flags=()
    program=$BUILT/$(basename "$1" .c)
    if [[ ! -x $program ]]; then
        (($# == 1)) || read -ra flags <<<"$(pkg-config --cflags --libs "${@:2}")"
        [[ ${*:2} != *rollcall* ]] || read -ra flags <<<"${flags[*]} ${TEST_CFLAGS-}"
        cc -g -O1 -D_GNU_SOURCE "$SOURCE/$1" -o "$program" "${flags[@]}" >&2 || return
    fi
    echo "$program"
}

# use_mpi NAME [FILE]: builds a program with that MPI as $PROGRAM, or skips the test. The names are
# openmpi4 and mpich4 from Debian, and openmpi5, mpich5, mvapich and impi from conda-forge.
use_mpi() {
    local file=$SOURCE/${2:-tests/programs/mpi_world.c} home=$MPI_ROOT/$1 compiler
    PROGRAM=$BUILT/$(basename "$file" .c).$1
    case $1 in
    openmpi4) compiler=(mpicc.openmpi "$file") ;;
    mpich4) compiler=(mpicc.mpich "$file") ;;
    *)
        [[ -d $home ]] || skip "$1 is not installed: ./bootstrap check fetches it if it finds micromamba"
        compiler=(cc "$file" -I"$home/include" -L"$home/lib" "-Wl,-rpath,$home/lib" -lmpi)
        ;;
    esac
    # Intel's runtime comes without headers, and shares MPICH's binary interface.
    if [[ $1 == impi ]]; then
        compiler+=(-I"$MPI_ROOT/mpich5/include")
        export I_MPI_ROOT=$home FI_PROVIDER_PATH=$home/lib
    fi
    [[ -x $PROGRAM ]] || "${compiler[@]}" -o "$PROGRAM"
}
