"""Real Ray heads for tests, each ended by its own process ids."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time

import psutil
from examples import ROOT

FAKE_HEAD = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def head(folder, *options, port=None, **variables):
    """Yields the head's address, and the environment that a launch needs to join it."""
    token = folder / "token"
    token.write_text("a-token-for-this-test")
    environment = os.environ | {"RAY_AUTH_TOKEN_PATH": str(token)} | variables
    port = port or free_port()
    scratch = tempfile.mkdtemp(dir="/tmp")
    fixed = [f"--port={port}", "--node-ip-address=127.0.0.1", "--include-dashboard=false"]
    fixed += [f"--temp-dir={scratch}", f"--object-store-memory={100 << 20}"]
    log = folder / "head.log"
    with log.open("w") as output:
        line = ["bash", ROOT / "cluster/start_ray.sh", "head", *fixed, *options]
        process = psutil.Popen(line, env=environment, stdout=output, stderr=subprocess.STDOUT)
    try:
        while "Ray runtime started" not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        yield f"127.0.0.1:{port}", environment
    finally:
        for own in (*process.children(recursive=True), process):
            with contextlib.suppress(psutil.Error):
                own.kill()
        process.wait()
        shutil.rmtree(scratch, ignore_errors=True)


def autoscaling_head(folder):
    """A head without CPUs, whose autoscaler adds nodes on this same machine."""
    worker = {"resources": {"CPU": 1, "object_store_memory": 100 << 20}, "node_config": {}}
    port = free_port()
    config = {
        "cluster_name": "test",
        "max_workers": 1,
        "provider": {
            "type": "fake_multinode",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
            "gcs_address": f"127.0.0.1:{port}",
            "head_node_id": FAKE_HEAD,
        },
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": worker | {"min_workers": 0, "max_workers": 1},
        },
        "head_node_type": "ray.head.default",
        "upscaling_speed": 1.0,
        "idle_timeout_minutes": 5,
        "auth": {},
        **{key: [] for key in ("initialization_commands", "setup_commands", "head_setup_commands")},
        **{key: [] for key in ("worker_setup_commands", "head_start_ray_commands")},
        **{key: [] for key in ("worker_start_ray_commands", "cluster_synced_files")},
        "file_mounts_sync_continuously": False,
        "docker": {},
        "file_mounts": {},
    }
    (folder / "cluster.json").write_text(json.dumps(config))
    variables = {
        "RAY_FAKE_CLUSTER": "1",
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    }
    return head(
        folder,
        "--num-cpus=0",
        f"--autoscaling-config={folder / 'cluster.json'}",
        port=port,
        **variables,
    )
