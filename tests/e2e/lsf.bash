# Jobs of LSF, and of Grid Engine where that is not installed: a script on n1 with the scheduler's
# variables, and a stand-in for its remote shell.
# shellcheck disable=SC2034

load batch

# stand_in_for COMMAND VARIABLE...: the next jobs have that command and those variables.
stand_in_for() {
    install -D "$SOURCE/tests/testbed/lsf-remote-shell" "scheduler/$1"
    VARIABLES=("${@:2}" "REMOTE_LOG=$WORK/calls")
}

submit_script() {
    on n1 as-user env "${VARIABLES[@]}" ./script 3>&- {WATCHDOG}>&- &
    SCRIPT=$!
}

job_is_over() {
    ! kill -0 "${SCRIPT-}" 2>/dev/null
}
