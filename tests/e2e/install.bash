# For the tests that build rollcall anew, as a user who has nothing of the staged install.
# shellcheck disable=SC2034,SC2154

BATS_TEST_TIMEOUT=900
load ../e2e/common
unset LD_LIBRARY_PATH PKG_CONFIG_PATH MAKELEVEL MFLAGS

setup() {
    common_setup
    ! is_sanitized || skip "it makes a build of its own"
    export MAKEFLAGS
    MAKEFLAGS=-j$(nproc)
    as-user mkdir home
}

# at_home SCRIPT: runs it as the user, in a home that is the test's own.
at_home() {
    as-user env -C "$WORK/home" HOME="$WORK/home" bash -ec "$1" >"$WORK/out" 2>"$WORK/err"
}

# Leaves the tarball's files in ~/source.
unpack_tarball() {
    make -s -C "$TEST_BUILDDIR" dist >out
    mv "$TEST_BUILDDIR"/rollcall-*.tar.gz source.tar.gz
    chmod a+r source.tar.gz
    at_home 'mkdir source && tar -xf ../source.tar.gz -C source --strip-components 1'
}

# check_mpi_job LAUNCHER
check_mpi_job() {
    use_mpi openmpi4
    run -0 as-user "$1" --host n0,n1,n2:2 "$PROGRAM" 4
    same "${#lines[@]}" 4
}
