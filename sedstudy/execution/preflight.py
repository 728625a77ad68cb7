"""Checks on every node what a trial will need there, before any trial starts."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sedstudy import __version__
from sedstudy.errors import InputError
from sedstudy.execution.cards import Report, inspect_hardware
from sedstudy.execution.resources import Node
from sedstudy.progress import Progress

SECONDS_BETWEEN_NOTES = 20
SHARING_PATIENCE_SECONDS = 5


def _on(node: Node, task: Any) -> Any:
    return task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False))


def inspect_nodes(nodes: Sequence[Node], with_cards: bool) -> list[Report]:
    """Has each node try its cards, or say what its CPU can do."""
    task = ray.remote(num_cpus=0, max_calls=1)(inspect_hardware)
    return ray.get([_on(node, task).remote(int(node.gpus) * with_cards) for node in nodes])


def check_nodes(
    nodes: Sequence[Node],
    folders: dict[str, Path],
    plugins: Sequence[str],
    plugin_folder: Path,
    progress: Progress,
) -> None:
    """Checks each node's sedstudy, its plug-ins, and that it shares each described folder.

    Raises:
        InputError: With the first node that lacks something.
    """

    # Nested, so that it is sent by value and also runs on a node that lacks sedstudy.
    def inspect(
        version: str,
        markers: dict[str, str],
        modules: list[str],
        module_folder: str,
        patience: float,
    ) -> str | None:
        import importlib
        import os
        import sys
        import time

        try:
            found = importlib.import_module("sedstudy").__version__
        except ImportError:
            return "does not have sedstudy installed. Install the same version on every node"
        if found != version:
            return f"has sedstudy {found}, and the launch has {version}. Install one on all nodes"
        deadline = time.monotonic() + patience
        for description, marker in markers.items():
            # A network file system may take a moment to show a new file.
            while not os.path.exists(marker) and time.monotonic() < deadline:
                time.sleep(0.5)
            if not os.path.exists(marker):
                return (
                    f"does not share {description}, {os.path.dirname(marker)}. "
                    "Put it on storage that every node mounts at that path"
                )
        if not os.access(os.path.dirname(next(iter(markers.values()))), os.W_OK):
            return f"cannot write to {next(iter(markers))}"
        sys.path.append(module_folder)
        for module in modules:
            try:
                importlib.import_module(module)
            except Exception as error:
                return f"cannot import the plug-in {module} ({type(error).__name__}: {error})"
        return None

    markers = {
        description: folder / f".shared-{uuid.uuid4().hex}"
        for description, folder in folders.items()
    }
    arguments = (
        __version__,
        {description: str(marker) for description, marker in markers.items()},
        [plugin.partition(":")[0] for plugin in plugins],
        str(plugin_folder),
        SHARING_PATIENCE_SECONDS,
    )
    task = ray.remote(num_cpus=0, max_calls=1)(inspect)
    try:
        for marker in markers.values():
            marker.touch()
        pending = {_on(node, task).remote(*arguments): node for node in nodes}
        while pending:
            done, _ = ray.wait(list(pending), timeout=SECONDS_BETWEEN_NOTES)
            if not done:
                names = ", ".join(node.name for node in pending.values())
                progress.note(f"Waiting for {names} to answer the checks.")
            for reference in done:
                node = pending.pop(reference)
                try:
                    problem = ray.get(reference)
                except ray.exceptions.RayError as error:
                    problem = f"could not run the checks ({str(error).strip().splitlines()[-1]})"
                if problem:
                    raise InputError(f"--address: {node.name} {problem}.")
    finally:
        for marker in markers.values():
            marker.unlink(missing_ok=True)
