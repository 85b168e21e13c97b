# What the tests on a real Slurm share.
# shellcheck disable=SC2119,SC2120,SC2154

export SLURM_CONF=$TESTBED/slurm/slurm.conf

# start_slurm [SETTING...]: for setup_file. It does nothing where the tests will be skipped.
start_slurm() {
    [[ $TESTBED_REAL_ROOT == yes ]] && command -v slurmctld slurmd munged sbatch >/dev/null || return 0
    "$SOURCE/tests/testbed/slurm" start "$@" </dev/null 3>&- 4>&-
}

stop_slurm() {
    [[ ! -e $SLURM_CONF ]] || "$SOURCE/tests/testbed/slurm" stop
}

need_slurm() {
    need_real_root
    [[ -e $SLURM_CONF ]] || skip "Slurm is not installed: ./bootstrap check installs it"
}

cancel_job() {
    scancel --user tester
}

job_is_over() {
    [[ ! $(squeue --noheader) ]]
}

slurm_teardown() {
    [[ ! -e $SLURM_CONF ]] || job_is_over || { cancel_job && await job_is_over; } || true
    common_teardown
}

# A file may define its own in place of any of these.
setup_file() {
    withhold_ssh
    start_slurm
}

teardown_file() {
    restore_ssh
    stop_slurm
}

setup() {
    common_setup
    need_slurm
}

teardown() {
    slurm_teardown
}
