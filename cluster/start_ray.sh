#!/usr/bin/env bash
# Runs one Ray node in the foreground, with token authentication on, the dashboard on loopback, and nothing sent out.
#
#     start_ray.sh head [options of `ray start`]
#     start_ray.sh HEAD_HOST:PORT [options of `ray start`]
set -euo pipefail
role=$1
shift

export RAY_AUTH_MODE=token
if [[ -z ${RAY_AUTH_TOKEN:-} ]]; then
    export RAY_AUTH_TOKEN_PATH=${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}
    [[ -s $RAY_AUTH_TOKEN_PATH ]] || { echo "No token in $RAY_AUTH_TOKEN_PATH. See cluster/README.md." >&2; exit 2; }
fi

# With statistics off, Ray still reports once that they are off. That report goes to a closed local port.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9

if [[ $role == head ]]; then
    # The head asks cloud metadata services where it runs, unless it finds this file in its home.
    PYTHONUSERBASE=$(python -c 'import site; print(site.getuserbase())')
    HOME=$(mktemp -d)
    export PYTHONUSERBASE HOME
    echo '{}' > "$HOME/ray_bootstrap_config.yaml"
    exec ray start --block --head --dashboard-host=127.0.0.1 "$@"
fi
exec ray start --block --address="$role" "$@"
