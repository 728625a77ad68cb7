"""`check`: what `launch` checks, and a summary of the data and the space."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from sedstudy.api.arguments import Overrides
from sedstudy.api.planning import Plan, check_budget, contract_sizes, make_plan, read_study
from sedstudy.data.summary import summarise
from sedstudy.errors import InputError, suggestion
from sedstudy.execution.resources import Node, plan_share, this_machine
from sedstudy.features.embeddings import ARRAYS, NONE, Encoder
from sedstudy.progress import Progress
from sedstudy.training.catalogue import CATALOGUE
from sedstudy.training.contracts import check_contract


def check_afresh(
    space: str | Path,
    data: str | Path | None = None,
    overrides: Overrides = (),
    address: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    file, parsed = read_study(space, overrides)
    share = None if address else plan_share(file.study.resources, [local_machine()])
    plan = make_plan(file, parsed, data, progress or Progress())
    check_budget(plan)
    for embedding in {
        embedding for _, embedding in plan.input_options() if embedding.source not in (NONE, ARRAYS)
    }:
        Encoder(embedding)
    return {
        "data": summarise(plan.dataset),
        "space": summarise_space(plan),
        "resources": share and vars(share),
        "notes": plan.notes,
    }


def local_machine() -> Node:
    return this_machine(torch.cuda.device_count() if torch.cuda.is_available() else 0)


def summarise_space(plan: Plan) -> dict[str, Any]:
    """`size` counts the different settings. It is None where a range is continuous or they are too many to list."""
    space, cells = plan.space, plan.space.cells()
    size = None if cells is None else len({point.identity for point in (*cells, space.baseline)})
    return {
        "axes": {axis.name: axis.to_mapping() for axis in space.axes},
        "dropped": dict(space.dropped),
        "baseline": space.baseline.acting,
        "size": size,
        "trials": min(filter(None, (size, plan.study.budget.trials)), default=None),
        "objectives": plan.study.objectives,
    }


def check_plugin(key: str, name: str, options: Mapping[str, Any] | None = None) -> None:
    """The contract tests for one class, such as `check_plugin("pooling.type", "my_lab:TopK", {"pooling.k": 3})`."""
    slots = {slot.key: slot for slot in CATALOGUE.slots}
    if key not in slots:
        raise InputError(f"'{key}' takes no plug-in. {suggestion(key, slots)}")
    settings = CATALOGUE.checked({key: name, **(options or {})})
    check_contract(slots[key], settings, contract_sizes(settings))
