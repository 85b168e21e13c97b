#!/usr/bin/env bats
# LSF's allocation, and a stand-in for blaunch.
# shellcheck disable=SC2016,SC2154

load lsf

setup_file() {
    withhold_ssh
}

teardown_file() {
    restore_ssh
}

setup() {
    common_setup
    stand_in_for blaunch LSB_JOBID=7 'LSB_MCPU_HOSTS=n1 2 n2 1 n3 1 ' "LSF_BINDIR=$WORK/scheduler"
}

@test "lsf: a bare launch fills the slots, and blaunch starts the daemons" {
    in_job 0 'DISPLAY=:1 TMPDIR=/mine mpiexec --verbose --fanout 1 --label sh -c "echo \$(hostname) \$TMPDIR \$DISPLAY"'
    same "$(sorted | xargs)" "[0] n1 /mine :1 [1] n1 /mine :1 [2] n2 /tmp/n2 [3] n3 /tmp/n3"
    same "$(<calls)" "n1: blaunch n2 $MPIEXEC --daemon"$'\n'"n2: blaunch n3 $MPIEXEC --daemon"
    contains "$stderr" "mpiexec: this is LSF job 7; the agent is lsf"
}

@test "lsf: a path with a shell's characters stays a path" {
    ln -s "$MPIEXEC" "it's \$(here)"
    in_job 0 'mpiexec --host n2 --daemon-path "$PWD"/it* hostname'
    same "$output" n2
}

@test "lsf: SIGKILL of the launcher leaves nothing" {
    check_killed_launcher
}

@test "--agent names what is missing, and local forks every host's daemon" {
    for needed in tm:PBS_JOBID slurm:SLURM_JOB_ID sge:JOB_ID lsf:LSB_JOBID; do
        launch 125 --agent "${needed%:*}" true
        contains "$stderr" "job: ${needed#*:} is not set"
    done
    launch 0 --agent local --fanout 1 --host a,b:2 sh -c 'echo $(hostname) $ROLLCALL_LOCAL_SIZE'
    same "$(sorted | xargs)" "n0 1 n0 2 n0 2"
    in_job 125 'mpiexec --host someone@n2 true'
    same "$stderr" "mpiexec: someone@n2: only --agent ssh can log in as a user"
}
