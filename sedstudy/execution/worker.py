"""The Ray actor that runs one job after another."""

import contextlib
import errno
import gc
import math
import os
import re
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from ray import tune
from ray._raylet import setproctitle  # type: ignore[attr-defined]

from sedstudy.execution.resources import Share
from sedstudy.options import allow_imports_from
from sedstudy.search.jobs import DIVERGED, Failure, Job
from sedstudy.store.run_folder import Record
from sedstudy.training.hardware import keep_freed_pages
from sedstudy.training.trial import Diverged, describe_epoch, run_trial
from sedstudy.training.trial_data import TrialData

_STORAGE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO, errno.ESTALE)


@dataclass(frozen=True)
class Work:
    """What every job of a launch shares."""

    data: TrialData
    plugin_folder: Path
    home: str
    """The user's own, where Ray was started under another."""


class Trial(tune.Trainable):
    def setup(self, config: dict[str, Any], work: Work, share: Share) -> None:  # type: ignore[override]
        self.work, self.share = work, share
        allow_imports_from(work.plugin_folder)
        if work.home:
            os.environ["HOME"] = work.home
        torch.set_num_threads(max(math.floor(share.cpus), 1))
        keep_freed_pages()
        # The collection between trials then has only the last trial's objects to look at.
        gc.freeze()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.job: Job = new_config["job"]
        self.records: Iterator[Record] | None = None
        self.epoch = 0
        return True

    def step(self) -> dict[str, Any]:
        job = self.job
        # The dashboard fixes an actor's name when it starts, but shows its process title as it changes.
        setproctitle(f"ray::{job.run}, epoch {self.epoch + 1} of {job.settings['train.epochs']}")
        try:
            if self.records is None:
                gc.collect()
                torch.cuda.empty_cache()
                self.records = run_trial(
                    job.settings,
                    self.work.data,
                    job.writer,
                    list(job.rungs.values()),
                    self.share.gpus or 1,
                )
            record = next(self.records)
        except (Exception, SystemExit) as error:
            _log(traceback.format_exc())
            if isinstance(error, torch.AcceleratorError) and "out of memory" not in str(error):
                # Such an error outlasts its trial. Raising it makes Tune replace this process, and the run is retried.
                raise
            shards = {shard for inputs in self.work.data.inputs.values() for shard in inputs.shards}
            return {"outcome": failure_from(error, shards)}
        self.epoch = record["epoch"]
        _log(f"{job.run}, {describe_epoch(record, job.settings, self.work.data.objectives)}")
        # In a list, or Tune would flatten it.
        return {"outcome": [record]}

    def __repr__(self) -> str:
        return f"sedstudy worker {os.getpid()}"


def _log(text: str) -> None:
    """A node's full log disk is no reason to stop a trial."""
    with contextlib.suppress(OSError):
        print(text, flush=True)


def failure_from(error: BaseException, shards: set[str]) -> Failure:
    details = "".join(traceback.format_exception(error))
    if isinstance(error, Diverged):
        return Failure(DIVERGED, str(error))
    if isinstance(error, torch.OutOfMemoryError | MemoryError) or re.search(
        "can't allocate memory|out of memory", str(error)
    ):
        advice = "Give each trial a larger share (resources.gpus, or a lower resources.parallel), or use smaller batches."
        return Failure("out_of_memory", f"Out of memory. {advice}", details)
    if isinstance(error, OSError) and (error.errno in _STORAGE_ERRORS or error.filename in shards):
        return Failure("storage", f"{error.filename}: {error.strerror}.")
    return Failure("crashed", f"{type(error).__name__}: {error}", details)
