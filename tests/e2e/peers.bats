#!/usr/bin/env bats
# Placement and CPU masks, side by side with Hydra, Open MPI 4, Open MPI 5 and Intel MPI.
# shellcheck disable=SC2016,SC2154

load common

# The threads of core 0 are CPUs 0 and 8. Each socket is a NUMA node with two L3 caches.
TOPOLOGY='pack:2 [numa] l3:2 l2:2 l1:1 core:1 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)'

use_peer() {
    case $1 in
    hydra) PEER=mpiexec.hydra DIALECT=hydra ;;
    openmpi4) PEER=mpirun.openmpi DIALECT=openmpi ;;
    openmpi5) PEER=$MPI_ROOT/openmpi5/bin/mpirun DIALECT=openmpi ;;
    intel) PEER=$MPI_ROOT/impi/bin/mpiexec DIALECT=intel ;;
    esac
    command -v "$PEER" >/dev/null || skip "$1 is not installed: ./bootstrap check fetches it"
    KIND=$1
    # Open MPI 5 leaves folders in /tmp that are named by its pid, which recurs in later sandboxes.
    [[ $1 != openmpi5 ]] || export TMPDIR=$WORK
}

# These read lines of "RANK CPU,CPU" or "RANK HOST", and print them in the order of the ranks.
by_rank() {
    sort -n | cut -d' ' -f2 | xargs
}

as_ranges() {
    awk '{
        split("", has)
        for (i = split($2, cpus, ","); i > 0; i--) has[cpus[i]] = 1
        list = ""
        for (i = 0; i < 16; i++) {
            if (!(i in has)) continue
            if (!((i - 1) in has)) list = list (list == "" ? "" : ",") i
            else if (!((i + 1) in has)) list = list "-" i
        }
        if (list != "") print $1, list }' | by_rank
}

# Each launcher has its own way to show the masks that it would set on made-up hardware.
peer_masks() {
    case $KIND in
    hydra)
        HYDRA_TOPO_DEBUG=1 as-user "$PEER" "$@" true | awk '/binding:/ {
            list = ""
            for (i = 0; i < 16; i++) if (substr($4, i + 1, 1) == 1) list = list (list == "" ? "" : ",") i
            print $2, list }' | as_ranges
        ;;
    openmpi4)
        HWLOC_THISSYSTEM=1 as-user "$PEER" --display-map --mca rtc ^hwloc "$@" true |
            sed -nE 's/.*Process rank: ([0-9]+) Bound:.*:\[/\1 /p' | tr -d '][/' | awk '{
            list = ""
            for (i = 0; i < 16; i++)
                if (substr($2, i + 1, 1) == "B") list = list (list == "" ? "" : ",") int(i / 2) + i % 2 * 8
            print $1, list }' | as_ranges
        ;;
    openmpi5)
        as-user "$PEER" --display map --do-not-launch "$@" true | awk '/Process rank:.*package/ {
            list = ""
            for (rest = $0; match(rest, /(core|hwt):L[-0-9,]+/); rest = substr(rest, RSTART + RLENGTH)) {
                split(substr(rest, RSTART, RLENGTH), part, ":L")
                for (item = split(part[2], items, ","); item > 0; item--) {
                    last = split(items[item], ends, "-")
                    for (i = ends[1] + 0; i <= ends[last] + 0; i++)
                        list = list (list == "" ? "" : ",") i (part[1] == "core" ? "," i + 8 : "")
                }
            }
            print $8, list }' | as_ranges
        ;;
    intel) as-user "$PEER" "$@" sh -c '[ ! "$I_MPI_PIN_INFO" ] || echo $PMI_RANK $I_MPI_PIN_INFO' | as_ranges ;;
    esac
}

our_masks() {
    mpiexec --dialect "$DIALECT" --dry-run --json "$@" true |
        sed -nE 's/.*"ranks": (.*), "host".*"cpus": "([^"]*)".*/\2 \1/p' | awk '{
        cpus = $1
        $1 = ""
        gsub(/[^0-9]+/, " ")
        for (i = 1; i < NF; i += 2) for (rank = $i; rank <= $(i + 1); rank++) print rank, cpus }' | by_rank
}

WHERE='echo ${PMI_RANK:-$OMPI_COMM_WORLD_RANK} $(hostname)'

peer_hosts() {
    as-user "$PEER" "$@" sh -c "$WHERE" | by_rank
}

our_hosts() {
    mpiexec --dialect "$DIALECT" "$@" sh -c "$WHERE" | by_rank
}

REAL='echo ${PMI_RANK:-$OMPI_COMM_WORLD_RANK} $(grep Cpus_allowed_list /proc/self/status | cut -f2)'

peer_real() {
    as-user "$PEER" "$@" sh -c "$REAL" | by_rank
}

our_real() {
    mpiexec --dialect "$DIALECT" "$@" sh -c "$REAL" | by_rank
}

