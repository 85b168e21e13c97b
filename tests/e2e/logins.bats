#!/usr/bin/env bats
# Logins and agents that use the daemon's stdin and stdout for themselves.
# shellcheck disable=SC2016,SC2154

load common

# agent SCRIPT: writes ./agent.
agent() {
    printf '#!/bin/bash\n%s\n' "$1" >agent
    chmod +x agent
}

# login SCRIPT: writes ./agent, an ssh whose login runs the script before the daemon.
login() {
    printf 'cd %s\n%s\n' "$WORK" "$1" >profile
    agent "exec ssh \"\$1\" \". $WORK/profile; exec \$2 \$3\""
}

@test "a login that prints from the background in the middle of the job does no harm" {
    login '(until [ -e started ]; do sleep 0.02; done; echo quota exceeded; touch printed) &'
    launch 0 --verbose --agent-exec ./agent --host n1 \
        sh -c 'touch started; until [ -e printed ]; do sleep 0.02; done; echo hi'
    same "$output" hi
    contains "$stderr" "n1 says: quota exceeded"
}

@test "output stays exact while a login prints all the time" {
    login '(trap "" PIPE; until [ -e over ]; do printf "quota \377 exceeded"; sleep 0.001; done 2>/dev/null) &'
    mpiexec --agent-exec ./agent --host n1 sh -c 'seq 2000000; touch over' >numbers
    seq 2000000 | cmp - numbers
}

@test "an agent that passes no stdin is named at once" {
    local script
    for script in 'exec ssh "$@" </dev/null' 'exec ssh -n "$@"' 'exec stand-in "$@" </dev/null' \
        'exec stand-in "$@" <&-'; do
        agent "$script"
        launch 125 --agent-exec ./agent --startup-timeout 0 --host n1 true
        contains "$stderr" "cannot start a daemon on n1: the agent passes no stdin"
        await nothing_is_left
    done
}

@test "an agent whose stdin stays open and empty is named after --startup-timeout" {
    as-user mkfifo empty
    agent 'exec stand-in "$@" <>empty'
    launch 125 --agent-exec ./agent --startup-timeout 1.5 --host a true
    contains "$stderr" "cannot start a daemon on a: no answer after 1.5 s"
    contains "$stderr" "the agent passes no stdin"
    await nothing_is_left
}

@test "a login that asks a question gets an empty answer, and none of the job's input" {
    login 'printf "Update now? "; read -r answer; echo "<$answer>" >answer'
    launch 0 --agent-exec ./agent --host n1 cat <<<input
    same "$output" input
    same "$(<answer)" "<>"
}

@test "a login that reads all of stdin is named and quoted" {
    agent 'printf "Your reason: "; cat >/dev/null; exec stand-in "$@"'
    launch 125 --agent-exec ./agent --startup-timeout 1 --host a true
    contains "$stderr" "cannot start a daemon on a: no answer after 1 s"
    contains "$stderr" "a login script or the agent reads stdin"
    contains "$stderr" "it said: Your reason:"
    await nothing_is_left
}

@test "bytes that something else takes from the daemon's stdin are missed" {
    agent 'exec ssh "$1" "{ head -c 40 >/dev/null; exec cat; } | $2 $3"'
    launch 125 --agent-exec ./agent --host n1 true
    contains "$stderr" "something else has read from its stdin"
    await nothing_is_left
}

@test "ssh's connection sends without delay while it logs in" {
    printf '%s\n' 5.6 "$(uname -r)" | sort -CV || skip "Linux has pidfd_getfd only from 5.6 on"
    (($(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null || echo 0) < 2)) || skip "Yama lets no user reach into a child"
    cat >ssh <<'END'
#!/usr/bin/python3
import os, socket, sys, time
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
def is_set():
    return client.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
while not is_set():
    time.sleep(0.001)
os.environ["HOSTNAME"] = f"nodelay={is_set()}"
os.execv(sys.argv[-2], sys.argv[-2:])
END
    chmod 755 ssh
    launch 0 --agent-exec ./ssh --host far printenv HOSTNAME
    same "$output" nodelay=1
}
