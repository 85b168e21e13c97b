#!/usr/bin/env bats
# The signals that a real Slurm sends to every process of a job: SIGTERM at its end, and SIGQUIT.
# shellcheck disable=SC2016,SC2154

load batch
load slurm

setup_file() {
    start_slurm KillWait=8
}

teardown_file() {
    stop_slurm
}

submit_script() {
    JOB=$(as-user sbatch --parsable --output /dev/null --nodelist 'n[1-2]' --nodes 2 --ntasks 4 "$@" script)
}

sent_files_on() {
    local host
    for host; do on "$host" find /tmp -name 'rollcall-files.*'; done
}

@test "slurm: at scancel the ranks have KillWait to save their state, unless --grace is given" {
    as-user touch up
    cat >save <<'END'
trap 'trap "" TERM; echo "$1 is saving"; sleep ${2:-5.5}; echo "$1 has saved"; echo $1 >>saved; exit' TERM
echo up >>up; while :; do sleep 600 & wait; done
END
    # Where Slurm tracks a job by cgroup, it kills the launcher as soon as the script has died.
    submit 'trap : TERM
        mpiexec --host n1,n2 --ppn 1 sh save plain &
        mpiexec --agent local -n 1 sh save local &
        mpiexec --agent ssh --host n2 -n 1 sh save ssh &
        mpiexec --host n2 -n 1 sh save beside-a-death : -n 1 sleep 600 &
        mpiexec --host n2 -n 1 sh -c "sh save wrapped >/dev/null 2>&1; :" &
        mpiexec --host n2 -n 1 --grace 1 sh save graced &
        mpiexec --host n2 -n 1 sh save endless 600 &
        mpiexec --host n1,n2 --ppn 1 --fanout 1 sh save headless >headless & echo $! >launcher
        until wait; do :; done'
    await has_lines 10 up
    scancel "$JOB"
    await has_lines 2 headless saving
    on n1 kill -KILL "$(<launcher)"
    conclude
    same "$(sort saved | xargs)" "beside-a-death headless headless local plain plain ssh wrapped"
    same "$(grep -c 'has saved' out)" 5
    await nothing_is_left
}

@test "slurm: at scancel each host removes its files in time, whatever has become of the launcher" {
    as-user touch up heard
    cat >stubborn <<'END'
trap "" TERM; trap "echo heard >>heard" USR1
echo up >>up; while :; do sleep 600 & wait; done
END
    submit 'trap : TERM
        launch=(mpiexec --host n1,n2,n3 --ppn 1 --fanout 1 --send script)
        "${launch[@]}" sh stubborn & echo $! >killed
        "${launch[@]}" sh stubborn & echo $! >stopped
        "${launch[@]}" --grace 6.9 sh stubborn & echo $! >>killed
        until wait; do :; done' --nodelist 'n[1-3]' --nodes 3 --ntasks 6
    await has_lines 9 up
    scancel "$JOB"
    await has_lines 3 err 'interrupted by SIGTERM'
    # This signal follows the launcher's word of the interruption down the tree.
    on n1 kill -USR1 "$(<stopped)"
    await has_lines 3 heard
    xargs on n1 kill -KILL <killed
    on n1 kill -STOP "$(<stopped)"
    conclude
    same "$(sent_files_on n1 n2 n3)" ""
    await nothing_is_left
}

@test "slurm: at scancel a program whose wrapper dies gets one SIGTERM, and no rank is blamed" {
    for _ in 1 2 3; do
        submit "trap : TERM; mpiexec --report report bash -c '$(build tests/programs/signal_counter.c); :'" \
            --nodelist 'n[1-4]' --nodes 4
        await has_lines 4 out up
        scancel "$JOB"
        conclude 143
        same "$(sort out | uniq -c | xargs)" "4 got TERM 4 up"
        same "$(grep -v -e CANCELLED -e 'interrupted by SIGTERM' err)" ""
        same "$(jq -c '[.first_failure, ([.ranks[].outcome] | unique)]' report)" '[null,["stopped"]]'
    done
}

@test "slurm: at scancel an epilogue that outlasts KillWait is cut short, and no file is left" {
    as-user touch up ran
    submit 'trap : TERM
        options=(--ppn 1 --send script --epilogue "echo ran >>ran; sleep 600")
        mpiexec "${options[@]}" sh -c "echo up >>up; exec sleep 600" &
        mpiexec "${options[@]}" sh -c "trap \"\" TERM; echo up >>up; exec sleep 600" &
        mpiexec "${options[@]}" --grace 3 sh -c "trap \"echo saving; sleep 600\" TERM; echo up >>up; while :; do sleep 600 & wait; done" \
            >headless & echo $! >launcher
        until wait; do :; done'
    await has_lines 6 up
    scancel "$JOB"
    await has_lines 2 headless saving
    on n1 kill -KILL "$(<launcher)"
    conclude
    same "$(wc -l <ran)" 6
    contains "$stderr" "the epilogue failed on n2: it has not finished in the time that the scheduler"
    same "$(sent_files_on n1 n2)" ""
    await nothing_is_left
}

@test "slurm: a SIGTERM that is a mere warning costs the ranks neither their lives nor their files" {
    as-user touch up
    cat >outlast <<'END'
trap 'trap "" TERM; sleep 9; ls "$ROLLCALL_JOB_DIR/$1"; exit' TERM
touch "$ROLLCALL_JOB_DIR/$1"; echo up >>up; while :; do sleep 0.1 & wait; done
END
    submit 'mpiexec --host n2 -n 1 sh outlast warned &
        mpiexec --host n2 -n 1 --grace 60 --epilogue "touch epilogue" sh outlast graced & echo $! >launcher
        wait'
    await has_lines 2 up
    scancel --signal TERM "$JOB"
    on n1 kill -TERM "$(<launcher)"
    conclude 0
    same "$(sed 's|.*/||' out | sort | xargs)" "graced warned"
    [[ -e epilogue ]]
}

@test "slurm: SIGQUIT through scancel, in each of its forms, brings one report and ends nothing" {
    submit 'exec mpiexec sh -c "echo up; until [ -e go ]; do sleep 0.1 || exit; done; echo ended"'
    await has_lines 4 out
    reports=0
    for form in "$JOB" "--full $JOB" "--batch $JOB" "$JOB.0"; do
        read -ra words <<<"$form"
        as-user scancel --signal QUIT "${words[@]}"
        AWAIT_SECONDS=10 await has_lines $((++reports)) err 'no rank is waiting'
        sleep 0.5 # the condition is that this much time passes, in which a signal counts as a copy
    done
    touch go
    conclude
    same "$(grep -c ended out) $(grep -vc '^mpiexec:   ' err)" "4 $reports"
}