# compare masks|hosts|real: a row is [VARIABLE=VALUE]... ARGUMENT..., with perhaps "< TEXT" for the
# file `file`. Both launchers must give the same. A row that docs/compatibility.md lists as a
# difference ends in "| OURS | THEIRS".
compare() {
    local row ours theirs words found failed=0
    [[ $1 != masks ]] || export HWLOC_SYNTHETIC=$TOPOLOGY
    while IFS='|' read -r row ours theirs; do
        [[ $row != *' < '* ]] || printf '%b\n' "${row#* < }" >file
        read -ra words <<<"${row%% < *}"
        mapfile -t found < <(
            use_endless_stdin
            while [[ ${words[0]-} == [A-Z]*=* ]]; do
                export "${words[0]?}"
                words=("${words[@]:1}")
            done
            printf '%s\n' "$("our_$1" "${words[@]}")" "$("peer_$1" "${words[@]}")"
        )
        if [[ $ours ]]; then
            [[ " ${found[0]:-none} " == "$ours" && " ${found[1]:-none}" == "$theirs" ]] && continue
        else
            [[ ${found[0]} && ${found[0]} == "${found[1]}" ]] && continue
        fi
        echo "differs: $row | ${found[0]:-none} | ${found[1]:-none}"
        failed=1
    done
    ((!failed))
}

need_two_cores() {
    (($(lscpu --parse=core | grep -v '^#' | sort -u | wc -l) >= 2)) || skip "it takes two cores"
    [[ $(nproc) == $(nproc --all) ]] || skip "it takes all of the machine's CPUs"
}

@test "CPU masks are Hydra's" {
    use_peer hydra
    compare masks <<'END'
-n 3 -bind-to rr
-n 3 -bind-to machine
-n 3 -bind-to hwthread
-n 9 -bind-to core
-n 3 -bind-to l1dcache
-n 3 -bind-to l3cache
-n 3 -bind-to socket
-n 2 -bind-to core:3
-n 2 -bind-to user:0+2,5
-n 3 -bind-to core -map-by socket
-n 3 -bind-to core -map-by core:2
-n 3 -bind-to core:2 -map-by core:4
-n 3 -bind-to core:2 -map-by socket
-n 3 -bind-to hwthread -map-by core
-n 3 -bind-to hwthread -map-by hwthread:3
-n 3 -bind-to core -map-by hwthread
-n 3 -bind-to core -map-by machine
-n 3 -bind-to socket -map-by core
-n 2 -f file < n0:2 binding=socket
-n 2 -f file -bind-to core < n0:2 binding=user:3,1
-n 3 -bind-to user:0+2,5 | 0,2 5 0,2 | 0,2 5
-n 3 -bind-to core:3 | 0-2,8-10 3-5,11-13 0-2,8-10 | 0-2,8-10 3-5,11-13 0,6-8,14-15
-n 2 -map-by socket | 0-3,8-11 4-7,12-15 | none
END
}

@test "hosts are Hydra's" {
    use_peer hydra
    compare hosts <<'END'
-n 3 -hosts n1,n2
-n 5 -hosts n1:2,n2:1
-n 5 -hosts n1,n2 -ppn 2
-f file < n1:2 user=tester # two\n\n\tn2:\nn1
END
}

@test "CPU masks are Open MPI 4's" {
    use_peer openmpi4
    compare masks <<'END'
-n 2
-n 3
-n 2 --use-hwthread-cpus
-n 3 --use-hwthread-cpus --bind-to core
-n 2 --use-hwthread-cpus --map-by slot:PE=3
-n 3 --bind-to core
-n 3 --bind-to hwthread
-npernode 3 --bind-to core
-n 3 --map-by l3cache
-n 3 --map-by socket:PE=2
-n 4 --map-by ppr:2:socket --bind-to core --rank-by socket
-n 4 --map-by socket --bind-to core --rank-by core
-n 2 --cpu-list 5,1 --bind-to cpu-list:ordered
--rankfile file < rank 0=n0 slot=1:0-1\nrank 1 = n0 slot = S0 // all of it\nrank 2=n0 slot=2,5\nrank 3=n0 slot=0:0;1:1
END
}

@test "CPU masks are Open MPI 5's" {
    use_peer openmpi5
    compare masks <<'END'
-n 2
-n 3 --map-by core:hwtcpus
-n 3 --map-by hwthread
-n 2 --map-by slot:PE=3:hwtcpus
-n 3 --map-by L3
-n 2 --map-by pe-list=5,1:ordered
-n 2 --cpu-set 1,5 --use-hwthread-cpus
-n 3 --map-by package --bind-to core --rank-by fill
-n 4 --map-by ppr:2:package --bind-to core --rank-by span
--map-by rankfile:file=file < rank 0=n0 slot=1:0-1\nrank 1=n0 slot=0:*\nrank 2=n0 slots=6,7
-n 3 | 0-3,8-11 4-7,12-15 0-3,8-11 | 0,8 1,9 2,10
-n 3 --map-by package | 0-3,8-11 4-7,12-15 0-3,8-11 | 0-3,8-11 0-3,8-11 4-7,12-15
END
}

