#!/usr/bin/env bats
# What a real Slurm gives a step on each node: a TaskProlog's variables, and GPUs.
# shellcheck disable=SC2016,SC2154

load batch
load slurm

setup_file() {
    install -m 755 /dev/stdin "$TESTBED/work/task-prolog" <<'END'
#!/bin/sh
echo "export KEY=$(hostname)"
echo "export SLURM_TMPDIR=/scratch/$(hostname)"
[ -z "$SLURM_STEP_ID" ] || printf '%s\n' "export SLINGSHOT_VNIS=vni$SLURM_STEP_ID" "unset BANNED"
END
    TESTBED_GPUS=4 start_slurm "TaskProlog=$TESTBED/work/task-prolog"
}

teardown_file() {
    rm -f "$TESTBED/work/task-prolog"
    stop_slurm
}

# Two slots on n1 and one on n2.
submit_script() {
    as-user sbatch --quiet --output /dev/null --nodelist 'n[1-2]' --nodes 2 --ntasks 3 "$@" script
}

# For a job's script. show WORDS [OPTION...] prints what each rank makes of the words, on one line.
SHOW='show() { mpiexec "${@:2}" sh -c "echo \$ROLLCALL_RANK $1" | sort | cut -d" " -f2- | paste -sd"|"; }'

@test "slurm steps: what the step sets on a node reaches its ranks, and its own shape does not" {
    in_job 0 "$SHOW"'
        BANNED=1 MINE=kept show "\$KEY \$SLURM_TMPDIR \$SLINGSHOT_VNIS \$MINE\$BANNED"
        show "\$KEY" --env KEY=given
        show "\$SLURM_NTASKS \$SLURM_NNODES \$SLURM_JOB_NAME \$PWD \$(env | grep -c -e ^SRUN_ -e DIGESTS)" --host n2
        TMP=/absent TMPDIR=/proc/absent show "\$(mktemp -d >/dev/null && test -d \$TMP && echo works)" --host n2'
    same "$output" "n1 /scratch/n1 vni0 kept|n1 /scratch/n1 vni0 kept|n2 /scratch/n2 vni0 kept
given|given|given
3 2 script $WORK 0
works"
}

@test "slurm steps: a pool's step does not undo what the user has exported since" {
    in_job 0 "$SHOW; PATH=$PREFIX/bin:\$PATH"'
        export MINE=old GONE=old TMPDIR=/tmp CUDA_VISIBLE_DEVICES=7
        rollcall start
        unset GONE
        show "\$KEY \$SLINGSHOT_VNIS" --ppn 1
        MINE=new KEY=new TMPDIR=/dev/shm CUDA_VISIBLE_DEVICES=5 show "\$MINE \$KEY \$TMPDIR \$CUDA_VISIBLE_DEVICES\$GONE" --host n2
        rollcall stop'
    same "$output" $'n1 vni0|n2 vni0\nnew new /dev/shm 5'
    on n1 rm -rf "/dev/shm/rollcall-$(id -u tester)"
}

@test "slurm steps: SLURM_PROCID and SLURM_LOCALID are the rank's under every agent" {
    in_job 0 "$SHOW"'
        ids="\$SLURM_PROCID.\$SLURM_LOCALID"
        show $ids; show $ids --agent ssh; show $ids --agent local -n 3; show $ids --env SLURM_LOCALID=9'
    same "$output" $'0.0|1.1|2.0\n0.0|1.1|2.0\n0.0|1.1|2.2\n0.9|1.9|2.9'
    launch 1 -n 1 printenv SLURM_PROCID
}

@test "slurm steps: each node's ranks get the job's GPUs there, however they were asked for" {
    local script=$SHOW'
        show "\$CUDA_VISIBLE_DEVICES"; show "\$GPU_DEVICE_ORDINAL" --host n2
        show "\$CUDA_VISIBLE_DEVICES" --gpus-per-rank 1'
    in_job 0 "$script" --gpus-per-task 1
    same "$output" $'0,1|0,1|0\n0\n0|1|0'
    in_job 0 "$script" --gpus fake:5
    same "$output" $'0,1,2,3|0,1,2,3|0\n0\n0|1|0'
    in_job 0 'mpiexec --agent slurm --agent-args=--gres=gpu:1 --host n1:1 printenv CUDA_VISIBLE_DEVICES' --gpus 5
    same "$output" 0
    for option in --gpus-per-node=2 --gres=gpu:2; do
        in_job 0 "$script" $option
        same "$output" $'0,1|0,1|0,1\n0,1\n0|1|0'
    done
    run -0 as-user salloc --quiet --nodelist 'n[1-2]' --nodes 2 --ntasks 3 --gpus-per-task 2 \
        "$MPIEXEC" --label --ppn 1 printenv CUDA_VISIBLE_DEVICES
    same "$(sorted | xargs)" "[0] 0,1,2,3 [1] 0,1"
    SLURM_GPUS_PER_TASK=1 in_job 0 'mpiexec true'
}

@test "slurm steps: the user's choice among the job's GPUs is kept, and one outside them is not" {
    in_job 0 "$SHOW"'
        for list in 2 2,1,0 "" 3 GPU-ab; do CUDA_VISIBLE_DEVICES=$list show "=\$CUDA_VISIBLE_DEVICES" --ppn 1; done
        HIP_VISIBLE_DEVICES=1,2 show "\$ROCR_VISIBLE_DEVICES" --gpus-per-rank 1
        unset ROCR_VISIBLE_DEVICES; show "\$CUDA_VISIBLE_DEVICES=\$ROCR_VISIBLE_DEVICES" --host n2' --gres gpu:3
    same "$output" $'=2|=2\n=2,1,0|=2,1,0\n=|=\n=0,1,2|=0,1,2\n=GPU-ab|=0,1,2\n1|2|1\n0,1,2='
}

@test "slurm steps: a notice is shown in each version's form" {
    local notices=('slurmstepd: error: old' '[2025-06-01T10:00:00.123] error: Detected 1 oom_kill event')
    printf '%s\n' "${notices[@]}" 'srun: chatter' >notices
    install -m 755 /dev/stdin noisy-srun <<'END'
#!/bin/sh
(until [ -s out ]; do sleep 0.02; done; cat notices >&2) &
exec srun "$@"
END
    in_job 0 'mpiexec --agent slurm --agent-exec ./noisy-srun --timeout 20 -n 1 \
        sh -c "echo up; until grep -q oom_kill err; do sleep 0.02; done"'
    same "$stderr" "$(printf 'mpiexec: %s\n' "${notices[@]}")"
}
