"""Space files that repeat the study, or train one of its trials."""

import io
from typing import Any

from ruamel.yaml import YAML

from sedstudy.analysis.study import Study


def study_space(study: Study) -> str:
    """Writes the space file that repeats the study, with at least as many trials as it ran."""
    manifest = study.manifest
    space = manifest.space
    budget = manifest.budget.model_dump()
    if manifest.budget.trials:
        budget["trials"] = max(manifest.budget.trials, len(study.ledger.distinct_trials))
    # With the axis of a type dropped, that type's options would be refused.
    known = set(space.defaults).union(*space.type_defaults.values())
    fixed = {name: value for name, value in space.fixed.items() if name in known}
    keys = {
        "baseline": space.baseline,
        "objectives": space.objectives,
        "sampler": space.sampler.model_dump(),
        "pruning": space.pruning and space.pruning.model_dump(),
        "budget": budget,
        "confirm": manifest.confirm and manifest.confirm.model_dump(),
    }
    return _dump(study, fixed | space.axes, keys)


def trial_space(study: Study, number: int) -> str:
    """Writes out every option of a trial, so that it trains the same under any later defaults."""
    return _dump(study, study.settings(number), {"objectives": study.objectives, "pruning": None})


def _dump(study: Study, parameters: dict[str, Any], keys: dict[str, Any]) -> str:
    paths = {"data": study.manifest.data}
    if any(launch.plugins for launch in study.ledger.launches):
        paths["plugins"] = study.manifest.plugin_folder
    yaml = YAML()
    yaml.default_flow_style = None
    yaml.width = 120
    yaml.representer.ignore_aliases = lambda _: True
    text = io.StringIO()
    yaml.dump(paths | {"parameters": parameters} | keys, text)
    return text.getvalue()
