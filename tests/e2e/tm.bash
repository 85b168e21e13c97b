# PBS jobs. They run under the installation that PBS_EXEC names, or else under the stand-ins.
# shellcheck disable=SC2034,SC2154

load batch

REAL_PBS=${TEST_PBS_EXEC-}
# OpenPBS can take over half a minute to retire a job that has ended.
[[ ! $REAL_PBS ]] || AWAIT_SECONDS=60

# use_mock openpbs|torque: has the next jobs find that library, where its own system has it.
use_mock() {
    local home=$BUILT/$1 name=libpbs.so.0 flags=()
    REAL_PBS=
    FLAVOUR=$1
    SITE="export PBS_CONF_FILE=$home/pbs.conf"
    if [[ $1 == torque ]]; then
        name=libtorque.so.2 flags=(-DTORQUE)
        SITE="export PBS_CONF_FILE=/dev/null LD_LIBRARY_PATH=$home/lib"
    fi
    TM_LIBRARY=$home/lib/$name
    [[ ! -e $TM_LIBRARY ]] || return 0
    mkdir -p "$home/lib"
    echo "PBS_EXEC=$home" >"$home/pbs.conf"
    cc -shared -fPIC -D_GNU_SOURCE "${flags[@]}" "$SOURCE/tests/programs/tm_mock.c" -o "$TM_LIBRARY"
}

submit_script() {
    if [[ $REAL_PBS ]]; then
        # As a command, so that no login shell stands above it to die of a signal.
        JOB=$(as-user qsub -f -o /dev/null -e /dev/null \
            -l select=host=n1:ncpus=2:mpiprocs=2+host=n2:ncpus=1+host=n3:ncpus=1 -- "$WORK/script")
        return
    fi
    JOB=$((++SUBMITTED)).n0
    mkdir -m 777 "$JOB"
    # shellcheck disable=SC2086 # a list
    printf '%s\n' ${NODES:-n1 n1 n2 n3} >"$JOB/nodes"
    sed "1a $SITE" script | install -m 755 /dev/stdin "$JOB/script"
    "$SOURCE/tests/testbed/tm-mom" "$WORK/$JOB" >>mom.log 2>&1 3>&- {WATCHDOG}>&- &
    MOM=$!
}

job_is_over() {
    if [[ $REAL_PBS ]]; then
        [[ ! $(qselect) ]]
    else
        ! kill -0 "${MOM-}" 2>/dev/null
    fi
}

cancel_job() {
    if [[ $REAL_PBS ]]; then qdel "$JOB"; else echo delete >"$JOB/requests"; fi
}

signal_job() {
    if [[ $REAL_PBS ]]; then qsig -s "SIG$1" "$JOB"; else echo "signal $1" >"$JOB/requests"; fi
}

pbs_teardown() {
    local lapses
    job_is_over || { cancel_job && await job_is_over; } || true
    lapses=$(cat ./*/lapses 2>/dev/null || true)
    tail ./*/output mom.log 2>/dev/null || true
    common_teardown && same "$lapses" ""
}
