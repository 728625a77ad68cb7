"""Keeps the runs of different versions of a plug-in from being pooled."""

import ast
import hashlib
import importlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sedstudy.errors import InputError, count, some_of
from sedstudy.options import Settings, allow_imports_from
from sedstudy.store.ledger import Ledger
from sedstudy.store.manifest import Manifest, PluginVersions
from sedstudy.store.runs import RunRecord
from sedstudy.training.catalogue import catalogue_for, plugins_in

_INSTALLED = {"site-packages", "dist-packages"}


def plugin_digests(plugins: Iterable[str]) -> dict[str, str]:
    """Digests the files of some plug-ins, and the user's own files that those import.

    Args:
        plugins: Names of the form `module:Class`, which have been imported.

    Returns:
        Each file's digest, by its module's name.
    """
    digests: dict[str, str] = {}
    for plugin in plugins:
        module = importlib.import_module(plugin.partition(":")[0])
        if file := getattr(module, "__file__", None):
            _add_with_imports(module.__name__, Path(file), digests)
    return digests


def _add_with_imports(module: str, file: Path, digests: dict[str, str]) -> None:
    if module in digests:
        return
    content = file.read_bytes()
    digests[module] = hashlib.sha256(content).hexdigest()[:12]
    if file.suffix != ".py":
        return
    package = module.split(".") if file.stem == "__init__" else module.split(".")[:-1]
    root = file.parents[len(package)]
    for parts in _imports_in(content, package):
        # Beside an installed package lie all the others, which are not the plug-in's.
        is_foreign = root.name in _INSTALLED and parts[:1] != package[:1]
        if not parts or is_foreign or parts[0] == "sedstudy":
            continue
        place = root.joinpath(*parts)
        for candidate in (place.with_suffix(".py"), place / "__init__.py"):
            if candidate.is_file():
                _add_with_imports(".".join(parts), candidate, digests)


def _imports_in(source: bytes, package: list[str]) -> Iterable[list[str]]:
    """Yields every dotted name that could be an imported module, split at its dots."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base = base + (node.module.split(".") if node.module else [])
            yield base
            yield from ([*base, alias.name] for alias in node.names)


def edited_modules(
    used: Mapping[str, str], current: Mapping[str, str], versions: PluginVersions
) -> list[str]:
    """Names the modules whose file differs from the one that a run `used`, and may not."""
    edited = []
    for module, digest in current.items():
        before = used.get(module, digest)
        if before != digest and not {before, digest} <= set(versions.get(module, ())):
            edited.append(module)
    return edited


def stale_runs(runs: Iterable[RunRecord], versions: PluginVersions) -> dict[str, list[RunRecord]]:
    """Finds the runs that used a plug-in's file as it was before an edit, by module."""
    stale: dict[str, list[RunRecord]] = {}
    current: dict[tuple[str, ...], dict[str, str]] = {}
    for run in runs:
        plugins = tuple(plugins_in(run.settings))
        if plugins not in current:
            current[plugins] = plugin_digests(plugins)
        for module in edited_modules(run.plugins, current[plugins], versions):
            stale.setdefault(module, []).append(run)
    return stale


def refuse_edits(stale: Mapping[str, list[RunRecord]], way_out: str) -> None:
    """Refuses to go on if any finished run is among the stale ones.

    Raises:
        InputError: Naming the module and its runs.
    """
    for module, runs in stale.items():
        if finished := [str(run.name) for run in runs if run.state in ("complete", "pruned")]:
            raise InputError(
                f"The plug-in {module} has been edited since {count(len(finished), 'run')} "
                f"finished with it ({some_of(finished, 3)}), so results from before and after "
                f"the edit would be mixed. {way_out}"
            )


def import_as_they_ran(manifest: Manifest, runs: Sequence[RunRecord]) -> None:
    """Imports the plug-ins of some finished runs.

    Raises:
        InputError: If one cannot be imported, or has been edited since.
    """
    if not any(plugins_in(run.settings) for run in runs):
        return
    for run in runs:
        import_plugins(run.settings, Path(manifest.plugin_folder))
    refuse_edits(
        stale_runs(runs, manifest.plugins),
        "Undo the edit. If it changes no result, launch the study again with --harmless-edit.",
    )


def import_plugins(settings: Settings, folder: Path) -> None:
    """Imports the plug-ins that some settings name, which may lie in `folder`.

    Raises:
        InputError: If one cannot be imported.
    """
    allow_imports_from(folder)
    catalogue_for(settings).classes(settings)


def accept_edits(ledger: Ledger, current: Mapping[str, str], versions: PluginVersions) -> None:
    """Adds to `versions` the user's word that the current files change no result."""
    for module, digest in current.items():
        used = [run.plugins[module] for run in ledger if module in run.plugins]
        versions[module] = list(dict.fromkeys([*versions.get(module, ()), *used, digest]))
