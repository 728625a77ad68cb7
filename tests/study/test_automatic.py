"""From a folder of recordings to a study: `init`, the rules, estimates and time limits."""

import functools
import json

import numpy as np
import pytest
from recordings import HEADER, noise
from studies import Quiet, drive, plan_for, write_space

from sedstudy import api
from sedstudy.config.space_file import load_space_file
from sedstudy.data.loading import load_dataset
from sedstudy.errors import InputError
from sedstudy.execution.resources import Share
from sedstudy.metrics.resampling import Resamples
from sedstudy.search.coordinator import Coordinator
from sedstudy.search.scheduler import Scheduler
from sedstudy.store.ledger import Launch, Ledger
from sedstudy.store.outputs import Epoch
from sedstudy.store.study_folder import StudyFolder
from sedstudy.study.automatic import resolved
from sedstudy.study.rules import choose_for


def calls(folder, rate, hertz, length, gap, clips=12):
    """Each recording has five tones in a row."""
    rows = []
    for clip in range(clips):
        samples = noise(clip, 1 + 5 * (length + gap), rate) / 10
        for onset in 0.5 + np.arange(5) * (length + gap):
            time = np.arange(round(length * rate)) / rate
            tone = 0.3 * np.sin(2 * np.pi * hertz * (1 + clip / 100) * time) * np.hanning(len(time))
            samples[round(onset * rate) :][: len(time)] += tone
            rows.append(f"{clip}.wav\t{onset:.4f}\t{onset + length:.4f}\tcall")
        folder.audio(f"audio/{clip}.wav", samples, rate)
    folder.text("events.tsv", HEADER, *rows)
    return api.init(folder.path / "audio", out=folder.path)


@pytest.mark.parametrize(
    ("sound", "rate", "frame"),
    [
        ((44_100, 1000, 0.5, 0.4), 16_000, 0.064),
        ((44_100, 1000, 0.3, 0.07), 16_000, 0.032),
        ((48_000, 12_000, 0.1, 0.3), 32_000, 0.016),
        ((250_000, 55_000, 0.01, 0.09), 192_000, 0.004),
    ],
)
def test_the_band_and_the_frames_follow_the_labelled_sounds(folder, sound, rate, frame):
    chosen = choose_for(load_dataset(calls(folder, *sound), Quiet())).parameters
    assert chosen["features.sample_rate"] == rate
    assert 2 * chosen["features.hop"] / rate == pytest.approx(frame)
    assert ("features.min_hz" in chosen) == (sound[1] > 10_000)


def test_check_without_a_space_says_what_it_chose_and_what_it_costs(folder, command):
    data = calls(folder, 16_000, 1000, 0.3, 0.07)
    line = ("check", "--data", data, "--set", "train.clip_seconds=2", "--estimate")
    code, out, _ = command(*line, "--json")
    result = json.loads(out)
    assert code == 0 and "frames are 32 ms long" in " ".join(result["notes"])
    assert {"model.time_pools", "model.filters", "input.scaling"} <= result["space"]["axes"].keys()
    assert "at once" not in " ".join(result["notes"]), "the window is the user's, not the rule's"
    assert "crowd.type" in result["space"]["dropped"]
    assert result["ceiling"]["event_f1"] == 1 and result["power"]["recordings"] >= 9
    assert result["estimate"]["runs"] == [24 + 3 + 8, 24 + 27 + 32]
    assert 0 < result["estimate"]["seconds"][0] < result["estimate"]["seconds"][1]

    coarse = api.check("quick.yaml", data, progress=Quiet())["ceiling"]
    assert coarse["event_f1"] < 0.2, "a median of seven frames joins the five calls"


def test_frames_keep_their_length_at_a_sample_rate_of_the_users(folder):
    data = calls(folder, 16_000, 1000, 0.3, 0.07)
    file = load_space_file("auto", ["features.sample_rate=8000"])
    chosen = resolved(file, data, Share(1, 0, 1), Quiet()).spec.parameters
    assert (chosen["features.sample_rate"], 2 * chosen["features.hop"] / 8000) == (8000, 0.032)


def test_init_names_a_linked_folder_by_its_link(folder):
    calls(folder, 16_000, 1000, 0.3, 0.07)
    (folder.path / "link").symlink_to(folder.path / "audio")
    drafted = api.init(folder.path / "link", out=folder.path / "linked.yaml")
    assert 'audio: "link"' in drafted.read_text()


