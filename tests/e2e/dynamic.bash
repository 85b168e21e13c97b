# MPI's dynamic processes and sessions. Each function takes the name of an MPI.
# shellcheck disable=SC2016,SC2154

spawns_across_hosts() {
    use_mpi "$1" tests/programs/mpi_dynamic.c
    launch 0 --host n1:2,n2:2,n3:1 -n 3 "$PROGRAM" 3 spawn 2
    same "$(sorted)" "child 0/2 app 0 'two words' on n2 in ${WORK##*/}
child 1/2 app 0 'two words' on n3 in ${WORK##*/}
the universe has 5"
    same "$stderr" ""
    launch 0 -n 2 "$PROGRAM" 2 multiple
    same "$(sorted | cut -d' ' -f2-5)" $'0/3 app 0 \'a\'\n1/3 app 1 \'b\'\n2/3 app 1 \'b\''
}

heeds_info() {
    use_mpi "$1" tests/programs/mpi_dynamic.c
    as-user mkdir inner
    cp "$PROGRAM" only-on-the-path
    launch 0 --host n1,n2,n3 -n 1 --usize 9 "$PROGRAM" 1 spawn 1 host=n3 "wdir=$WORK/inner" "path=$WORK"
    same "$(sorted)" $'child 0/1 app 0 \'two words\' on n3 in inner\nthe universe has 9'
}

# The child goes on only once its parent has been reaped.
waits_for_children() {
    use_mpi "$1" tests/programs/mpi_dynamic.c
    launch 3 sh -c 'exec "$0" 1 leave "while kill -0 $$; do sleep 0.02; done 2>&-; echo last; exit 3"' "$PROGRAM"
    same "$output" last
    same "$stderr" "mpiexec: rank 0 of spawn 1 on n0 exited with status 3"
}

# The program spawns itself by its name, which here is that of one that has no use for MPI.
misses_a_child() {
    use_mpi "$1" tests/programs/mpi_dynamic.c
    launch 1 --host n1,n2 -n 1 bash -c 'exec -a /bin/true "$0" 1 spawn 1' "$PROGRAM"
    contains "$stderr" "mpiexec: rank 0 of spawn 1 on n2 exited with status 0 before MPI_Init"
    launch 1 --keep-going -n 1 bash -c 'exec -a /bin/false "$0" 1 spawn 1' "$PROGRAM"
    contains "$stderr" "mpiexec: rank 0 of spawn 1 on n0 exited with status 1"
}

returns_an_error() {
    use_mpi "$1" tests/programs/mpi_dynamic.c
    launch 0 -n 1 "$PROGRAM" 1 missing
    contains "$output" "child 0/1 app 0 'after'"
}

meets_by_name() {
    use_mpi "$1" tests/programs/mpi_dynamic.c
    launch 0 --host n1:3,n2:1 "$PROGRAM" 4 names
    same "$(sorted)" "$(seq -f 'rank %g has met the others' 0 3)"
}

has_sessions() {
    use_mpi "$1" tests/programs/mpi_dynamic.c
    launch 0 --host n1:2,n2:1 "$PROGRAM" 3 session mpi://WORLD
    same "$output" "$(yes 'mpi://WORLD has 3' | head -3)"
}
