#!/usr/bin/env bats
# Jobs of a real Slurm, with ssh out of reach.
# shellcheck disable=SC2016,SC2154

load batch
load slurm

submit_script() {
    (($#)) || set -- --nodelist 'n[1-3]' --nodes 3 --ntasks 4 --exclusive
    JOB=$(as-user sbatch --parsable --output /dev/null "$@" script)
}

# signal_job [OPTION] SIGNAL
signal_job() {
    as-user scancel "${@:1:$#-1}" --signal "${!#}" "$JOB"
}

# allocate COMMAND...: starts it under salloc, on n0, which is outside the allocation.
allocate() {
    as-user salloc --quiet --nodelist 'n[2-3]' --nodes 2 --ntasks 3 --exclusive "$@" >out 2>err 3>&- &
    LAUNCHER=$!
}

@test "slurm: a bare launch fills the uneven slots, and options pick among them" {
    check_placement
}

@test "slurm: Open MPI runs" {
    check_mpi openmpi4
}

@test "slurm: top, exec and signal reach the job" {
    check_inspection
}

@test "slurm: MPICH runs" {
    check_mpi mpich5
}

@test "slurm: a spawn starts daemons on more of the job's nodes" {
    check_spawn
}

@test "slurm: statuses, messages and streams are as anywhere" {
    check_verdicts_and_streams
}

@test "slurm: a launch from a rank stays on its host" {
    check_nesting
}

@test "slurm: one step holds all daemons, --verbose says so, and ssh would not have worked" {
    in_job 125 'mpiexec --verbose sh -c "echo \$SLURM_STEP_ID \$SLURM_STEP_NODELIST" && mpiexec --agent ssh true'
    same "$(uniq -c out | xargs)" "4 0 n[1-3]"
    contains "$stderr" "mpiexec: this is Slurm job $JOB; the agent is slurm"
    contains "$stderr" "srun --nodelist=n[1-3] --nodes=3 --ntasks=3 "
    contains "$stderr" "Permission denied"
}

@test "slurm: under salloc the daemons are inside the job, also that of the launch host" {
    allocate "$MPIEXEC" --label hostname
    finish 0
    same "$(sorted | xargs)" "[0] n2 [1] n2 [2] n3"
    run -0 on n2 as-user salloc --quiet --nodelist n2 "$MPIEXEC" \
        sh -c 'ps -o comm= -p $(ps -o ppid= -p $(ps -o ppid= -p $PPID))'
    same "$output" slurmstepd
}

@test "slurm: launches run side by side, on the same nodes and on others" {
    in_job 0 'for hosts in n1,n2 n2,n3 n1,n2,n3; do
            mpiexec --host $hosts --ppn 1 sh -c "echo up; until [ \$(grep -c up out) = 7 ]; do sleep 0.05; done" &
        done; wait -n && wait -n && wait -n'
    same "$(grep -c up out)" 7
}

@test "slurm: ranks may use all of the job's CPUs, whatever the script asks of srun" {
    (($(nproc) >= 2)) || skip "this takes two CPUs"
    in_job 0 'SLURM_CPU_BIND=cores SRUN_CPUS_PER_TASK=1 SLURM_EXACT=1 SLURM_EXPORT_ENV=NONE SLURM_LABELIO=1 \
        mpiexec sh -c "echo \$SLURM_CPUS_ON_NODE \$(taskset \$(taskset -p \$PPID | cut -d: -f2) nproc)"' \
        --nodes 2 --ntasks-per-node 2
    same "$(uniq -c out | xargs)" "4 2 2"
}

@test "slurm: each node keeps its own variables, and no rank gets the daemon's task number or the secret" {
    in_job 0 'DISPLAY=:1 MINE=kept mpiexec --host n3,n2 --env SLURM_CPUS_ON_NODE=9 sh -c "echo \$(hostname) \
        \$SLURMD_NODENAME \$SLURM_NODEID \$SLURM_CPUS_ON_NODE \$MINE \$SLURM_TASKS_PER_NODE \
        \$SLURM_LOCALID \$SLURM_PROCID \$DISPLAY \$(env | grep -E =[0-9a-f]{64})"'
    same "$(sorted)" $'n2 n2 0 9 kept 2,1(x2) 0 1\nn3 n3 1 9 kept 2,1(x2) 0 0'
}

@test "slurm: a daemon that cannot start, or dies before it reports, is named at once" {
    check_missing_daemon
    printf '#!/bin/sh\n[ $(hostname) != n3 ] || { echo no good >&2; exit 3; }\nexec %s "$@"\n' "$MPIEXEC" >daemon
    chmod +x daemon
    in_job 125 'mpiexec --fanout 1 --daemon-path $PWD/daemon sleep 600'
    contains "$stderr" "mpiexec: cannot start a daemon on n3: "
    contains "$stderr" "exit code 3; it said: no good"
}

@test "slurm: a signal to the steps reaches each rank once" {
    check_signal_once signal_job
}

@test "slurm: a signal to the script and the steps reaches each rank once" {
    check_signal_once signal_job --full
}

@test "slurm: a signal to the script alone reaches each rank once" {
    check_signal_once signal_job --batch
}

@test "slurm: SIGTERM as a warning leaves the ranks to end in their own time" {
    submit "mpiexec $(build tests/programs/signal_counter.c)"
    await has_lines 4 out up
    signal_job TERM
    conclude 0
    same "$(sort out | uniq -c | xargs)" "4 got TERM 4 up"
}

@test "slurm: scancel leaves nothing" {
    check_cancel
}

@test "slurm: scancel of an salloc leaves nothing, though the ranks ignore it" {
    allocate sh -c 'trap "" HUP TERM; "$@"' - "$MPIEXEC" --grace 0.2 sh -c "trap '' TERM; $MESSY"
    await has_lines 3 out
    cancel_job
    wait "$LAUNCHER" || true
    AWAIT_SECONDS=10 await nothing_is_left
}

@test "slurm: SIGKILL of the launcher or of a daemon leaves nothing" {
    check_killed_launcher
    check_killed_daemon rollcall-daemon
    contains "$stderr" "rollcall daemon on n2: it was killed by SIGKILL"
}

@test "slurm: scancel of the step, or SIGKILL of srun, leaves nothing, though it kills the keepers" {
    start_messy
    scancel "$JOB.0"
    # Slurm's word of it, a rank's death or a link's end may come first.
    finish_messy '125|137|143'
    start_messy
    kill -KILL "$(pgrep -x srun -P "$(pids_on n1 rollcall-agent)")"
    finish_messy 125
    contains "$stderr" "mpiexec: lost the daemon on n"
}

@test "slurm: the sample script runs" {
    ln -s "$(command -v hostname)" app
    PATH=$PREFIX/bin:$PATH as-user sbatch --ntasks-per-node 2 --output out <"$SOURCE/conf/example.sbatch"
    await job_is_over
    same "$(sort out | uniq -c | awk '{ print $1 }' | xargs)" "2 2"
}

@test "slurm: jobs share a pool, which outlives a host and ends with the job" {
    check_pool
}

@test "slurm: scancel stops a batch and its pool, and a second job resumes it" {
    local batch="PATH=$PREFIX/bin:\$PATH; rollcall batch --resume tasks"
    printf '%s\n' '-n 1 hostname' "-n 3 sh -c 'echo up; [ -e go ] || exec sleep 600'" >tasks
    submit "$batch"
    await has_lines 3 tasks.results/2.out up
    await has_lines 2 tasks.results/log
    cancel_job
    conclude
    on n1 rm -rf "/dev/shm/rollcall-$(id -u tester)"
    await nothing_is_left
    touch go
    in_job 0 "$batch"
    contains "$output" "2 tasks: 2 succeeded (1 earlier)"
    same "$(xargs <tasks.results/2.out)" "up up up"
}
