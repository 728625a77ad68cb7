"""Recordings that no table names."""

import pytest
from recordings import HEADER, named, noise

ROWS = ["0.wav\t1\t2\towl\tp", "0.wav\t1\t2\towl\tq", "0.wav\t1\t2\towl\tr", "1.wav\t1\t2\towl\tp"]


@pytest.fixture
def crowd(folder):
    for index in range(4):
        folder.audio(f"audio/{index}.wav", noise(index))
    folder.audio("validation/v.wav", noise(9))

    def write(heard="", *more_rows):
        folder.text("crowd.tsv", f"{HEADER}\tannotator", *ROWS, *more_rows)
        train = f"train: {{crowd: {{audio: audio, labels: crowd.tsv, {heard}}}}}"
        folder.text("dataset.yaml", train, f"validation: {folder.listed('validation')}")
        return folder

    return write


def test_a_table_of_events_alone_beside_unnamed_recordings_is_refused_with_both_ways_out(crowd):
    message = crowd().check(refused=True)
    assert "2.wav, 3.wav" in message and "'heard: all'" in message and "'heard: listed'" in message


def test_heard_all_gives_everyone_every_recording(crowd):
    data = crowd("heard: all").check()
    part = data["parts"]["crowd"]
    assert (part["clips"], part["active_share"], data["findings"]) == (4, 4 / (4 * 4 * 3), [])


@pytest.mark.parametrize(("heard", "row"), [("heard: listed", ""), ("", "2.wav\t\t\t\ts")])
def test_otherwise_the_unused_recordings_are_named(crowd, heard, row):
    assert "3.wav" in named(crowd(heard, row).check(), "unlisted")


def test_a_clip_that_far_fewer_heard_is_named(crowd):
    rows = [f"{index}.wav\t\t\t\t{who}" for index in (2, 3) for who in "pqr"]
    assert named(crowd("", *rows).check(), "few_annotators") == ["1.wav (1 of 3)"]


def test_evaluate_asks_who_heard_what(crowd):
    folder = crowd()
    clips = {"durations": [f"{index}.wav" for index in range(4)]}
    truth, found = folder.path / "crowd.tsv", ["0.wav\t1\t2\towl", "2.wav\t1\t2\towl"]
    assert "--heard all" in folder.evaluate(truth, found, **clips, refused=True)
    counts = [
        folder.evaluate(truth, found, "--heard", heard, **clips)["counts"]
        for heard in ("all", "listed")
    ]
    assert [(one["clips"], one["true_events"]) for one in counts] == [(4, 1), (2, 2)]


def test_the_raw_mosquito_table(folder, shared):
    data = shared / "data/mosquito_culex"
    source = f"audio: {data}/audio, labels: {data}/annotators.tsv"
    for heard in ("", ", heard: all"):
        lines = f"train: {{crowd: {{{source}{heard}}}}}", "split: {validation: 0.3}"
        folder.text("dataset.yaml", *lines)
        result = folder.check(refused=not heard)
    assert sum(part["clips"] for part in result["parts"].values()) == 37
