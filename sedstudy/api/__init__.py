"""sedstudy's commands as Python functions.

Each is imported on first use, so that reading a study or scoring a table loads neither torch nor
Ray. All raise `InputError` for bad input, and `Unfinished` for work that stops early.
"""

import importlib
from typing import TYPE_CHECKING, Any

from sedstudy.errors import InputError as InputError
from sedstudy.errors import Unfinished as Unfinished

if TYPE_CHECKING:
    from sedstudy.api.models import export as export
    from sedstudy.api.models import load_model as load_model
    from sedstudy.api.models import predict as predict
    from sedstudy.api.reading import compare_trials as compare_trials
    from sedstudy.api.reading import load_study as load_study
    from sedstudy.api.reading import report as report
    from sedstudy.api.reading import status as status
    from sedstudy.api.running import ablate as ablate
    from sedstudy.api.running import check as check
    from sedstudy.api.running import check_plugin as check_plugin
    from sedstudy.api.running import launch as launch
    from sedstudy.api.running import test as test
    from sedstudy.api.running import train as train
    from sedstudy.api.starting import init as init
    from sedstudy.api.starting import space_text as space_text
    from sedstudy.api.starting import spaces as spaces
    from sedstudy.cache import cache_size as cache_size
    from sedstudy.cache import clear_cache as clear_cache
    from sedstudy.scoring.comparing import compare as compare
    from sedstudy.scoring.evaluating import evaluate as evaluate

_HOMES = {
    "ablate": "api.running",
    "cache_size": "cache",
    "check": "api.running",
    "check_plugin": "api.running",
    "clear_cache": "cache",
    "compare": "scoring.comparing",
    "compare_trials": "api.reading",
    "evaluate": "scoring.evaluating",
    "export": "api.models",
    "init": "api.starting",
    "launch": "api.running",
    "load_model": "api.models",
    "load_study": "api.reading",
    "predict": "api.models",
    "report": "api.reading",
    "space_text": "api.starting",
    "spaces": "api.starting",
    "status": "api.reading",
    "test": "api.running",
    "train": "api.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"sedstudy.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "InputError", "Unfinished"])
