"""The dataset file, and the DESED layouts that need none."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from sedstudy.config.document import Document, Keys, Strict, load_document
from sedstudy.data.columns import USUAL_NAMES
from sedstudy.data.dataset import TRAINING_ROLES, Finding, fold_name
from sedstudy.data.desed import desed_sources
from sedstudy.data.labels import Reading, label_key
from sedstudy.data.source import Source
from sedstudy.data.tables import tidy
from sedstudy.errors import InputError, suggestion
from sedstudy.files import written_path


def _as_list(value: Any) -> Any:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


class _SourceForm(Strict):
    audio: str
    labels: str | None = None
    label_column: str | None = None
    columns: dict[str, str] = {}
    label: str | None = None
    heard: Literal["all", "listed"] | None = None
    embeddings: str | None = None
    classes: Annotated[list[str], BeforeValidator(_as_list)] | None = None


_Sources = Annotated[list[_SourceForm], BeforeValidator(_as_list)]


class _TrainForm(Strict):
    strong: _Sources = []
    crowd: _Sources = []
    weak: _Sources = []
    unlabeled: _Sources = []


class _DesedForm(Strict):
    root: str
    real_strong: bool = False
    maestro: bool = False


class _GroupPattern(Strict):
    pattern: str

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"It should be a regular expression ({error})") from None
        return pattern


class Split(Strict):
    """How the labelled recordings are to be divided."""

    validation: float = Field(0, ge=0, lt=1)
    test: float = Field(0, ge=0, lt=1)
    folds: int | None = Field(None, ge=2, le=20)
    seed: int = Field(0, ge=0)
    group: str | _GroupPattern | None = None

    @field_validator("group", mode="before")
    @classmethod
    def _column_or_pattern(cls, group: Any) -> Any:
        return _GroupPattern.model_validate(group) if isinstance(group, dict) else group

    @property
    def request(self) -> dict[str, Any]:
        """The split as a study stores it."""
        return self.model_dump(exclude=set() if self.folds else {"folds"})

    @property
    def shares(self) -> dict[str, float]:
        """Each part's share of the recordings' duration."""
        validation = self.validation
        if self.folds and not validation:
            validation = (1 - self.test) / self.folds
        training = [fold_name(fold) for fold in range(1, self.folds or 0)] or ["train"]
        shares = dict.fromkeys(training, (1 - validation - self.test) / len(training))
        return shares | {"validation": validation, "test": self.test}

    @property
    def group_column(self) -> str | None:
        """The column of the labels that holds the groups, if a column does."""
        return self.group if isinstance(self.group, str) else None

    @property
    def group_pattern(self) -> str | None:
        """The expression that finds a recording's group in its path, if one does."""
        return self.group.pattern if isinstance(self.group, _GroupPattern) else None

    def group_in(self, path: str) -> str:
        """Finds the group in a path: what the pattern's brackets match, or else all of it."""
        found = re.search(self.group_pattern or "", path)
        if found is None:
            return ""
        return "/".join(filter(None, found.groups())) or found[0]

    def why_ungrouped(self, name: str) -> str:
        """Explains that a clip has no group."""
        if self.group_pattern:
            return f"the split groups by the pattern '{self.group_pattern}', which {name} lacks."
        return (
            f"the split groups by '{self.group}', but {name} has no value in such a column. "
            "To group by a part of the path, write 'group: {pattern: ...}'."
        )


class _DatasetForm(Strict):
    classes: Any = None
    desed: _DesedForm | None = None
    train: _TrainForm = _TrainForm()
    validation: _Sources = []
    test: _Sources = []
    split: Split | None = None


@dataclass
class DatasetFile:
    """What a dataset file says."""

    origin: Path
    sources: list[Source] = field(default_factory=list)
    classes: dict[str, str] | None = None
    """Each selected label's class, by `label_key`."""
    split: Split | None = None
    findings: list[Finding] = field(default_factory=list)


