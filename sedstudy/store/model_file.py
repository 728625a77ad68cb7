"""An exported model: one safetensors file, with its description as JSON in the metadata."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors

from sedstudy.errors import InputError
from sedstudy.store import migration
from sedstudy.store.json_files import as_record, to_json
from sedstudy.store.outputs import Decoding

FORMAT_VERSION = 2
METADATA_KEY = "sedstudy"


@dataclass(frozen=True)
class ModelDescription:
    """All that is needed, beside the weights, to turn audio into events."""

    format_version: int
    sedstudy: str
    """The version that exported it."""
    classes: list[str]
    settings: dict[str, Any]
    """Every option that acts when the model predicts."""
    seed: int
    validation: dict[str, float]
    """Empty where no recording was kept from all of its training."""
    decoding: Decoding
    sizes: dict[str, int]
    embedding_origins: list[str]
    """Shell patterns, of which the encoder's origin must match one."""
    members: list[int] = field(default_factory=list)
    """For an ensemble, the seed of each network. A weight's name then starts with its place."""

    @property
    def places(self) -> list[int | None]:
        """The place of each network in an ensemble, or one None for a single network."""
        return [*range(len(self.members))] or [None]

    @property
    def metadata(self) -> dict[str, str]:
        """The description as safetensors stores it."""
        return {METADATA_KEY: to_json(self)}


def read_description(path: Path) -> ModelDescription:
    """Reads a model's description in today's format.

    Raises:
        InputError: If the file is no model, is damaged, or is from a later release.
    """
    try:
        with safetensors.safe_open(path, "numpy") as file:
            stored = json.loads(file.metadata()[METADATA_KEY])
        version = stored["format_version"]
        if version < FORMAT_VERSION:
            stored = migration.migrate_model(stored)
    except (OSError, safetensors.SafetensorError, TypeError, KeyError, ValueError) as error:
        if not path.exists():
            raise InputError(f"{path}: no such file.") from error
        raise InputError(
            f"{path}: not a model that 'sedstudy export' wrote, or a damaged one."
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {version}, and this sedstudy reads up to "
            f"{FORMAT_VERSION}. Upgrade sedstudy."
        )
    return as_record(stored, ModelDescription, path)
