"""A page of its own on which to hear the recommended trial's mistakes. It holds audio."""

import base64
import io
import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sedstudy.analysis.mistakes import featured_run, mistakes_of, worst_classes, worst_of_each_kind
from sedstudy.analysis.study import Study
from sedstudy.data.audio import Samples, read_stretch
from sedstudy.data.dataset import Dataset
from sedstudy.errors import InputError
from sedstudy.files import write_atomically
from sedstudy.report.chart import Chart
from sedstudy.report.pages import render
from sedstudy.report.trial_charts import mistake_chart

CLASSES_SHOWN = 3
OF_EACH_KIND = 3
HIGHEST_PLAYED_RATE = 48_000
SLOWED_RATE = 22_050
"""Audio above what browsers and ears take is played at this rate, and so slower and lower."""


@dataclass(frozen=True)
class Excerpt:
    """One mistake to look at and listen to."""

    title: str
    picture: str
    audio: str
    """Both are files in Base64."""


def write_listening_page(study: Study, dataset: Dataset) -> Path:
    """Writes `listen.html` beside the report, and returns its path.

    Raises:
        InputError: If no trial is complete.
    """
    run = featured_run(study)
    if run is None:
        raise InputError(f"{study.folder.path} has no complete trial to listen to.")
    truth = study.truth
    output = study.folder.run(run.name).validation_output()
    _, recordings = dataset.truth("validation", run.settings["eval.annotators"])
    rate = run.settings.get("features.sample_rate", SLOWED_RATE)
    excerpts: dict[str, list[Excerpt]] = {}
    for label in worst_classes(study, run)[:CLASSES_SHOWN]:
        own = excerpts.setdefault(truth.classes[label], [])
        for mistake in worst_of_each_kind(mistakes_of(truth, output, label), OF_EACH_KIND):
            path = dataset.parts["validation"][recordings[mistake.clip]].path
            start, end = mistake.excerpt(truth)
            samples = read_stretch(path, rate, round(start * rate), round(end * rate))
            chart = mistake_chart(truth, output, mistake)
            title = f"{chart.title}: {Path(*path.parts[-3:])}"
            own.append(Excerpt(title, _picture(chart, samples, rate), _wav(samples, rate)))
    page = study.folder.report / "listen.html"
    name = f"{study.manifest.name}, {run.name}"
    write_atomically(page, render("listen.html.jinja", name=name, excerpts=excerpts))
    return page


def _picture(chart: Chart, samples: Samples, rate: int) -> str:
    figure = Figure(figsize=(7, 3), dpi=90, layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    # The faint noise keeps digital silence from having no level.
    noise = np.random.default_rng(0).normal(0, 1e-6, len(samples) + 512)
    padded = np.pad(samples, (0, 512)) + noise
    above.specgram(padded, NFFT=512, Fs=rate, noverlap=384, xextent=chart.x_range, cmap="magma")
    above.set_ylabel("Hz")
    for series in chart.drawn:
        x, y = (np.array(values, dtype=float) for values in (series.x, series.y))
        style = {"color": series.colour, "linewidth": series.width * 0.7, "label": series.name}
        below.plot(x, y, drawstyle="steps-post", solid_capstyle="butt", **style)
    below.set(xlabel="seconds", xlim=chart.x_range, ylim=(-0.05, 1.3), yticks=[0, 1])
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    content = io.BytesIO()
    figure.savefig(content, format="jpeg")
    return base64.b64encode(content.getvalue()).decode()


def _wav(samples: Samples, rate: int) -> str:
    loudest = max(float(np.abs(samples).max(initial=0)), 1e-4)
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(rate if rate <= HIGHEST_PLAYED_RATE else SLOWED_RATE)
        file.writeframes((samples / loudest * 0.7 * 2**15).astype("<i2").tobytes())
    return base64.b64encode(content.getvalue()).decode()
