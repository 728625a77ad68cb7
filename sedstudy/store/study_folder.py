"""The study folder. It names nothing inside itself by an absolute path, so it can be moved."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from sedstudy.errors import InputError
from sedstudy.files import read_json
from sedstudy.store.run_folder import RunFolder

FORMAT_VERSION = 1
MANIFEST = "study.json"
JOURNAL = "optuna.journal"
LOCK = ".lock"


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @classmethod
    def open(cls, path: str | Path) -> "StudyFolder":
        folder = cls(Path(os.path.abspath(Path(path).expanduser())))
        if folder.manifest() is None:
            raise InputError(
                f"{path} is not a study folder: it has no {MANIFEST}. Give the folder that 'launch' wrote."
            )
        return folder

    def manifest(self) -> Any:
        """None if no study is here yet."""
        manifest = read_json(self.path / MANIFEST) if os.path.isdir(self.path) else None
        if manifest is None:
            return None
        version = manifest.get("format_version") if isinstance(manifest, dict) else None
        if not isinstance(version, int):
            raise InputError(
                f"{self.path / MANIFEST} was not written by sedstudy. Choose another folder."
            )
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has study format {version}, and this sedstudy reads up to {FORMAT_VERSION}. "
                "Upgrade sedstudy."
            )
        return manifest

    @property
    def journal(self) -> Path:
        return self.path / JOURNAL

    def data_file(self, name: str) -> Path:
        return self.path / "data" / f"{name}.json"

    def trial(self, number: int) -> RunFolder:
        return RunFolder(self.path / "trials" / f"{number:04d}")

    def confirmation(self, number: int, seed: int) -> RunFolder:
        return RunFolder(self.path / "confirm" / f"{number:04d}-seed{seed}")

    def run(self, number: int, seed: int | None) -> RunFolder:
        return self.trial(number) if seed is None else self.confirmation(number, seed)

    def confirmations(self) -> dict[tuple[int, int], RunFolder]:
        """By trial and seed."""
        names = (path.name.partition("-seed") for path in self.path.glob("confirm/*-seed*"))
        keys = sorted(
            (int(number), int(seed))
            for number, _, seed in names
            if number.isdigit() and seed.isdigit()
        )
        return {key: self.confirmation(*key) for key in keys}

    @property
    def confirmation_plan(self) -> Path:
        return self.path / "confirm" / "plan.json"

    @property
    def launches(self) -> Path:
        return self.path / "launches.json"

    def test_uses(self) -> list[Path]:
        return sorted(path.parent for path in self.path.glob("test/use-*/shortlist.json"))

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """The system releases this lock when its process ends, so it cannot go stale."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / LOCK)
        try:
            # `is_live` holds it for an instant.
            lock.acquire(timeout=1)
        except filelock.Timeout:
            raise InputError(
                f"{self.path} is in use by another sedstudy command. Wait for it, or choose another --out."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def is_live(self) -> bool:
        try:
            with filelock.FileLock(self.path / LOCK, timeout=0.1):
                return False
        except filelock.Timeout:
            return True
        except OSError:
            return False
