"""What a study is, and what a run that stands alone is."""

from dataclasses import dataclass, field
from typing import Any

from sedstudy.config.axis import Axis
from sedstudy.config.space import SpaceSummary
from sedstudy.config.space_file import (
    Ablate,
    Budget,
    Confirm,
    Direction,
    Pruning,
    Resources,
    Sampler,
)

FORMAT_VERSION = 2

Origins = dict[str, list[str]]
"""For each source of embeddings, the shell patterns of which its origin must match one."""
PluginVersions = dict[str, list[str]]
"""For each plug-in module, the digests of its file that the user has said give equal results."""


@dataclass(frozen=True)
class Definition:
    """What a study searches. A later launch may change only its axes and its objectives."""

    fixed: dict[str, Any]
    axes: dict[str, dict[str, Any]]
    """As a space file writes them."""
    baseline: dict[str, Any]
    defaults: dict[str, Any]
    """Of every option, as they were when the study began. They hold for its whole life."""
    type_defaults: dict[str, dict[str, Any]]
    """The same for the options of each type that is not its slot's default."""
    split: dict[str, Any] | None
    objectives: dict[str, Direction]
    sampler: Sampler
    pruning: Pruning | None

    @property
    def axis_list(self) -> list[Axis]:
        """The searched options."""
        return [Axis.from_mapping(name, form) for name, form in self.axes.items()]

    def option(self, name: str) -> Any:
        """The value of an option that is not searched."""
        return self.fixed.get(name, self.defaults.get(name))


@dataclass(frozen=True)
class Manifest:
    """A study's definition, and the settings that the latest launch gave it."""

    format_version: int
    name: str
    created: str
    versions: dict[str, str]
    space: Definition
    classes: list[str]
    data_fingerprint: str
    embeddings: Origins
    notes: list[str]
    budget: Budget
    confirm: Confirm | None
    resources: Resources
    search: SpaceSummary
    data: str
    """Where the dataset was at the latest launch."""
    plugin_folder: str
    plugins: PluginVersions = field(default_factory=dict)
    keeps_clips: bool = False
    """Whether its stored list of clips stands, in place of today's rules for choosing them."""
    ablate: Ablate | None = None
    include: dict[str, dict[str, Any]] = field(default_factory=dict)
    layout: str = "desed"
    """How a bare DESED root is read."""


@dataclass(frozen=True)
class SingleRun:
    """A run from `sedstudy train`, which belongs to no study."""

    format_version: int
    classes: list[str]
    objectives: dict[str, Direction]
    data_fingerprint: str
    settings: dict[str, Any]
    defaults: dict[str, Any]
    split: dict[str, str]
    embeddings: Origins
    plugins: dict[str, str]
    plugin_folder: str = "."