@test "hosts are Open MPI's" {
    use_peer openmpi4
    compare hosts <<'END'
--hostfile file < n1 slots = 2 /* a\ncomment */\nn2 slots=0\nn3\tcount_max=1 username=tester // one
--hostfile file < rank 0=n1 slot=0\nrank 1=n1 slot=0
--hostfile file --host +n1 < n1 slots=1\nn2 slots=1
--hostfile file --host +n1 < n1 slots=1\nn2 slots=2
--hostfile file --host n2:auto < n1 slots=1\nn2 slots=3
--host n1:*
--hostfile file --host n2 < n1 slots=2\nn2 slots=2
-n 3 --map-by node --host n1:2,n2:2
-n 3 --map-by seq --hostfile file < n2\nn1\nn2
END
    use_peer openmpi5
    compare hosts <<'END'
-n 4 --map-by package:span --bind-to none --host n1:3,n2:3
END
}

@test "real CPUs are those that Open MPI and Intel MPI give" {
    need_two_cores
    use_peer openmpi4
    compare real <<'END'
-n 1 --cpu-set 1
-n 1 --cpu-set 1 --bind-to none
-n 2 --cpu-set 0,1
END
    use_peer intel
    compare real <<'END'
I_MPI_PIN_PROCESSOR_LIST=1 -n 1
I_MPI_PIN=off -n 2
END
}

@test "CPU masks are Intel MPI's" {
    use_peer intel
    compare masks <<'END'
-n 3
-n 5
-n 9
-n 18
I_MPI_PIN_DOMAIN=core -n 3
I_MPI_PIN_DOMAIN=core -n 10
I_MPI_PIN_DOMAIN=cache3 -n 3
I_MPI_PIN_DOMAIN=socket -n 3
I_MPI_PIN_DOMAIN=node -n 2
I_MPI_PIN_DOMAIN=3 -n 4
I_MPI_PIN_DOMAIN=6 -n 4
I_MPI_PIN_DOMAIN=[0x3,0xf0] -n 2
I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=2 -n 3
I_MPI_PIN_DOMAIN=omp:compact OMP_NUM_THREADS=2 -n 3
I_MPI_PIN_ORDER=compact -n 3
I_MPI_PIN_ORDER=scatter -n 3
I_MPI_PIN_ORDER=scatter I_MPI_PIN_DOMAIN=1 -n 6
I_MPI_PIN_ORDER=spread I_MPI_PIN_DOMAIN=core -n 3
I_MPI_PIN_ORDER=range I_MPI_PIN_DOMAIN=1 -n 4
I_MPI_PIN_CELL=core -n 3
I_MPI_PIN_CELL=core I_MPI_PIN_DOMAIN=2 -n 3
I_MPI_PIN_PROCESSOR_LIST=1,3-4 -n 4
I_MPI_PIN_PROCESSOR_LIST=allcores -n 4
I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0,1 -n 2
I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0,1 I_MPI_PIN_PROCESSOR_LIST=0-5 -n 3
-genv I_MPI_PIN_DOMAIN numa -n 2
I_MPI_PIN_PROCESSOR_LIST=3,1 -n 2 | 3 1 | 1 3
I_MPI_PIN_DOMAIN=2:compact -n 2 | 0,8 1,9 | 0-3,8-11 4-7,12-15
I_MPI_PIN_DOMAIN=cache -n 1 | 0-1,8-9 | 0-15
I_MPI_PIN_CELL=core -n 9 | 0,8 1,9 2,10 3 11 4,12 5,13 6,14 7,15 | 0 1 2 3 11 4 5 6 7
I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0 I_MPI_PIN_DOMAIN=core -n 2 | 8 4,12 | 1,9 4,12
END
}

@test "-ppn holds in a batch job, as Intel MPI's does" {
    use_peer intel
    printf '%s\n' n1 n1 n2 n2 >nodes
    export PBS_ENVIRONMENT=PBS_BATCH PBS_JOBID=1 PBS_NODEFILE=$WORK/nodes
    compare hosts <<'END'
-bootstrap ssh -n 2
-bootstrap ssh -n 2 -ppn 1
I_MPI_PERHOST=1 -bootstrap ssh -n 2
I_MPI_JOB_RESPECT_PROCESS_PLACEMENT=1 -bootstrap ssh -n 2 -ppn 1 | n1 n1 | n1 n2
END
    same "$(our_hosts --agent ssh --respect-allocation --ppn 1 -n 3)" "n1 n1 n2"
}

@test "hosts are Intel MPI's" {
    use_peer intel
    compare hosts <<'END'
-n 3 -hosts n1,n2
-f file < n1\nn2
-n 3 -f file -ppn 1 < n1\nn2
-n 3 -machinefile file < n1\nn2
-n 4 -machinefile file -ppn 1 < n1:2\nn2:1
-n 2 -machinefile file < n1:0\nn2:2
END
}
