"""What the verbs' arguments mean."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sedstudy.config.space_file import SpaceFile
from sedstudy.data import demo
from sedstudy.errors import InputError

Overrides = Sequence[str] | Mapping[str, Any]
"""`KEY=VALUE` texts as `--set` takes them, or a mapping."""


def data_path(file: SpaceFile, data: str | Path | None) -> Path:
    if data is not None:
        return Path(data)
    if file.study.data == demo.NAME:
        return demo.demo_corpus()
    if file.study.data is not None:
        if not os.path.exists(path := file.resolve(file.study.data)):
            raise file.document.error(
                ("data",),
                f"{path} does not exist. It is relative to the space file; --data overrides it.",
            )
        return path
    if not os.environ.get("SEDSTUDY_DATA"):
        raise InputError(
            f"{file.path.name} names no data. Give --data PATH or set SEDSTUDY_DATA, or try --space demo.yaml."
        )
    return Path(os.environ["SEDSTUDY_DATA"])
