"""Space files that repeat a study, or train one configuration of it."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sedstudy import __version__
from sedstudy.config.document import parse_document
from sedstudy.config.space_file import Overrides, SpaceFile, space_file_from
from sedstudy.store.ledger import Ledger
from sedstudy.store.manifest import Manifest
from sedstudy.store.migration import LATER_OPTIONS
from sedstudy.store.outputs import Decoding


def study_space(manifest: Manifest, ledger: Ledger) -> str:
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
    return _dump(manifest, ledger, _changed_defaults(manifest) | fixed | space.axes, keys)


def _changed_defaults(manifest: Manifest) -> dict[str, Any]:
    """For a study from an earlier release, the options whose defaults may be others today."""
    if manifest.versions["sedstudy"] == __version__:
        return {}
    defaults = manifest.space.defaults
    return {name: defaults[name] for name in LATER_OPTIONS if name in defaults}


def stored_space(manifest: Manifest, ledger: Ledger, overrides: Overrides) -> SpaceFile:
    """Reads a study's own definition as a space file, so that it can go on without one."""
    document = parse_document(study_space(manifest, ledger), f"the study {manifest.name}")
    document.value["resources"] = manifest.resources.model_dump()
    return space_file_from(document, Path(f"{manifest.name}.yaml"), overrides)


def configuration_space(
    manifest: Manifest, ledger: Ledger, settings: Mapping[str, Any], decoding: Decoding | None
) -> str:
    """Writes out every option, so that they train the same under any later defaults."""
    keys: dict[str, Any] = {"objectives": manifest.space.objectives, "pruning": None}
    if decoding:
        keys["decoding"] = {"classes": manifest.classes, **vars(decoding)}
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
