"""Times PSDS1 and PSDS2 beside sed_scores_eval: on one core, from memory, after compilation.

python benchmarks/scoring.py [--json]
"""

import argparse
import functools
import json
import os
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from scipy import ndimage, special

from sedstudy.metrics.events import SECOND, Truth, events_from_rows, rows_of
from sedstudy.metrics.exact_psds import ExactPsds
from sedstudy.metrics.frames import Frames, FrameScores
from sedstudy.metrics.roc import SCENARIOS
from sedstudy.scoring.evaluating import SystemOutput, metrics_of

CLIPS, FRAMES, CLASSES, FRAME_SECONDS = 1168, 156, 10, 0.064


def make_system(clips, classes, seed=0):
    """DESED's density of events, and smooth but noisy fp32 scores that follow them."""
    random = np.random.default_rng(seed)
    rows = []
    for clip in range(clips):
        for label in random.choice(
            classes, random.choice([0, 1, 2, 3], p=[0.02, 0.5, 0.38, 0.1]), replace=False
        ):
            for onset in random.integers(0, 9500, random.integers(1, 5)):
                offset = min(onset + 250 + int(random.lognormal(6.5, 1.2)), 10_000)
                rows.append((clip, int(onset) * 10**6, int(offset) * 10**6, int(label)))
    truth = Truth(
        [str(clip) for clip in range(clips)],
        np.full(clips, 10 * SECOND),
        [f"c{label}" for label in range(classes)],
        events_from_rows(rows, classes),
    )
    values = np.empty((classes, clips * FRAMES), dtype=np.float32)
    for label, spans in enumerate(truth.events):
        active = np.zeros((clips, FRAMES), dtype=np.float32)
        for clip, onset, offset in zip(*spans, strict=True):
            active[
                clip, round(onset / SECOND / FRAME_SECONDS) : round(offset / SECOND / FRAME_SECONDS)
            ] = random.uniform(2, 8)
        slow, jitter = random.standard_normal((2, clips, FRAMES), dtype=np.float32)
        logits = (
            ndimage.gaussian_filter1d(active + 2.5 * slow, 2)
            + 0.2 * jitter
            + random.normal(-5, 1, (clips, 1))
        )
        values[label] = special.expit(logits).ravel()
    return (
        truth,
        Frames.regular(
            [FRAMES] * clips, FRAME_SECONDS, [round(FRAMES * FRAME_SECONDS * SECOND)] * clips
        ),
        values,
    )


def ours(truth, frames, values):
    """Laying out the truth is timed too, although a trial does it only once."""
    psds = ExactPsds(truth, frames)
    return [psds.roc(values, scenario).overall.area for scenario in SCENARIOS.values()]


def fastest(function, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def their_inputs(truth, frames, values):
    edges = frames.edges_of(0) / SECOND
    by_clip = values.reshape(len(values), -1, FRAMES).astype(float)
    scores = {
        name: pd.DataFrame(
            {"onset": edges[:-1], "offset": edges[1:]}
            | dict(zip(truth.classes, by_clip[:, clip], strict=True))
        )
        for clip, name in enumerate(truth.clips)
    }
    events = {name: [] for name in truth.clips}
    for clip, onset, offset, label in rows_of(truth.events):
        events[str(clip)].append((onset / SECOND, offset / SECOND, truth.classes[label]))
    durations = dict.fromkeys(truth.clips, 10.0)
    return {"scores": scores, "ground_truth": events, "audio_durations": durations}


def time_further_metrics(truth, frames, values):
    """How many times as long sed_scores_eval takes for each of the other metrics."""
    from sed_scores_eval import collar_based, intersection_based, segment_based

    inputs = their_inputs(truth, frames, values)
    scores = FrameScores(frames, values)
    collars = {"onset_collar": 0.5, "offset_collar": 0.5, "offset_collar_rate": 0.2}
    criteria = {"dtc_threshold": 0.5, "gtc_threshold": 0.5, "alpha_st": 1, "max_efpr": 50}
    segments = inputs | {"segment_length": 1.0}
    theirs = {
        "map": lambda: segment_based.average_precision(**segments)[0]["mean"],
        "auc": lambda: segment_based.auroc(**segments)[0]["mean"],
        "mpauc": lambda: segment_based.auroc(**segments, max_fpr=0.1)[0]["mean"],
        "psds(dtc=0.5 gtc=0.5 max_rate=50)": lambda: intersection_based.psds(**inputs, **criteria)[
            0
        ],
        "event_f1(collar=0.5)": lambda: collar_based.fscore(
            inputs["scores"], inputs["ground_truth"], 0.5, **collars
        )[0]["macro_average"],
    }

    def our_value(name):
        output = SystemOutput(truth, scores, scores.detect([0.5] * len(values)))
        return metrics_of(output, 1.0, [name]).metrics[name]

    speedups = {}
    for name, function in theirs.items():
        their_seconds, expected = fastest(function, 1)
        seconds, value = fastest(functools.partial(our_value, name), 3)
        np.testing.assert_allclose(value, expected, atol=1e-6, rtol=0)
        speedups[f"speedup of {name}"] = their_seconds / seconds
    return speedups


def time_theirs(truth, frames, values):
    from sed_scores_eval import intersection_based

    shared = their_inputs(truth, frames, values) | {"alpha_st": 1, "max_efpr": 100}
    return fastest(
        lambda: [
            intersection_based.psds(**shared, dtc_threshold=0.7, gtc_threshold=0.7)[0],
            intersection_based.psds(
                **shared, dtc_threshold=0.1, gtc_threshold=0.1, cttc_threshold=0.3, alpha_ct=0.5
            )[0],
        ],
        repeats=1,
    )


def measure():
    system, tenfold = make_system(CLIPS, CLASSES), make_system(10 * CLIPS, CLASSES)
    ours(*system)
    # Ten small scorings against one large, so that both take about as long and meet the same noise.
    seconds = fastest(lambda: [ours(*system) for _ in range(10)], 5)[0] / 10
    tenfold_seconds = fastest(lambda: ours(*tenfold), 5)[0]
    their_seconds, expected = time_theirs(*system)
    np.testing.assert_allclose(ours(*system), expected, atol=1e-6, rtol=0)
    return {
        "psds1": expected[0],
        "psds2": expected[1],
        "distinct_score_share": len(np.unique(system[2][0])) / system[2].shape[1],
        "seconds": seconds,
        "sed_scores_eval_seconds": their_seconds,
        "speedup": their_seconds / seconds,
        "time_ratio_for_ten_times_the_clips": tenfold_seconds / seconds,
        **time_further_metrics(*system),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--many-classes", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    if arguments.many_classes:
        ours(*make_system(CLIPS, 300))
        sys.exit()
    subprocess.run([sys.executable, __file__, "--many-classes"], check=True)
    result = {
        "peak_gb_for_300_classes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        * 1024
        / 1e9
    } | measure()
    print(
        json.dumps(result)
        if arguments.json
        else "\n".join(f"{name}: {value:.4g}" for name, value in result.items())
    )
