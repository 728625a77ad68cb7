"""A real run for `gpu.py`, on made-up mels: it is stopped halfway, resumed and scored."""

import importlib.util
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

# A bare GPU machine may lack what only reads files. Nothing here calls these.
for name in ("av", "soxr", "joblib", "platformdirs", "charset_normalizer", "psutil"):
    if importlib.util.find_spec(name) is None:
        sys.modules[name] = mock.MagicMock()

from sedstudy.data.dataset import NOBODY, ROLES, Clip, Dataset, Event  # noqa: E402
from sedstudy.features.inputs import Inputs, input_options  # noqa: E402
from sedstudy.features.mel import STEPS_PER_DECIBEL  # noqa: E402
from sedstudy.metrics.events import SECOND  # noqa: E402
from sedstudy.store.run_folder import RunFolder  # noqa: E402
from sedstudy.training.options import EvalOptions, TrainOptions  # noqa: E402
from sedstudy.training.trial import run_trial  # noqa: E402
from sedstudy.training.trial_data import TrialData  # noqa: E402

CLASSES = 3
MELS = 48
FRAMES = 320
FRAME = 32 * SECOND // 1000
RUN = {
    **{f"train.{name}": value for name, value in vars(TrainOptions()).items()},
    **{f"eval.{name}": value for name, value in vars(EvalOptions()).items()},
    "post.type": "median",
    "features.hop": 512,
    "train.epochs": 4,
    "train.steps_per_epoch": 25,
    "train.start_at_prior": True,
    "optimizer.lr": 0.01,
    "optimizer.warmup": 0.05,
    "eval.every": 2,
}
LEAST_PSDS = 0.5


class MadeUpMels(dict):
    """Stands in for the cache."""

    width = MELS

    def __getitem__(self, clip):
        return super().__getitem__(clip.name)

    def add_clip(self, name, random):
        """Noise, with one stretch of each class in that class's own bands."""
        decibels = random.normal(0, 3, (FRAMES, MELS))
        events = []
        for label, bands in enumerate(np.split(np.arange(MELS), CLASSES)):
            onset = int(random.integers(FRAMES - 100))
            offset = onset + int(random.integers(30, 100))
            decibels[onset:offset, bands[label::4]] += 10
            events.append(Event(onset * FRAME, offset * FRAME, label))
        self[name] = (decibels * STEPS_PER_DECIBEL).astype(np.int16)
        tags = frozenset(range(CLASSES))
        return Clip(name, Path(name), name, FRAMES * FRAME, 16_000, {NOBODY: events}, tags)


def train_resume_and_score(network):
    settings = network | RUN
    random = np.random.default_rng(0)
    mels = MadeUpMels()
    parts = {role: [] for role in ROLES}
    for role in ("strong", "validation"):
        parts[role] = [mels.add_clip(f"{role} {number}", random) for number in range(48)]
    dataset = Dataset(Path(), [f"class {label}" for label in range(CLASSES)], parts)
    data = TrialData(dataset, {input_options(settings): Inputs(mels)}, ["psds1"])

    def run(folder):
        return run_trial(settings, data, RunFolder(folder).claim(settings))

    with tempfile.TemporaryDirectory() as scratch:
        undisturbed = list(run(Path(scratch, "undisturbed")))[-1].metrics["psds1"]
        for epoch in run(Path(scratch, "stopped")):
            if epoch.epoch == 2:
                break
        resumed = list(run(Path(scratch, "stopped")))
    assert [epoch.epoch for epoch in resumed] == [2, 3, 4], "it did not go on from its checkpoint"
    psds = resumed[-1].metrics["psds1"]
    assert psds > LEAST_PSDS, psds
    return {"psds1_resumed": psds, "psds1_undisturbed": undisturbed}
