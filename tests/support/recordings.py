"""Made-up recordings and tables for tests of the data's checks."""

import json

import numpy as np
import soundfile

RATE = 8000
HEADER = "filename\tonset\toffset\tevent_label"


def noise(seed, seconds=4, rate=RATE):
    return np.random.default_rng(seed).normal(0, 0.05, round(seconds * rate))


class Folder:
    """Writes a small corpus, and runs commands on it."""

    def __init__(self, path, command):
        self.path = path
        self.command = command

    def audio(self, name, samples, rate=RATE, *more):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(self.path / name, samples, rate, *more)
        return self.path / name

    def text(self, name, *lines):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text("".join(f"{line}\n" for line in lines))
        return self.path / name

    def listed(self, role, folder=None):
        """Gives every recording in a folder one event, and returns the source."""
        folder = folder or role
        names = sorted(path.name for path in (self.path / folder).iterdir())
        self.text(f"{role}.tsv", HEADER, *(f"{name}\t0.1\t0.4\towl" for name in names))
        return f"{{audio: {folder}, labels: {role}.tsv}}"

    def two_parts(self):
        train, validation = self.listed("train"), self.listed("validation")
        self.text("dataset.yaml", f"train: {{strong: {train}}}", f"validation: {validation}")

    def check(self, *more, refused=False):
        line = ("check", "--space", "quick.yaml", "--data", self.path / "dataset.yaml", "--json")
        code, out, err = self.command(*line, *more)
        assert code == (2 if refused else 0), err
        return err if refused else json.loads(out)["data"]

    def evaluate(self, truth, detections, *more, durations=("a.wav",), refused=False):
        """`detections` is a path, or rows under the usual header."""
        if isinstance(detections, list):
            detections = self.text("found.tsv", HEADER, *detections)
        table = self.text("durations.tsv", "filename\tduration", *(f"{n}\t60" for n in durations))
        line = ("evaluate", "--truth", truth, "--durations", table, "--detections", detections)
        code, out, err = self.command(*line, "--json", *more)
        assert code == (2 if refused else 0), err
        return err if refused else json.loads(out)


def named(data, kind):
    """The names in all findings of one kind."""
    return [name for one in data["findings"] if one["kind"] == kind for name in one["names"]]
