#!/usr/bin/env bats
# Under a real Slurm: the daemons' links are encrypted, and outlive a network.
# shellcheck disable=SC2016,SC2154

load batch
load fabric
load routes
load slurm

teardown() {
    restore_links
    slurm_teardown
}

submit_script() {
    as-user sbatch --parsable --output /dev/null --nodelist 'n[1-3]' --nodes 3 --exclusive script
}

# check_copying COMMAND...: the command takes eth0 or eth1 from n2, which is between n1 and n3.
check_copying() {
    submit "$FEED | mpiexec $ROUTED --host n2,n3 --stdin all sh -c '$COPIER'"
    await has_routes 6 n2
    await has_routes 3 n3
    await_more_output
    "$@"
    await has_lines 2 err
    await_more_output
    touch go
    await test -s status
    restore_links
    conclude 0
    nothing_is_lost_or_repeated
    same "$(sort err)" "mpiexec: lost the network eth$3 between n2 and n3; the launcher goes on over another
mpiexec: lost the network eth$3 between this host and n2; the launcher goes on over another"
}

@test "slurm routes: the network of Slurm and of the call-back drops everything" {
    check_copying cut_cable n2 0
}

@test "slurm routes: the other network goes down" {
    check_copying link_down n2 1
}

@test "slurm routes: neither input nor output crosses the network in the clear" {
    on n2 python3 -uc 'import socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
print("listening")
while b"end of capture" not in (packet := wire.recv(65536)): sys.stdout.buffer.write(packet)' >capture 3>&- &
    local capture=$!
    await test -s capture
    echo confidential >input
    in_job 0 'mpiexec --host n2 cat <input'
    same "$output" confidential
    echo "end of capture" >/dev/udp/n2/9
    wait $capture
    # The last line before TLS shows that the capture has this link.
    grep -aq 'stay$' capture
    run -1 grep -aq confidential capture
}
