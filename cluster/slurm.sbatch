#!/usr/bin/env bash
# Runs a study on one node or many, and requeues itself at the time limit. Its arguments go to `sedstudy launch`:
#
#     sbatch --nodes=2 --gpus-per-node=4 cluster/slurm.sbatch --space dcase_full.yaml --data /shared/desed
#
#SBATCH --job-name=sedstudy
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=4G
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

launch='' out_of_time='' steps=()
trap 'out_of_time=yes; [[ -z $launch ]] || kill -TERM "$launch"' USR1
trap '[[ -z $launch ]] || kill -TERM "$launch"' TERM
trap '((${#steps[@]} == 0)) || kill -TERM "${steps[@]}" 2> /dev/null' EXIT

# Where Slurm does not bind a job to its CPUs, this keeps the launch to them.
export LOKY_MAX_CPU_COUNT=$SLURM_CPUS_PER_TASK
address=()

if ((SLURM_JOB_NUM_NODES > 1)); then
    # Slurm runs a copy of this script, so its neighbour is found by the path that was submitted.
    submitted=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\([^ ]*\).*/\1/p')
    start_ray=$(dirname "$submitted")/start_ray.sh
    export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}
    if [[ ! -s $RAY_AUTH_TOKEN_PATH ]]; then
        mkdir -p "$(dirname "$RAY_AUTH_TOKEN_PATH")"
        (umask 077 && python -c 'import secrets; print(secrets.token_hex(32))' > "$RAY_AUTH_TOKEN_PATH")
    fi

    # Every port is one that the system found free, so that two jobs can share a node.
    free_port() { python -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])'; }
    port=$(free_port)
    head=$(hostname):$port
    # Each step would inherit a total from --gpus, and ask for all of it on its one node.
    unset SLURM_GPUS
    common=(--num-cpus="$SLURM_CPUS_PER_TASK"
            --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)
    # Nodes can differ in their cards, so each step reads its own count.
    with_own_gpus='exec bash "$0" "$@" --num-gpus="${SLURM_GPUS_ON_NODE:-0}"'
    for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
        # A requeued job must not take its last log for this one's.
        rm -f "slurm-$SLURM_JOB_ID-$node.log"
        role=("$head")
        if [[ $node == "$SLURMD_NODENAME" ]]; then
            role=(head --port="$port" --dashboard-port="$(free_port)" --ray-client-server-port="$(free_port)"
                  --temp-dir="/tmp/ray-$SLURM_JOB_ID")
        fi
        srun --nodes=1 --ntasks=1 --nodelist="$node" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
            bash -c "$with_own_gpus" "$start_ray" "${role[@]}" "${common[@]}" \
            > "slurm-$SLURM_JOB_ID-$node.log" 2>&1 &
        steps+=($!)
    done

    echo "Waiting for $SLURM_JOB_NUM_NODES Ray nodes at $head. Their logs are slurm-$SLURM_JOB_ID-NODE.log."
    for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
        until grep -qs 'Ray runtime started' "slurm-$SLURM_JOB_ID-$node.log"; do
            for step in "${steps[@]}"; do
                kill -0 "$step" 2> /dev/null || { echo "A Ray node did not start." >&2; exit 1; }
            done
            sleep 1
        done
    done
    address=(--address "$head")
fi

status=1
if [[ -z $out_of_time ]]; then
    sedstudy launch "$@" "${address[@]}" &
    launch=$!
    # A signal ends `wait`, and the launch then needs a moment to stop.
    until wait "$launch" && status=0 || status=$?; ! kill -0 "$launch" 2> /dev/null; do :; done
    launch=''
fi
if [[ -n $out_of_time && $status != 0 ]]; then
    echo "The time limit is near, so the job is requeued."
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
