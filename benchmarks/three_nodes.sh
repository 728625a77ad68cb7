#!/usr/bin/env bash
# A study over three Ray nodes, each in a network namespace with no route out. One node is killed on the way, and
# a node that lacks the study folder is refused. Needs root and iproute2. All that it starts ends with it.
set -euo pipefail
if [[ ${1:-} != inside ]]; then
    exec unshare --net --mount --pid --fork --kill-child --mount-proc bash "$0" inside
fi
start_ray=$(cd "$(dirname "$0")/.." && pwd)/cluster/start_ray.sh
mount -t tmpfs none /run
work=$(mktemp -d /run/XXXX)
mkdir "$work/studies"
export RAY_AUTH_TOKEN_PATH=$work/token SEDSTUDY_CACHE=$work/cache
python -c 'import secrets; print(secrets.token_hex(32))' > "$RAY_AUTH_TOKEN_PATH"
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY

ip link add hub type bridge && ip link set hub up
for n in 1 2 3; do
    ip netns add "node$n"
    ip link add "port$n" type veth peer name eth0 netns "node$n"
    ip link set "port$n" master hub up
    ip -n "node$n" address add "192.0.2.$n/24" dev eth0
    ip -n "node$n" link set eth0 up && ip -n "node$n" link set lo up
done

# start NUMBER COMMAND_BEFORE ROLE [OPTION...]: killing the process in $node ends that whole node.
start() {
    local n=$1 before=$2
    shift 2
    ip netns exec "node$n" unshare --pid --fork --kill-child --mount-proc bash -c "$before"'; bash "$@"; exit' - \
        "$start_ray" "$@" --node-ip-address="192.0.2.$n" --num-cpus=1 --object-store-memory=200000000 > "$work/$n.log" 2>&1 &
    node=$!
    until grep -qs 'Ray runtime started' "$work/$n.log"; do kill -0 "$node" || { cat "$work/$n.log"; exit 1; }; sleep 1; done
}
launch() {
    ip netns exec node1 sedstudy launch --space demo.yaml --address 192.0.2.1:6379 --out "$work/studies/$1" \
        --set budget.trials=8 --set confirm=null --set ablate=null
}

start 1 true head --port=6379 --temp-dir="$work/ray"
start 2 true 192.0.2.1:6379
start 3 true 192.0.2.1:6379
launch survives > "$work/launch.log" 2>&1 &
study=$!
is_training() { ip netns pids "$1" | xargs ps -o args= -p | grep -q '^ray::trial.*epoch 2'; }
until is_training node3; do kill -0 "$study" || { cat "$work/launch.log"; exit 1; }; sleep 0.2; done
kill -KILL "$node"
wait "$study" || { cat "$work/launch.log"; exit 1; }
cat "$work/launch.log"
grep -q '3 at a time' "$work/launch.log"
grep -q 'died' "$work/launch.log"
sedstudy status "$work/studies/survives" --json | python -c '
import json, sys
trials = json.load(sys.stdin)["trials"]
assert trials["complete"] + trials["pruned"] == 8, trials'

start 3 "mount -t tmpfs none $work/studies" 192.0.2.1:6379
launch refused 2> "$work/launch.log" && status=0 || status=$?
cat "$work/launch.log"
[[ $status == 2 ]]
grep -q '(192.0.2.3) does not share the study folder' "$work/launch.log"
echo "Passed: the study outlived a node, and a node without the folder was refused."
