"""Space files that repeat a study, or train one configuration of it."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sedstudy.config.document import parse_document
from sedstudy.config.space_file import Overrides, SpaceFile, space_file_from
from sedstudy.data.splitting import mark_of
from sedstudy.store.ledger import Ledger
from sedstudy.store.manifest import Manifest
from sedstudy.store.outputs import Decoding

_ABSENT = object()


def study_space(manifest: Manifest, ledger: Ledger, with_defaults: bool = True) -> str:
    """Writes the space file that repeats the study, with at least as many trials as it ran."""
    space = manifest.space
    budget = manifest.budget.model_dump()
    if manifest.budget.trials:
        budget["trials"] = max(manifest.budget.trials, len(ledger.distinct_trials))
    # With the axis of a type dropped, that type's options would be refused.
    known = set(space.defaults).union(*space.type_defaults.values())
    known.update(name for name in space.fixed if name.startswith("trainer."))
    fixed = {name: value for name, value in space.fixed.items() if name in known}
    keys = {
        "baseline": space.baseline,
        "include": manifest.include,
        "objectives": space.objectives,
        "sampler": space.sampler.model_dump(),
        "pruning": space.pruning and space.pruning.model_dump(),
        "budget": budget,
        "confirm": manifest.confirm and manifest.confirm.model_dump(exclude_none=True),
        "ablate": manifest.ablate and manifest.ablate.model_dump(exclude_none=True),
    }
    parameters = fixed | space.axes
    if with_defaults:
        parameters |= _used_defaults(manifest, ledger)
    return _dump(manifest, ledger, parameters, keys)


def _used_defaults(manifest: Manifest, ledger: Ledger) -> dict[str, Any]:
    """The options that every trial had at their default, which a later release may change."""
    space = manifest.space
    # The default of `eval.thresholds` follows the objectives, which a user may edit.
    said = {*space.fixed, *space.axes, *space.baseline, "eval.thresholds"}
    used = {}
    for name, default in space.defaults.items():
        values = [trial.settings.get(name, _ABSENT) for trial in ledger.trials]
        if name not in said and values and all(value == default for value in values):
            used[name] = default
    return used


def stored_space(manifest: Manifest, ledger: Ledger, overrides: Overrides) -> SpaceFile:
    """Reads a study's own definition as a space file, so that it can go on without one."""
    text = study_space(manifest, ledger, with_defaults=False)
    document = parse_document(text, f"the study {manifest.name}")
    document.value["resources"] = manifest.resources.model_dump()
    return space_file_from(document, Path(f"{manifest.name}.yaml"), overrides)


def configuration_space(
    manifest: Manifest,
    ledger: Ledger,
    settings: Mapping[str, Any],
    decoding: Decoding | None,
    split: Mapping[str, str],
) -> str:
    """Writes out every option, so that they train the same under any later defaults."""
    keys: dict[str, Any] = {"objectives": manifest.space.objectives, "pruning": None}
    if decoding:
        keys["decoding"] = {"classes": manifest.classes, **vars(decoding)}
    if marks := [mark_of(recording) for recording, part in split.items() if part == "test"]:
        keys["held_out"] = " ".join(sorted(marks))
    return _dump(manifest, ledger, dict(settings), keys)


def _dump(
    manifest: Manifest, ledger: Ledger, parameters: dict[str, Any], keys: dict[str, Any]
) -> str:
    paths = {"data": manifest.data}
    if manifest.layout != "desed":
        paths["layout"] = manifest.layout
    if "trainer.type" in parameters or any(launch.plugins for launch in ledger.launches):
        paths["plugins"] = manifest.plugin_folder
    yaml = YAML()
    yaml.default_flow_style = None
    yaml.width = 120
    yaml.representer.ignore_aliases = lambda _: True
    text = io.StringIO()
    yaml.dump(paths | {"parameters": parameters} | keys, text)
    return text.getvalue()
