"""Makes sure that every card which trials may get can really train."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch

from sedstudy.config.space_file import Resources
from sedstudy.errors import InputError
from sedstudy.execution.resources import Node
from sedstudy.training.hardware import has_bf16

CHECK_SECONDS = 300
WAY_OUT = "To train on the CPU, set resources.gpus to 0."


class Report(NamedTuple):
    """What one node's hardware can do."""

    has_bf16: bool
    problem: str | None = None


def inspect_hardware(cards: int) -> Report:
    """Runs on a node. It tries each of that many cards, or without any looks at the CPU."""
    if not cards:
        return Report(has_bf16(torch.device("cpu")))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:cards] if visible else list(map(str, range(cards)))
    with ThreadPoolExecutor(cards) as pool:
        reports = list(pool.map(_try_card, names))
    problem = next((report.problem for report in reports if report.problem), None)
    return Report(all(report.has_bf16 for report in reports), problem)


def _try_card(card: str) -> Report:
    line = [sys.executable, "-m", "sedstudy.training.card_check"]
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": card}
    try:
        done = subprocess.run(
            line, env=variables, capture_output=True, text=True, timeout=CHECK_SECONDS
        )
    except subprocess.TimeoutExpired:
        return Report(False, f"card {card}: three steps did not end in {CHECK_SECONDS} s")
    if done.returncode:
        last_line = (
            done.stderr.strip() or f"the check ended with code {done.returncode}"
        ).splitlines()[-1]
        return Report(False, f"card {card}: {last_line}")
    return Report("bf16" in done.stdout)


def refuse_faults(nodes: Sequence[Node], reports: Sequence[Report]) -> None:
    """Checks each node's report.

    Raises:
        InputError: If a card cannot train.
    """
    for node, report in zip(nodes, reports, strict=True):
        if report.problem:
            raise InputError(f"On {node.name}, {report.problem}. {WAY_OUT}")


def refuse_unseen_cards(machine: Node, asked: Resources) -> None:
    """Checks that this machine has no card that torch fails to see, unless none is wanted.

    Raises:
        InputError: If it has.
    """
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    if machine.gpus or asked.gpus == 0 or is_hidden or not shutil.which("nvidia-smi"):
        return
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    if listed.startswith("GPU"):
        refuse_faults([machine], [inspect_hardware(1)])
