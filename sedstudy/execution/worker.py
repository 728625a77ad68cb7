"""The Ray actor that runs one job after another."""

import contextlib
import errno
import gc
import math
import os
import re
import socket
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from ray import tune

# The public `setproctitle` package does nothing once Ray has set a title with its own copy.
from ray._raylet import setproctitle  # type: ignore[attr-defined]

from sedstudy.execution.resources import Share
from sedstudy.options import allow_imports_from
from sedstudy.search.jobs import Job
from sedstudy.store.outputs import Epoch
from sedstudy.store.runs import Failure
from sedstudy.training import hardware
from sedstudy.training.base import Diverged
from sedstudy.training.hardware import keep_freed_pages
from sedstudy.training.trial import describe_epoch, run_trial
from sedstudy.training.trial_data import TrialData

_STORAGE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO, errno.ESTALE)
RETIRED_STEP_SECONDS = 0.5
_CARD_ERROR = re.compile("CUDA (driver )?error|cuDNN|CUDNN_|CUBLAS_|cuBLAS")
_OUT_OF_MEMORY = re.compile("can't allocate memory|out of memory")


@dataclass(frozen=True)
class Work:
    """What every job of a launch shares."""

    data: TrialData
    plugin_folder: Path
    home: str
    """The user's own, where Ray was started under another."""


class Worker(tune.Trainable):
    """Each step trains one epoch, and its `outcome` is that `Epoch` or a `Failure`."""

    def setup(self, config: dict[str, Any], work: Work, share: Share) -> None:  # type: ignore[override]
        """Prepares the process, once for all its jobs."""
        self.work = work
        self.share = share
        allow_imports_from(work.plugin_folder)
        if work.home:
            os.environ["HOME"] = work.home
        if not share.gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        torch.set_num_threads(max(math.floor(share.cpus), 1))
        keep_freed_pages()
        # The collection between trials then has only the last trial's objects to look at.
        gc.freeze()
        self.is_retired = False
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """Takes the next job. A process that has met a card's error is replaced instead."""
        if self.is_retired:
            return False
        self.job: Job = new_config["job"]
        self.epochs: Iterator[Epoch] | None = None
        self.epochs_done = 0
        return True

    def step(self) -> dict[str, Any]:
        """Trains the job's next epoch."""
        if self.is_retired:
            # It keeps its place on the card, so that no other job gets that.
            time.sleep(RETIRED_STEP_SECONDS)
            return {"outcome": None}
        job = self.job
        data = self.work.data
        # The dashboard fixes an actor's name when it starts, but follows its process title.
        place = f"epoch {self.epochs_done + 1} of {job.settings['train.epochs']}"
        setproctitle(f"ray::{job.run}, {place}")
        try:
            if self.epochs is None:
                if self.share.gpus and not hardware.has_card():
                    raise RuntimeError("CUDA error: torch cannot use this card")
                gc.collect()
                torch.cuda.empty_cache()
                rungs = list(job.rungs.values())
                self.epochs = run_trial(job.settings, data, job.writer, rungs, self.share.gpus or 1)
            epoch = next(self.epochs)
        except (Exception, SystemExit) as error:
            _log(traceback.format_exc())
            if self.share.gpus and _is_the_cards_fault(error):
                self.is_retired = True
                card = f"card {os.environ.get('CUDA_VISIBLE_DEVICES')} of {socket.gethostname()}"
                failure = Failure("device", str(error).splitlines()[0], traceback.format_exc())
                return {"outcome": failure, "card": card}
            if isinstance(error, torch.AcceleratorError) and "out of memory" not in str(error):
                # Such an error outlasts its trial. Raising it makes Tune replace this process.
                raise
            shards = {shard for inputs in data.inputs.values() for shard in inputs.shards}
            return {"outcome": failure_from(error, shards)}
        self.epochs_done = epoch.epoch
        _log(f"{job.run}, {describe_epoch(epoch, job.settings, data.objectives)}")
        return {"outcome": epoch}

    def __repr__(self) -> str:
        return f"sedstudy worker {os.getpid()}"


def _is_the_cards_fault(error: BaseException) -> bool:
    """An assertion that fails on a card comes from the trial's own code."""
    text = str(error)
    is_the_trials = _OUT_OF_MEMORY.search(text) or "device-side assert" in text or "ALLOC" in text
    return isinstance(error, RuntimeError) and bool(_CARD_ERROR.search(text)) and not is_the_trials


def _log(text: str) -> None:
    """A node's full log disk is no reason to stop a trial."""
    with contextlib.suppress(OSError):
        print(text, flush=True)


def failure_from(error: BaseException, shards: set[str]) -> Failure:
    """Tells what kind of failure an error is. `shards` are the feature cache's files."""
    details = "".join(traceback.format_exception(error))
    if isinstance(error, Diverged):
        return Failure("diverged", str(error))
    if isinstance(error, torch.OutOfMemoryError | MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        message = (
            "Out of memory. Give each trial a larger share (resources.gpus, or a lower "
            "resources.parallel), or use smaller batches."
        )
        return Failure("out_of_memory", message, details)
    if isinstance(error, OSError) and (error.errno in _STORAGE_ERRORS or error.filename in shards):
        return Failure("storage", f"{error.filename}: {error.strerror}.")
    return Failure("crashed", f"{type(error).__name__}: {error}", details)
