#!/usr/bin/env bats
# Signals, from kill and from a real terminal.
# shellcheck disable=SC2016,SC2154

load common

# A rank that says which signal it got. It sleeps in the background so that its traps run at once.
LISTENER='for s in INT TERM HUP; do trap "echo got $s; exit 0" $s; done
    for s in USR1 USR2; do trap "echo got $s" $s; done
    echo up; while :; do (trap "" USR1 USR2; exec sleep 0.05) & wait; done'

teardown() {
    [[ ! ${TERMINAL-} ]] || close_terminal
    common_teardown
}

# An interactive shell on a terminal. What it shows goes to the file screen.
open_terminal() {
    mkfifo keys
    SHELL=/bin/bash TERM=dumb as-user env --default-signal script -qfc "bash --norc +o history -i" /dev/null \
        <keys >screen 2>&1 3>&- &
    TERMINAL=$!
    exec {KEYS}>keys
    press "PS1='> '; M=$MPIEXEC; echo re\"\"ady\n"
    await grep -q ready screen
}

close_terminal() {
    tr -d '\r' <screen
    kill -KILL "$TERMINAL"
    wait "$TERMINAL" || true
    exec {KEYS}>&-
    TERMINAL=
    rm keys
    await nothing_is_left
}

press() {
    printf '%b' "$1" >&"$KEYS"
}

shows() {
    await has_lines "${2:-1}" screen "$1"
}

# in_state STATE COUNT NAME
in_state() {
    (($(pgrep -c -r "$1" -x "$3") == $2))
}

@test "INT, TERM and HUP reach every rank and decide the status" {
    for signal in INT TERM HUP; do
        start --host n0,n1 sh -c "$LISTENER"
        await has_lines 2 out up
        kill -$signal "$LAUNCHER"
        finish $((128 + $(kill -l $signal)))
        same "$(grep -c "got $signal" out)" 2
        same "$stderr" "mpiexec: interrupted by SIG$signal; stopping 2 ranks"
    done
}

@test "ALRM ends the job as TERM does" {
    start --host n0,n1 sh -c "$LISTENER"
    await has_lines 2 out up
    kill -ALRM "$LAUNCHER"
    finish 142
    same "$(grep -c "got TERM" out)" 2
}

@test "USR1 and USR2 are forwarded, and the job goes on" {
    start --host n0,n1 sh -c "$LISTENER"
    await has_lines 2 out up
    for signal in USR1 USR2; do
        kill -$signal "$LAUNCHER"
        await has_lines 2 out "got $signal"
    done
    kill "$LAUNCHER"
    finish 143
    same "$(grep -c "got USR" out)" 4
}

@test "KILL follows after --grace" {
    start --grace 0.5 --report report.json --host n0,n1 sh -c 'trap "" TERM; echo up; sleep 600'
    await has_lines 2 out
    kill "$LAUNCHER"
    finish 143
    same "$(jq -c '[.ranks[] | .outcome, .status]' report.json)" '["stopped",137,"stopped",137]'
}

@test "a program behind a wrapper that dies of the signal still gets its grace" {
    echo 'trap "sleep 1; echo saved; exit" TERM; echo up; sleep 600 & wait' >program
    start --grace 60 --host n0,n1 sh -c 'sh program; exit'
    await has_lines 2 out
    kill "$LAUNCHER"
    finish 143
    same "$(grep -c saved out)" 2
}

@test "under nohup a hang-up is ignored" {
    as-user nohup "$MPIEXEC" --host n0,n1 sh -c "$LISTENER" >out 2>err 3>&- &
    LAUNCHER=$!
    await has_lines 2 out up
    kill -HUP "$LAUNCHER"
    kill -USR1 "$LAUNCHER"
    await has_lines 2 out "got USR1"
    kill "$LAUNCHER"
    finish 143
}

@test "Ctrl-C reaches each rank once, a second one kills, and the shell's loop ends" {
    echo 'trap "echo got INT" INT; echo up; while :; do sleep 0.05; done' >program
    open_terminal
    press 'for i in 1 2; do $M --grace 600 --host n0,n1 sh program; done\n'
    shows '^up' 2
    press '\003'
    shows 'got INT' 2
    press '\003'
    await in_state R,S 0 mpiexec.rollcal
    press 'echo "status $?"\n'
    shows 'status 130'
    same "$(grep -c 'got INT' screen)" 2
}

@test "Ctrl-Z stops the ranks, for longer than any heartbeat, and bg and fg resume them" {
    cp "$(command -v head)" reader
    open_terminal
    press '$M --heartbeat-timeout 0.3 --stdin all --host n0,n1 ./reader -n 1\n'
    await in_state S 2 reader
    press '\032'
    shows Stopped
    await in_state T 2 reader
    sleep 4 # the condition is that this much time passes: more than ten heartbeat timeouts
    press 'bg\n'
    await in_state S 2 reader
    press 'fg; echo "status $?"\n'
    await in_foreground
    press 'typed\n'
    shows '^typed' 3
    shows 'status 0'
}

in_foreground() {
    [[ $(ps -o stat= -C mpiexec.rollcal) == *+* ]]
}

@test "in the background it is not stopped, and leaves the terminal's input to the shell" {
    open_terminal
    for host in n0 n1; do
        press "\$M --host $host sh -c 'echo up-\$(hostname); read -r word; echo \"read \$word\"' &\n"
        shows "up-$host"
        press "echo \"the shell got \"$host\n"
        shows "the shell got $host"
        press 'fg; echo "ended $?" on '$host'\n'
        await in_foreground
        press "$host\n"
        shows "read $host"
        shows "ended 0 on $host"
    done
}

@test "on a terminal ranks have one too, of the same size, and their prompts show" {
    echo 'exec 4>&1; printf "size $(stty size <&4) on $(hostname)? "; sleep 600' >program
    open_terminal
    press 'stty rows 33 cols 111; $M --host n0,n1 sh program\n'
    shows 'size 33 111 on n0? '
    shows 'size 33 111 on n1? '
}
