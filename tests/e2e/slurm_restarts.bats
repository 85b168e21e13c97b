#!/usr/bin/env bats
# Restarts and spares in a job of a real Slurm, with ssh out of reach.
# shellcheck disable=SC2016,SC2154

load batch
load slurm
load bad_hosts

teardown() {
    on switch nft flush ruleset
    slurm_teardown
}

submit_script() {
    as-user sbatch --quiet --output /dev/null --no-kill --nodes 4 --ntasks 4 script
}

@test "slurm: spares replace a killed host and one that is cut off, and scancel restarts nothing" {
    submit "mpiexec --restarts 5 --spares 2 --heartbeat-timeout 4 sh -c '$SAY_PLACE'"
    await has_lines 2 out
    kill_host n2
    await has_lines 4 out
    cut_off n3
    await has_lines 6 out
    on switch nft flush ruleset
    cancel_job
    # Slurm ends the job with its script, while the launcher still waits for the srun of n3.
    await nothing_is_left
    conclude
    same "$(sorted | xargs)" "0 0 n1 0 1 n2 1 0 n1 1 1 n3 2 0 n1 2 1 n4"
    contains "$stderr" "restart 1 of 5, with n3 in place of n2: "
    contains "$stderr" "restart 2 of 5, with n4 in place of n3: "
    [[ $stderr != *"restart 3"* ]]
}

@test "slurm: a spare replaces a host whose daemon cannot start, and the others stay" {
    as-user tee daemon >/dev/null <<END
#!/bin/sh
[ \$(hostname) != n2 ] || exit 7
exec $MPIEXEC "\$@"
END
    chmod +x daemon
    in_job 0 "mpiexec --spares 1 --daemon-path $WORK/daemon sh -c 'echo \$SLURM_NODEID \$(hostname)'"
    same "$(sorted | xargs)" "0 n1 1 n4 2 n3"
    contains "$stderr" "starting with n4 in place of n2"
}

@test "slurm: a signal to the job's steps restarts nothing" {
    for signal in TERM USR1; do
        submit "mpiexec --restarts 1 --spares 1 sh -c '$SAY_PLACE'"
        await has_lines 3 out
        as-user scancel --user tester --signal $signal
        conclude $((128 + $(kill -l $signal)))
        [[ $stderr != *"restart 1"* ]]
    done
}

@test "slurm: scancel of the step restarts nothing, though there are spares for all its hosts" {
    # srun's word of it races with the ends of the links, and this srun always loses.
    as-user tee srun >/dev/null <<'END'
#!/bin/bash
exec srun "$@" 2> >(read -r line && sleep 0.2 && echo "$line" >&2 && cat >&2)
END
    chmod +x srun
    submit "mpiexec --agent slurm --agent-exec $WORK/srun --restarts 2 --spares 2 sh -c '$SAY_PLACE'"
    await has_lines 2 out
    scancel "$(squeue --noheader --format %A).0"
    conclude
    # A rank's own death may be heard of first.
    grep -xE '137|143' status
    same "$(sorted | xargs)" "0 0 n1 0 1 n2"
    [[ $stderr != *"restart 1"* && $stderr != *"lost the daemon"* ]]
}

@test "slurm: SIGTERM to the steps ends the launch during a prologue, and between two tries" {
    submit "mpiexec --spares 2 --prologue 'echo up; sleep 600' echo ran"
    await has_lines 2 err 'prologue on'
    as-user scancel --user tester --signal TERM
    conclude 143
    same "$output" ""
    [[ $stderr != *"prologue failed"* ]]
    submit "mpiexec --restarts 3 sh -c 'echo \$ROLLCALL_RESTART_COUNT; exit 3'"
    await grep -q 'restart 3 of 3 in 1 s' err
    as-user scancel --user tester --signal TERM
    conclude 143
    same "$(sorted | uniq | xargs)" "0 1 2"
}

@test "slurm: signals to the steps spare the prologue and the epilogue" {
    echo 'trap "echo got; exit 0" USR2; while :; do sleep 0.02; done' >rank
    script="$(build tests/programs/signal_counter.c); echo done"
    submit "mpiexec -n 1 --prologue '$script' --epilogue '$script' sh rank"
    await grep -q 'prologue on n1: up' err
    as-user scancel --user tester --signal USR2
    await grep -q 'epilogue on n1: up' err
    as-user scancel --user tester --signal USR1
    await grep -q 'epilogue on n1: got USR1' err
    as-user scancel --user tester --signal TERM
    conclude 0
    same "$(grep -c ': done' err) $output" "2 got"
}

@test "slurm: a spare replaces a node that Slurm takes out of the job" {
    submit "mpiexec --restarts 1 --spares 1 sh -c '$SAY_PLACE'"
    await has_lines 3 out
    scontrol update NodeName=n2 State=DOWN Reason=test
    await has_lines 6 out
    cancel_job
    conclude
    same "$(grep '^1 ' out | sort | xargs)" "1 0 n1 1 1 n4 1 2 n3"
    # Slurm kills the keeper there too, and starts nothing more on a node that is down.
    on n2 find /dev/shm -mindepth 1 -delete
}

@test "slurm: a spare replaces the first node of a step too, which is the one that tells of a cancel" {
    scontrol update NodeName=n2 State=RESUME || true
    submit "mpiexec --restarts 1 --spares 1 --host n3,n4,n1 sh -c '$SAY_PLACE'"
    await has_lines 2 out
    scontrol update NodeName=n3 State=DOWN Reason=test
    await has_lines 4 out
    cancel_job
    conclude
    same "$(grep '^1 ' out | sort | xargs)" "1 0 n1 1 1 n4"
    on n3 find /dev/shm -mindepth 1 -delete
}
