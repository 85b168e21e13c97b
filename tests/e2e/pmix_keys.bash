# For the tests of the keys that PMIx clients get.
# shellcheck shell=bash disable=SC2016,SC2154

# launch_large STATUS ARGUMENT...: a job of any size is then served as a large one is.
launch_large() {
    PMIX_MCA_gds=${STORE:-ds21} launch "$@"
}

setup() {
    common_setup
    use_client "${CLIENT:-openmpi4}"
}

use_client() {
    [[ $1 == openmpi4 || -d $MPI_ROOT/$1 ]] || skip "$1 is not installed: ./bootstrap check fetches it if it finds micromamba"
    KEYS=$BUILT/keys.$1
    [[ -x $KEYS ]] || "$SOURCE/tests/testbed/pmix-client" "$1" "$SOURCE/tests/programs/pmix_keys.c" "$KEYS"
}

stores() {
    sed -n 's/.* store: //p' <<<"$output" | sort | uniq -c | xargs
}

keys() {
    sorted | sed "/ store: /d; ${HIDE:+s/$HIDE//}"
}

# first_rank OTHER-HOSTS ARGUMENT...: runs only rank 0 of a job, as the other hosts never answer.
first_rank() {
    printf '#!/bin/sh\nexec sleep 600\n' >silent
    chmod 755 silent
    start --startup-timeout 0 --agent-exec ./silent --host "localhost:1,$1" "${@:2}"
    await has_lines 1 out ' store: '
    kill "$LAUNCHER"
    finish 143
    same "$(grep -v '^mpiexec: interrupted' err)" ""
}

shares_every_rank() {
    # shellcheck disable=SC2046
    first_rank 'far[1-180]:1000' "$KEYS" 180001 $(seq 1 997 180000) 174760 174761 180000
    same "$(stores)" "1 shared"
    same "$(awk '/ of / {
        rank = $3 - 1; node = int(rank / 1000) + 1
        right += $4 $5 $9 $NF == "hname=far" node "lrank=" rank % 1000 "sgrank=" rank + 1 "r" \
            "peers=1000:" node * 1000 - 999 "-" node * 1000
    } END { print right }' out)" 184
}
