"""Times the search of one trial's post-processing, after compilation.

It runs on 1,168 clips of 156 frames and 10 classes.

python benchmarks/postprocessing.py
"""

import json
from pathlib import Path

import numpy as np
from scoring import CLASSES, CLIPS, FRAME_SECONDS, FRAMES, fastest, make_system

from sedstudy.data.dataset import Clip, Dataset, Event
from sedstudy.inference.forward import RawScores
from sedstudy.metrics.events import rows_of
from sedstudy.metrics.frames import FrameScores
from sedstudy.scoring.scorer import Scorer
from sedstudy.training.catalogue import CATALOGUE


def search(clips):
    truth, frames, values = make_system(clips, CLASSES)
    validation = [
        Clip(name, Path(name), name, int(truth.durations[0]), 16_000, {"": []}, frozenset())
        for name in truth.clips
    ]
    for clip, *event in rows_of(truth.events):
        validation[clip].annotations[""].append(Event(*event))
    settings = CATALOGUE.complete({"post.type": "tuned", "eval.thresholds": "tuned"})
    scorer = Scorer(
        Dataset(Path(), truth.classes, {"validation": validation}),
        "validation",
        settings,
        frames,
        FRAME_SECONDS,
    )
    raw = RawScores(
        FrameScores(frames, values),
        np.repeat(values.reshape(CLASSES, -1, FRAMES).max(2), FRAMES, axis=1),
    )
    return {
        "choices": len(scorer.processor.choices()),
        "seconds": fastest(lambda: scorer.choosing(raw, ["psds1", "psds2"]), 1)[0],
    }


if __name__ == "__main__":
    search(20)
    print(json.dumps(search(CLIPS)))
