"""How many trials run at once, and on what share of the machines."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

import joblib

from sedstudy.config.space_file import Resources
from sedstudy.errors import InputError

MEMORY_PER_TRIAL = 3 << 30
"""About what the full-size network takes on a CPU."""
MAX_CPU_TRIALS_PER_NODE = 8
MAX_CPUS_PER_GPU = 4


@dataclass(frozen=True)
class Node:
    """One machine, with its memory in bytes."""

    name: str
    cpus: float
    gpus: float
    memory: float
    id: str = ""


@dataclass(frozen=True)
class Share:
    """What one trial gets, and how many run at once."""

    cpus: float
    gpus: float
    parallel: int

    def fits_on(self, node: Node) -> int:
        """How many trials the node holds. A trial's fraction must lie on one card."""
        by_cpus = math.floor(node.cpus / self.cpus + 1e-9)
        if not self.gpus:
            return by_cpus
        return min(by_cpus, int(node.gpus) * math.floor(1 / self.gpus + 1e-9))

    def __str__(self) -> str:
        gpus = f" and {self.gpus:g} GPU" if self.gpus else ""
        return f"{self.parallel} at a time, each with {self.cpus:g} CPU{gpus}"


def this_machine(gpus: int) -> Node:
    """Describes this machine, given its number of cards."""
    return Node(
        "this machine",
        joblib.cpu_count(),
        gpus,
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
    )


def plan_share(asked: Resources, nodes: Sequence[Node], can_grow: bool = False) -> Share:
    """Completes what is asked from the hardware. `parallel` is an upper limit.

    Raises:
        InputError: If no node has room for one trial, and none can be added.
    """
    with_gpus = [node for node in nodes if node.gpus and node.cpus]
    gpus = asked.gpus
    if gpus is None:
        cards = sum(node.gpus for node in with_gpus)
        gpus = _floor(1 / math.ceil((asked.parallel or 1) / cards)) if cards else 0
    usable = [node for node in (with_gpus if gpus else nodes) if node.cpus]
    total = sum(node.cpus for node in usable)
    even = min((node.cpus / _places(node, gpus, asked, total) for node in usable), default=1)
    cpus = asked.cpus or min(math.floor(even) or _floor(even), MAX_CPUS_PER_GPU if gpus else even)
    capacity = sum(Share(cpus, gpus, 1).fits_on(node) for node in usable)
    if can_grow:
        return Share(cpus, gpus, asked.parallel or max(capacity, 1))
    if not capacity:
        have = [f"{node.name} has {node.cpus:g} CPUs and {node.gpus:g} GPUs" for node in nodes]
        key, amount = ("gpus", gpus) if gpus and not usable else ("cpus", cpus)
        raise InputError(
            f"resources.{key} asks for {amount:g} per trial, but {'; '.join(have)}. "
            "Lower it or leave it out."
        )
    return Share(cpus, gpus, min(asked.parallel or capacity, capacity))


def _places(node: Node, gpus: float, asked: Resources, total_cpus: float) -> int:
    """How many trials a node should divide its CPUs among."""
    if gpus:
        return int(node.gpus) * math.floor(1 / gpus + 1e-9)
    if asked.parallel:
        return max(min(math.ceil(asked.parallel * node.cpus / total_cpus), int(node.cpus)), 1)
    return max(int(min(node.cpus, node.memory // MEMORY_PER_TRIAL, MAX_CPU_TRIALS_PER_NODE)), 1)


def _floor(share: float) -> float:
    """Ray counts resources in ten-thousandths."""
    return math.floor(share * 10_000) / 10_000
