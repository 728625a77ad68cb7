"""`check`, which answers at once if nothing that it reads has changed. A launch always checks afresh."""

import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import joblib

import sedstudy
from sedstudy.api.arguments import Overrides, data_path
from sedstudy.config.space_file import load_space_file
from sedstudy.data.audio import files_under
from sedstudy.data.dataset_file import read_dataset_file
from sedstudy.data.label_folders import LABEL_SUFFIXES
from sedstudy.data.probing import stamp_of
from sedstudy.errors import InputError
from sedstudy.files import cache_root, digest_of, read_json, write_json
from sedstudy.options import is_plugin
from sedstudy.progress import Progress


def check(
    space: str | Path,
    data: str | Path | None = None,
    overrides: Overrides = (),
    address: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """With `address`, resources are left for the launch to check against that cluster."""
    memo = None
    # The full check finds any such fault again, in its proper order.
    with suppress(InputError):
        memo = _memo_for(space, data, overrides, address)
        if memo and (remembered := read_json(memo)):
            return remembered

    from sedstudy.api.checking import check_afresh

    result = check_afresh(space, data, overrides, address, progress)
    if memo:
        write_json(memo, result)
    return result


def _memo_for(
    space: str | Path, data: str | Path | None, overrides: Overrides, address: str | None
) -> Path | None:
    """Named after all that the result depends on. None with plug-ins or embeddings, which read other files."""
    file = load_space_file(space, overrides)
    texts = _texts_in([file.study.parameters, file.study.baseline])
    if any(is_plugin(text) or text.startswith("embeddings.") for text in texts):
        return None
    dataset = read_dataset_file(data_path(file, data))
    paths = list(files_under(Path(sedstudy.__file__).parent, (".py",)).values())
    paths += [
        path
        for folder in dict.fromkeys(source.audio for source in dataset.sources)
        for path in files_under(folder).values()
    ]
    for labels in (source.labels for source in dataset.sources if source.labels):
        paths += files_under(labels, LABEL_SUFFIXES).values() if labels.is_dir() else [labels]
    machine = [platform.node(), joblib.cpu_count(), os.environ.get("CUDA_VISIBLE_DEVICES"), address]
    key = digest_of(
        [repr(file.study), repr(dataset), str(data), machine, list(map(stamp_of, paths))]
    )
    return cache_root() / "probes" / f"check-{key}.json"


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts_in(part)
