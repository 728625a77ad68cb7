"""`compare` on anyone's systems."""

import json

import numpy as np
import pandas as pd
import pytest

from sedstudy import api

CLIPS = [f"rec{clip // 4}_{clip}.wav" for clip in range(40)]
TRUTH = pd.DataFrame({"filename": CLIPS, "onset": 2.0, "offset": 5.0, "event_label": "owl"})
DURATIONS = pd.DataFrame({"filename": CLIPS, "duration": 10.0})


def detections(seed, share):
    found = np.random.default_rng(seed).random(len(CLIPS)) < share
    return TRUTH.assign(onset=np.where(found, 2.0, 7.0), offset=np.where(found, 5.0, 8.0))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("systems")
    TRUTH.to_csv(folder / "truth.tsv", sep="\t", index=False)
    DURATIONS.to_csv(folder / "durations.tsv", sep="\t", index=False)
    times = np.arange(11.0)
    for system, share in (("old", 0.3), ("new", 0.9)):
        for seed in range(3):
            run = folder / system / f"seed{seed}"
            run.mkdir(parents=True)
            events = detections([len(system), seed], share)
            events.to_csv(folder / f"{system}{seed}.tsv", sep="\t", index=False)
            for name, onset, offset, _ in events.itertuples(index=False):
                owl = 0.1 + 0.8 * ((times[:-1] >= onset) & (times[1:] <= offset))
                scores = pd.DataFrame({"onset": times[:-1], "offset": times[1:], "owl": owl})
                scores.to_csv(run / name.replace(".wav", ".tsv"), sep="\t", index=False)
    return folder


def compare(command, files, *more):
    tables = ("--truth", files / "truth.tsv", "--durations", files / "durations.tsv")
    return command("compare", *tables, *more)


def test_score_folders_by_wildcard_give_both_psds_values(command, files):
    code, out, _ = compare(
        command, files, f"old={files}/old/seed*", f"new={files}/new/seed*", "--json"
    )
    rows = json.loads(out)["comparisons"]
    assert code == 0
    assert [(row["system"], row["against"], row["metric"], row["seeds"]) for row in rows] == [
        ("new", "old", "psds1", 3),
        ("new", "old", "psds2", 3),
    ]
    each = [api.evaluate(TRUTH, DURATIONS, run).metrics["psds1"] for run in files.glob("new/*")]
    assert rows[0]["mean"] == pytest.approx(np.mean(each))
    assert rows[0]["low"] <= rows[0]["seeds_low"] < rows[0]["seeds_high"] <= rows[0]["high"]


def test_data_frames_and_tables_agree(files):
    frames = {
        "old": [detections([3, seed], 0.3) for seed in range(3)],
        "new": str(files / "new?.tsv"),
    }
    paths = {"old": sorted(files.glob("old?.tsv")), "new": sorted(files.glob("new?.tsv"))}
    first, second = (api.compare(TRUTH, DURATIONS, own, ["event_f1"]) for own in (frames, paths))
    assert first.comparisons.equals(second.comparisons)
    assert first.comparisons.verdict.tolist() == ["better"]


def test_one_run_each_does_not_cover_seeds(command, files):
    code, out, _ = compare(command, files, f"old={files}/old0.tsv", f"new={files}/new/seed0")
    assert code == 0 and "Seeds are not covered" in out and "event_f1" in out


def test_groups_are_resampled_whole(files):
    systems = {name: files / f"{name}0.tsv" for name in ("old", "new")}
    compared = api.compare(TRUTH, DURATIONS, systems, ["event_f1(collar=0.5)"], group=r"rec\d+")
    assert compared.comparisons.recordings.tolist() == [10]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["old={}/old0.tsv"], "two systems"),
        (["old={}/old0.tsv", "new={}/nothing*"], "nothing is at"),
        (["old={}/old0.tsv", "{}/new0.tsv"], "a name, then '='"),
        (["old={}/old0.tsv", "new={}/new0.tsv", "--metric", "psds1"], "needs frame scores"),
        (["old={}/old0.tsv", "new={}/new0.tsv", "--metric", "psds3"], "unknown metric"),
        (["old={}/old0.tsv", "new={}/new0.tsv", "--group", "site"], "finds nothing"),
    ],
)
def test_bad_input_is_named(command, files, words, cause):
    code, _, err = compare(command, files, *(word.format(files) for word in words))
    assert code == 2 and cause in err
