"""sedstudy's verbs as Python functions. Each is imported on first use, so that `evaluate` never loads torch or Ray."""

import importlib
from typing import TYPE_CHECKING, Any

from sedstudy.errors import InputError as InputError
from sedstudy.errors import Unfinished as Unfinished

if TYPE_CHECKING:
    from sedstudy.api.caching import cache_size as cache_size
    from sedstudy.api.caching import clear_cache as clear_cache
    from sedstudy.api.checking import check_plugin as check_plugin
    from sedstudy.api.evaluating import evaluate as evaluate
    from sedstudy.api.exporting import export as export
    from sedstudy.api.final_scoring import test as test
    from sedstudy.api.launching import launch as launch
    from sedstudy.api.predicting import load_model as load_model
    from sedstudy.api.predicting import predict as predict
    from sedstudy.api.reading import load_study as load_study
    from sedstudy.api.reading import status as status
    from sedstudy.api.rechecking import check as check
    from sedstudy.api.reporting import report as report
    from sedstudy.api.single_run import train as train

_HOMES = {
    "cache_size": "caching",
    "clear_cache": "caching",
    "check": "rechecking",
    "check_plugin": "checking",
    "evaluate": "evaluating",
    "export": "exporting",
    "test": "final_scoring",
    "launch": "launching",
    "load_model": "predicting",
    "predict": "predicting",
    "load_study": "reading",
    "status": "reading",
    "report": "reporting",
    "train": "single_run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "InputError", "Unfinished"])