def test_init_finds_annotators_leaves_doubts_open_and_overwrites_nothing(folder, command):
    for clip in range(12):
        folder.audio(f"my audio/{clip}.wav", noise(clip, 1))
    rows = [f"{clip}.wav\t0\t1\towl\t{who}" for clip in range(10) for who in "ab"]
    folder.text("labels.tsv", f"{HEADER}\tannotator", *rows)
    line = ("init", folder.path / "my audio", "--out", folder.path / "dataset.yaml")
    code, out, _ = command(*line)
    assert code == 0 and "crowd:  # 2 annotators" in out and "folds: 4" in out
    assert "heard: all" in folder.check(refused=True)
    assert command(*line)[0] == 2
    path = folder.path / "dataset.yaml"
    path.write_text(path.read_text().replace("# heard: all", "heard: all"))
    assert sum(part["clips"] for part in folder.check()["parts"].values()) == 12

    folder.text("other.tsv", HEADER, "0.wav\t0\t1\tbat")
    with pytest.raises(InputError, match="Several files"):
        api.init(folder.path / "my audio", out=folder.path / "second.yaml")


def test_spaces_are_listed_and_a_printed_one_loads(command, tmp_path):
    assert "balancing_quick.yaml" in command("spaces")[1]
    (tmp_path / "mine.yaml").write_text(command("spaces", "quick")[1])
    assert load_space_file(tmp_path / "mine.yaml").spec == load_space_file("quick").spec


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("10m", 600), ("1h30m", 5400), ("1.5 min", 90)]
)
def test_times_have_units(text, seconds):
    assert load_space_file("quick", [f"budget.within={text}"]).spec.budget.within == seconds
    with pytest.raises(InputError, match="with its unit"):
        load_space_file("quick", ["budget.within=10"])


@pytest.fixture
def timed_study(tmp_path, corpus):
    """A launch within some time, with its ledger and its clock. Runs take 10 s by default."""
    axes = {name: {"min": 0.1, "max": 0.9} for name in ("model.dropout", "loss.weak.weight")}
    keys = {"confirm": {"seeds": "auto"}, "ablate": {}, "sampler": {"type": "random"}}
    space = write_space(tmp_path, axes | {"train.epochs": 1}, **keys)
    folder = StudyFolder(tmp_path / "study")
    folder.path.mkdir()
    ledger = Ledger()
    now = [0.0]

    def run(seconds_of, job):
        seconds = seconds_of(job)
        now[0] += seconds
        score = job.settings["model.dropout"] + job.run.seed % 7 / 1000
        job.writer.save_resamples(Resamples(100, {name: [0.0, 0.0] for name in ("psds1", "psds2")}))
        yield Epoch(1, {}, {"train": seconds}, {"psds1": score, "psds2": score})

    def launch(within, seconds_of=lambda job: 10.0):
        plan = plan_for(space, corpus, {"budget.within": within})
        scheduler = Scheduler(plan.space, plan.spec, "data")
        coordinator = Coordinator(folder, ledger, scheduler, Launch("now"), Quiet(), lambda: now[0])
        if coordinator.next_run():
            drive(coordinator, functools.partial(run, seconds_of), parallel=1)
        return [run.purpose for run in ledger]

    return launch, ledger, now


def test_a_short_time_limit_still_leaves_room_for_the_race(timed_study):
    launch, ledger, _ = timed_study
    assert launch("4m").count("race") == 4 and ledger.is_confirmed


def test_a_quick_baseline_does_not_give_the_confirmations_time_to_the_search(timed_study):
    launch, ledger, _ = timed_study
    purposes = launch("210s", lambda job: 10.0 if job.run.trial else 3.0)
    assert purposes.count("race") == 4 and ledger.is_confirmed


@pytest.mark.parametrize("within", range(240, 400, 20))
def test_a_study_whose_best_trials_are_slow_is_still_confirmed_in_time(timed_study, within):
    launch, ledger, now = timed_study
    launch(
        f"{within}s", lambda job: 10.0 + 50 * job.settings["model.dropout"] * (job.run.trial > 1)
    )
    assert ledger.is_confirmed and now[0] <= within


def test_a_time_limit_is_shared_out_and_more_time_goes_on(timed_study):
    launch, ledger, now = timed_study
    first = launch("10m")
    assert 400 < now[0] <= 600 - 25 and ledger.is_confirmed
    assert first.count("search") == 25 and first.count("ablation") >= 8
    assert launch("10m") == first
    assert launch("30m").count("search") > 25 and now[0] <= 1800 and ledger.is_confirmed