def read_dataset_file(path: Path, layout: str = "desed") -> DatasetFile:
    """Reads a dataset file, the one in a folder, or the layout of a DESED root.

    With the `layout` `dcase2024`, such a root also gives its real strong clips and MAESTRO.

    Raises:
        InputError: If there is none, or it names something that is missing or wrong.
    """
    path = Path(os.path.abspath(path.expanduser()))
    if not os.path.exists(path):
        raise InputError(
            f"{path}: no such file or folder. "
            "Give a dataset file, a folder that holds one, or a DESED root."
        )
    if not path.is_dir():
        return _read_yaml(path)
    files = sorted(file for file in path.glob("*.y*ml") if file.suffix in (".yaml", ".yml"))
    named = [file for file in files if file.stem == "dataset"]
    if not named and any(
        (base / "metadata/train").is_dir() for base in (path, path / "dcase_synth")
    ):
        is_2024 = layout == "dcase2024"
        sources, findings = desed_sources(path, real_strong=is_2024, maestro=is_2024)
        return DatasetFile(path, sources, findings=findings)
    if len(named or files) != 1:
        raise InputError(
            f"{path}: holds no dataset.yaml, and is no DESED root (audio/ and metadata/). "
            "Name the dataset file, or draft one with 'sedstudy init'."
        )
    return _read_yaml((named or files)[0])


def _read_yaml(path: Path) -> DatasetFile:
    document = load_document(path, scalars_as_text=True)
    form = document.validate(_DatasetForm, document.value)
    file = DatasetFile(path, classes=_read_classes(document, form.classes), split=form.split)
    if form.desed:
        root = _existing(document, ("desed", "root"), path, form.desed.root)
        file.sources, file.findings = desed_sources(
            root, form.desed.real_strong, form.desed.maestro
        )
    listed = [(("train", role), getattr(form.train, role)) for role in TRAINING_ROLES]
    for keys, sources in [*listed, (("validation",), form.validation), (("test",), form.test)]:
        file.sources += [
            _source(document, keys, index, path, source) for index, source in enumerate(sources)
        ]

    roles = {source.role for source in file.sources}
    split = form.split or Split()
    if not roles & {"strong", "crowd", "weak"}:
        raise document.error(("train",), "'train' needs a 'strong', 'weak' or 'crowd' source.")
    if "validation" not in roles and not split.shares["validation"]:
        raise document.error(
            (), "'validation' is missing. Give its source, or ask for 'split: {validation: 0.2}'."
        )
    for role in ("validation", "test"):
        if split.shares[role] and role in roles:
            raise document.error(
                ("split", role), f"'{role}' has both a source and a split. Keep one."
            )
    if form.split and not roles & {"strong", "crowd"}:
        raise document.error(
            ("split",), "a split draws on strong or crowd clips, and there are none."
        )
    if split.validation + split.test >= 1:
        raise document.error(("split",), "the shares leave nothing to train on.")
    return file


def _source(document: Document, keys: Keys, index: int, path: Path, form: _SourceForm) -> Source:
    role = str(keys[-1])
    keys = (*keys, index) if (*keys, index) in document.places else keys
    if form.labels is None and role != "unlabeled":
        raise document.error(keys, f"the {role} source needs 'labels'.")
    audio = _existing(document, (*keys, "audio"), path, form.audio)
    if not audio.is_dir():
        raise document.error(
            (*keys, "audio"), f"{audio} is a file. 'audio' is the folder that holds the recordings."
        )
    labels = embeddings = None
    if form.labels is not None:
        labels = _existing(document, (*keys, "labels"), path, form.labels)
    if form.embeddings is not None:
        embeddings = _existing(document, (*keys, "embeddings"), path, form.embeddings)
    columns = dict(form.columns)
    if form.label_column:
        columns.setdefault("label", form.label_column)
    for key in columns.keys() - USUAL_NAMES.keys():
        message = f"unknown key 'columns.{key}'. {suggestion(key, USUAL_NAMES)}"
        raise document.error((*keys, "columns"), message)
    reading = Reading(columns, form.label)
    return Source(role, audio, labels, reading, form.heard, embeddings, form.classes)


def _existing(document: Document, keys: Keys, beside: Path, text: str) -> Path:
    path = written_path(text, beside)
    if not os.path.exists(path):
        raise document.error(
            keys, f"{path} does not exist. Paths are relative to the dataset file."
        )
    return path


def _read_classes(document: Document, value: Any) -> dict[str, str] | None:
    """Each entry is a label, or `class: label` or `class: [labels]` to rename and join."""
    if value is None:
        return None
    classes: dict[str, str] = {}
    for index, entry in enumerate(_as_list(value)):
        for name, labels in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            for label in [name, *_as_list(labels)]:
                if not (isinstance(label, str) and label.strip()):
                    raise document.error(
                        ("classes", index),
                        "a class is a name, or 'name: [labels]'. Quote the word null.",
                    )
                if classes.setdefault(label_key(label), tidy(name)) != tidy(name):
                    raise document.error(("classes", index), f"'{label}' is given to two classes.")
    if not classes:
        raise document.error(("classes",), "'classes' is empty. Leave it out to use every label.")
    return classes
