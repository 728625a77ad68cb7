"""The folders of DESED and MAESTRO, as the DCASE Task 4 baselines lay them out."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sedstudy.data.dataset import Clip, Finding
from sedstudy.data.source import Source
from sedstudy.errors import InputError

DESED_CLASSES = (
    *("Alarm_bell_ringing", "Blender", "Cat", "Dishes", "Dog", "Electric_shaver_toothbrush"),
    *("Frying", "Running_water", "Speech", "Vacuum_cleaner"),
)
ONE_VALIDATES_IN = 10


class _Part(NamedTuple):
    role: str
    audio: str
    table: str | None


_SYNTHETIC_TRAIN = "train/synthetic21_train/soundscapes"
_SYNTHETIC_VALIDATION = "validation/synthetic21_validation/soundscapes"
_DESED = (
    _Part("strong", _SYNTHETIC_TRAIN, f"{_SYNTHETIC_TRAIN}.tsv"),
    _Part("weak", "train/weak", "train/weak.tsv"),
    _Part("unlabeled", "train/unlabel_in_domain", None),
    _Part("validation", _SYNTHETIC_VALIDATION, f"{_SYNTHETIC_VALIDATION}.tsv"),
    _Part("test", "validation/validation", "validation/validation.tsv"),
)
_REAL_STRONG = _Part("strong", "train/strong_label_real", "train/audioset_strong.tsv")
_MAESTRO = (
    _Part("strong", "maestro_real_train", "maestro_real_train.tsv"),
    _Part("test", "maestro_real_validation", "maestro_real_validation.tsv"),
)


def desed_sources(
    root: Path, real_strong: bool, maestro: bool
) -> tuple[list[Source], list[Finding]]:
    """Finds the parts under a root, and names the optional ones that are not there.

    Raises:
        InputError: If a part that is needed is missing, or has only its audio or its table.
    """
    sources = []
    findings = []
    for part in (*_DESED, *[_REAL_STRONG] * real_strong, *_MAESTRO * maestro):
        source = _find(root, part)
        if source is None:
            message = f"not there, so the study has no {part.role} clips from it"
            findings.append(Finding("absent_part", str(root / "audio" / part.audio), message))
        elif part in _MAESTRO:
            sources.append(dataclasses.replace(source, labels_only_its_own=True, is_chunked=True))
        elif maestro and source.labels:
            sources.append(dataclasses.replace(source, classes=DESED_CLASSES))
        else:
            sources.append(source)
    return sources, findings


def _find(root: Path, part: _Part) -> Source | None:
    bases = (root, root / "dcase_synth")
    folders = [base / "audio" / f"{part.audio}{twin}" for twin in ("", "_16k") for base in bases]
    tables = [base / "metadata" / part.table for base in bases] if part.table else []
    audio = next((folder for folder in folders if folder.is_dir() and any(folder.iterdir())), None)
    table = next((table for table in tables if table.is_file()), None)
    if audio and (table or not tables):
        return Source(part.role, audio, table, heard="listed")
    if audio or table or part.role in ("strong", "validation"):
        lacking = tables[0] if audio else folders[0]
        raise InputError(
            f"{lacking}: DESED's {part.role} part is missing here. "
            "Add it, or list what you have in a dataset file."
        )
    return None


def deal_chunks(clips: Sequence[Clip], role: str) -> dict[str, list[Clip]]:
    """Groups chunks by their recording. Of training recordings, every tenth is for validation."""
    clips = [dataclasses.replace(clip, group=clip.name.partition("-")[0]) for clip in clips]
    if role != "strong":
        return {role: clips}
    held = set(sorted({clip.group for clip in clips})[::ONE_VALIDATES_IN])
    return {
        role: [clip for clip in clips if clip.group not in held],
        "validation": [clip for clip in clips if clip.group in held],
    }
