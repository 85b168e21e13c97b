#!/usr/bin/env bats
# Jobs of Grid Engine if Debian's packages of it are installed, or else of a stand-in.
# shellcheck disable=SC2016,SC2154

load lsf

REAL_SGE=/usr/lib/gridengine
[[ -x $REAL_SGE/sge_qmaster && -x $REAL_SGE/sge_execd && $TESTBED_REAL_ROOT == yes ]] || REAL_SGE=
export SGE_ROOT=$TESTBED/sge SGE_QMASTER_PORT=6444 SGE_EXECD_PORT=6445

setup_file() {
    withhold_ssh
    [[ ! $REAL_SGE ]] || "$SOURCE/tests/testbed/sge" start </dev/null 3>&- 4>&-
}

teardown_file() {
    restore_ssh
    [[ ! $REAL_SGE ]] || "$SOURCE/tests/testbed/sge" stop
}

setup() {
    common_setup
    printf '%s all@n UNDEFINED\n' 'n1 2' 'n2 1' 'n3 1' >pe_hostfile
    stand_in_for qrsh JOB_ID=7 "PE_HOSTFILE=$WORK/pe_hostfile" "SGE_BINARY_PATH=$WORK/scheduler"
}

teardown() {
    [[ ! $REAL_SGE ]] || job_is_over || { cancel_job && await job_is_over; } || true
    common_teardown
}

if [[ $REAL_SGE ]]; then
    submit_script() {
        as-user "$REAL_SGE/qsub" -pe mpi 4 -masterq all.q@n1 -o /dev/null -j y "$@" script
    }

    job_is_over() {
        [[ ! $("$REAL_SGE/qstat" -u tester) ]]
    }
fi

cancel_job() {
    "$REAL_SGE/qdel" -u tester
}

@test "sge: a bare launch fills the slots, and qrsh starts the daemons" {
    in_job 0 'TMPDIR=/mine mpiexec --verbose --fanout 1 --label sh -c "hostname; [ \$TMPDIR != /mine ] || echo mine"'
    same "$(sorted | xargs)" "[0] mine [0] n1 [1] mine [1] n1 [2] n2 [3] n3"
    contains "$stderr" "; the agent is sge"
    contains "$stderr" "qrsh -inherit -V n3 $MPIEXEC --daemon"
}

@test "sge: MPICH runs" {
    check_mpi mpich5
}

@test "sge: statuses, messages and streams are as anywhere" {
    check_verdicts_and_streams
}

@test "sge: a daemon that cannot start is named" {
    check_missing_daemon
}

@test "sge: SIGKILL of the launcher leaves nothing" {
    check_killed_launcher
}

@test "sge: qdel leaves nothing" {
    [[ $REAL_SGE ]] || skip "Grid Engine is not installed, or this is not real root"
    check_cancel
}
