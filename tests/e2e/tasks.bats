#!/usr/bin/env bats
# rollcall batch.
# shellcheck disable=SC2016,SC2154

load common
load pool

teardown() {
    pool_teardown
}

# A task that notes its run, and fails while NAME.bad exists or waits while NAME.slow does.
task() {
    echo "-n 1 sh -c 'echo \$0 >>runs; echo out \$0; while [ -e \$0.slow ]; do sleep 0.02; done; [ ! -e \$0.bad ] || exit 3' $1"
}

runs_were() {
    same "$(sort runs | xargs)" "$1"
    rm runs
}

@test "a batch starts a pool, keeps each task's output, and ends the pool" {
    printf '%s\r\n' '# a sweep' 'mpiexec -n 3 hostname' '' "-n 1 sh -c 'echo \"a b\" >&2; cat'" >tasks
    manage 0 batch tasks --host n1:2,n2:1
    [[ $output == "2 tasks: 2 succeeded, 0 failed, in 0:00:"??"; the output is in tasks.results" ]]
    same "$stderr" ""
    nothing_is_left
    same "$(sort tasks.results/2.out | xargs)" "n1 n1 n2"
    same "$(<tasks.results/4.out)" "a b"
    same "$(cut -f 1,2,4,5 tasks.results/log | sort | head -n 1)" $'2\t0\t0\t-n 3 hostname'
}

@test "a batch uses a pool that is there, never overfills it, and leaves it" {
    manage 0 start --pool sweep --host n0:3
    as-user mkdir running
    for _ in $(seq 40); do
        echo "-n $((RANDOM % 3 + 1)) sh -c 'touch running/\$\$; ls running | wc -l; rm running/\$\$'"
    done >tasks
    manage 0 batch --pool sweep --results=out.d tasks
    contains "$output" "40 tasks: 40 succeeded"
    (($(sort -n out.d/*.out | tail -n 1) <= 3))
    manage 0 ps --pool sweep
}

@test "a failed task fails the batch, and --resume runs only what has not succeeded" {
    { task a && task b && task c && echo '-n 9 true'; } >tasks
    touch b.bad
    manage 1 batch --ppn 2 tasks
    contains "$stderr" "rollcall: tasks:2: failed with status 3; see tasks.results/2.out"
    contains "$(<tasks.results/4.out)" "can never fit"
    contains "$output" "4 tasks: 2 succeeded, 2 failed"
    runs_were "a b c"
    manage 125 batch tasks
    contains "$stderr" "--resume"
    rm b.bad
    { task new && task c && task b && task a; } >tasks
    manage 0 batch --resume tasks
    contains "$output" "4 tasks: 4 succeeded (2 earlier), 0 failed"
    runs_were "b new"
    same "$(cat tasks.results/{1,2,3,5}.out | xargs)" "out a out b out c out new"
    manage 0 batch --resume tasks
    [[ ! -e runs ]]
    manage 0 batch --restart tasks
    runs_were "a b c new"
    task c >tasks
    manage 0 batch --restart tasks
    same "$(echo tasks.results/*.out)" tasks.results/1.out
}

@test "the log survives SIGKILL, even in the middle of a line" {
    { task a && task b && task c; } >tasks
    touch b.slow
    as-user "$ROLLCALL" batch --ppn 2 tasks >out 2>err 3>&- &
    LAUNCHER=$!
    await has_lines 3 tasks.results/log
    await has_lines 3 runs
    manage 125 batch --resume tasks
    contains "$stderr" "tasks.results/log is in use"
    kill -KILL "$LAUNCHER"
    finish 137
    await nothing_is_left
    runs_were "a b c"
    rm b.slow
    printf '2\t0\t17' >>tasks.results/log
    manage 0 batch --resume tasks
    runs_were b
    same "$(tail -n +2 tasks.results/log | cut -f 1,2,4 | sort | xargs)" "1 0 0 2 0 0 3 0 0"
}

@test "a signal, or the pool's end, stops a batch" {
    for name in a b c d; do task $name && touch $name.slow; done >tasks
    as-user "$ROLLCALL" batch --ppn 1 tasks >out 2>err 3>&- &
    LAUNCHER=$!
    await test -s runs
    kill -TERM "$LAUNCHER"
    finish 143
    contains "$output" "4 tasks: 0 succeeded, 0 failed, 4 not finished"
    nothing_is_left
    rm runs
    as-user "$ROLLCALL" batch --ppn 1 tasks >out 2>err 3>&- &
    LAUNCHER=$!
    await jobs_are "running waiting"
    manage 0 stop
    finish 125
    contains "$stderr" "rollcall: pool default has ended"
    contains "$output" "0 succeeded"
}

@test "a pool that a batch started stays for its other clients" {
    task a >tasks
    touch a.slow
    as-user "$ROLLCALL" batch --ppn 2 tasks >out 2>err 3>&- &
    LAUNCHER=$!
    await test -s runs
    hold b -n 1
    await has_lines 1 b
    rm a.slow
    finish 0
    jobs_are running
    release b
    await nothing_is_left
}

@test "a start makes a batch's pool stay" {
    task a >tasks
    touch a.slow
    as-user "$ROLLCALL" batch tasks >out 2>err 3>&- &
    LAUNCHER=$!
    await test -s runs
    manage 0 start
    rm a.slow
    finish 0
    manage 0 ps
}

@test "a terminal shows a progress bar" {
    { task a && task b; } >tasks
    touch b.slow
    as-user script -qec "$ROLLCALL batch --ppn 2 tasks" /dev/null >out 3>&- &
    LAUNCHER=$!
    await has_lines 1 out '\[############\.\.\.\.\.\.\.\.\.\.\.\.\] 1/2, 0 failed'
    rm b.slow
    wait "$LAUNCHER"
    contains "$(<out)" $'\r\033[K2 tasks: 2 succeeded'
}

@test "a bad line stops a batch before any task runs" {
    { task a && echo '-n 1 ./solver >log'; } >tasks
    manage 125 batch tasks
    same "$stderr" "rollcall: tasks:2: no shell reads this line; quote the >, or use sh -c '...'"
    [[ ! -e runs && ! -e tasks.results ]]
    manage 125 batch missing
    same "$stderr" "rollcall: missing: No such file or directory"
    manage 125 batch
    same "$stderr" "rollcall: batch needs a file of tasks"
    task a >tasks
    as-user sh -c 'mkdir notes; echo mine >notes/log'
    manage 125 batch --restart --results notes tasks
    same "$(<notes/log)" mine
}
