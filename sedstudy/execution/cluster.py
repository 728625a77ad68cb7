"""Starts a private Ray on this machine, or joins a running cluster."""

import logging
import os
import secrets
import shutil
import site
import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sedstudy.errors import InputError
from sedstudy.execution.resources import Node
from sedstudy.progress import Progress

MAX_TEMP_ROOT_LENGTH = 16
"""Ray's sockets lie under its temporary folder, and their paths are limited to 107 bytes."""
OBJECT_STORE_BYTES = 1 << 30

_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # The journal is the record, so Tune's own snapshots are wasted work.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    # A trial that is stopped in mid-epoch loses nothing that is worth waiting for.
    "TUNE_FORCE_TRIAL_CLEANUP_S": "2",
}


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Sets environment variables for the time of the block."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def ray_session(address: str | None, machine: Node, progress: Progress) -> Iterator[Path]:
    """Starts or joins Ray for the time of the block, and yields a scratch folder.

    Ray reads its environment on import, so nothing imports it before this.

    Raises:
        InputError: If Ray is running in this process already, or the cluster cannot be joined.
    """
    root = tempfile.gettempdir()
    if len(os.fsencode(root)) > MAX_TEMP_ROOT_LENGTH:
        root = "/tmp"
    scratch = Path(tempfile.mkdtemp(prefix="sedstudy", dir=root))
    token_variables, token_place = _token(create=address is None)
    local = {} if address else {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        stack.enter_context(environment(_ALWAYS | token_variables | local))
        stack.enter_context(warnings.catch_warnings())
        stack.enter_context(redirect_stdout(sys.stderr))
        warnings.filterwarnings("ignore", module="ray")
        import ray

        if ray.is_initialized():
            raise InputError(
                "Ray is already initialised in this process. "
                "Call ray.shutdown(), and pass a cluster's address."
            )
        stack.callback(ray.shutdown)
        context = _join(address) if address else _start(scratch, machine)
        logging.getLogger("ray").setLevel(logging.CRITICAL)
        if context.dashboard_url:
            sign_in = f" (sign in with the token in {token_place})" if token_place else ""
            place = " on the head node" if address else ""
            progress.note(f"Ray's dashboard{place}: http://{context.dashboard_url}{sign_in}")
        yield scratch


def _token(create: bool) -> tuple[dict[str, str], str | None]:
    """The variables that turn authentication on, and where the user finds the token."""
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        return {}, None
    if os.environ.get("RAY_AUTH_TOKEN"):
        return {"RAY_AUTH_MODE": "token"}, "$RAY_AUTH_TOKEN"
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray/auth_token").absolute()
    if create and not (path.exists() and path.read_text().strip()):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secrets.token_hex(32))
    if not path.exists():
        return {}, None
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(path)}, str(path)


def _start(scratch: Path, machine: Node) -> Any:
    import ray
    from ray._private import ray_constants

    # The variable that keeps Ray on loopback comes too late if the caller has imported Ray.
    ray_constants.ENABLE_RAY_CLUSTER = False
    # Ray asks cloud metadata services where it runs, unless it finds this file in its home.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    with environment({"HOME": str(scratch), "PYTHONUSERBASE": site.getuserbase()}):
        return ray.init(
            address="local",
            num_cpus=int(machine.cpus),
            num_gpus=int(machine.gpus),
            object_store_memory=min(OBJECT_STORE_BYTES, int(machine.memory / 10)),
            dashboard_host="127.0.0.1",
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=str(scratch),
        )


def _join(address: str) -> Any:
    import ray

    if address != "auto":
        _check_reachable(address)
    try:
        return ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(
            f"--address {address}: cannot join ({str(error).strip().splitlines()[0]}). Run the "
            "launch on one of the cluster's nodes, with its token in RAY_AUTH_TOKEN or "
            "~/.ray/auth_token."
        ) from None


def _check_reachable(address: str) -> None:
    """Ray itself tries a closed port for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if "://" in address or not parts.hostname or not parts.port:
            raise ValueError("it should be the head node's HOST:PORT, or 'auto'")
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except (OSError, ValueError) as error:
        raise InputError(f"--address {address}: no Ray cluster answers there ({error}).") from None


def live_nodes() -> list[Node]:
    """The nodes of the Ray cluster that are up."""
    import ray

    return [
        Node(
            f"node {node['NodeManagerHostname']} ({node['NodeManagerAddress']})",
            cpus=node["Resources"].get("CPU", 0),
            gpus=node["Resources"].get("GPU", 0),
            memory=node["Resources"].get("memory", 0),
            id=node["NodeID"],
        )
        for node in ray.nodes()
        if node["Alive"]
    ]


def autoscales() -> bool:
    """Whether the cluster adds nodes when work is waiting."""
    import ray
    from ray.autoscaler.v2.utils import is_autoscaler_v2

    if is_autoscaler_v2():
        return True

    # The first autoscaler leaves no mark in the cluster, so this looks at how it was started.
    def has_autoscaling_config() -> bool:
        import psutil

        lines = (process.info["cmdline"] or () for process in psutil.process_iter(["cmdline"]))
        return any(word.startswith("--autoscaling-config") for line in lines for word in line)

    on_head = ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.001})
    return bool(ray.get(on_head(has_autoscaling_config).remote()))


def metrics_address() -> str:
    """Of this node, which is where the launch's gauges are."""
    import ray

    node = next(
        node for node in ray.nodes() if node["NodeID"] == ray.get_runtime_context().get_node_id()
    )
    return f"http://{node['NodeManagerAddress']}:{node['MetricsExportPort']}/metrics"
