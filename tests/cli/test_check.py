"""The data's defaults, through the command."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import Quiet, write_space

from sedstudy.data import labels, loading, probing
from sedstudy.data.loading import load_dataset
from sedstudy.errors import InputError


@pytest.fixture
def check(command, own_corpus, tmp_path):
    space = write_space(
        tmp_path, {"crowd.type": {"values": ["none", "matrix"]}}, budget={"trials": 5}
    )

    def run(refused=False):
        code, out, err = command("check", "--space", space, "--data", own_corpus, "--json")
        assert code == (2 if refused else 0), err
        return err if refused else json.loads(out)["data"]

    return run


def append(path, *rows):
    path.write_text(path.read_text() + "".join(f"{row}\n" for row in rows))


def finding(data, kind):
    (found,) = (one for one in data["findings"] if one["kind"] == kind)
    return found


def test_a_clean_corpus_is_summarised(command, corpus, tmp_path):
    space = write_space(
        tmp_path, {"crowd.type": {"values": ["none", "matrix"]}}, budget={"trials": 5}
    )
    result = json.loads(command("check", "--space", space, "--data", corpus, "--json")[1])
    rows = [
        line.split("\t")
        for line in (corpus / "strong.tsv").read_text().splitlines()[1:]
        if line.split("\t")[1]
    ]
    strong = result["data"]["parts"]["strong"]
    assert (strong["clips"], strong["hours"], strong["events"]) == (
        8,
        pytest.approx(32 / 3600),
        len(rows),
    )
    assert strong["classes"]["beep"]["active_share"] == pytest.approx(
        sum(float(row[2]) - float(row[1]) for row in rows if row[3] == "beep") / 32
    )
    assert (
        result["data"]["parts"]["crowd"]["annotators"],
        result["data"]["findings"],
        result["space"]["size"],
    ) == (
        3,
        [],
        2,
    )
    assert "No faults were found" in command("check", "--space", space, "--data", corpus)[1]


def test_clips_that_are_missing_or_cannot_be_decoded_are_left_out_and_named(check, own_corpus):
    (own_corpus / "strong/1.wav").unlink()
    (own_corpus / "strong/2.wav").write_text("<html>Video unavailable</html>")
    soundfile.write(own_corpus / "strong/3.wav", np.full(100, np.nan), 8000, "FLOAT")
    soundfile.write(own_corpus / "strong/4.wav", np.zeros(0), 8000)
    data = check()
    assert data["parts"]["strong"]["clips"] == 4
    assert [name.split()[0] for name in finding(data, "unreadable")["names"]] == [
        "1.wav",
        "2.wav",
        "3.wav",
        "4.wav",
    ]


def test_a_source_of_which_more_than_half_is_missing_is_refused(check, own_corpus):
    for index in range(5):
        (own_corpus / f"weak/{index}.wav").unlink()
    assert "weak.tsv: 5 of its 8 clips cannot be read" in check(refused=True)


@pytest.mark.parametrize(
    ("suffix", "rate", "gain"),
    [("wav", 8000, 1), ("flac", 44100, 0.5), ("ogg", 22050, 1), ("mp3", 32000, 1)],
)
@pytest.mark.parametrize("held_out", ["validation", "test"])
def test_held_out_audio_is_removed_from_training_whatever_its_name_or_format(
    check, own_corpus, held_out, suffix, rate, gain
):
    samples = soxr.resample(soundfile.read(own_corpus / held_out / "3.wav")[0], 8000, rate) * gain
    soundfile.write(own_corpus / f"weak/copy.{suffix}", np.stack([samples, samples], 1), rate)
    append(own_corpus / "weak.tsv", f"copy.{suffix}\tbeep")
    data = check()
    assert data["parts"]["weak"]["clips"] == 8
    assert finding(data, "leak")["names"] == [
        f"{own_corpus}/weak/copy.{suffix} = {own_corpus}/{held_out}/3.wav"
    ]


@pytest.mark.parametrize(("before", "after"), [(0, -1400), (-1400, 0), (0, 800), (-500, -500)])
def test_a_copy_that_is_trimmed_or_padded_a_little_is_a_leak(check, own_corpus, before, after):
    for index in range(5):
        samples = np.pad(soundfile.read(own_corpus / f"test/{index}.wav")[0], 2000)
        soundfile.write(
            own_corpus / f"weak/{index}.wav", samples[2000 - before : after - 2000], 8000
        )
    assert len(finding(check(), "leak")["names"]) == 5


def test_another_event_over_the_same_background_is_no_leak(check, own_corpus):
    samples = soundfile.read(own_corpus / "test/3.wav")[0] / 2
    samples[8000:10000] += 2 * samples.std() * np.sin(np.arange(2000) * 2.9)
    soundfile.write(own_corpus / "weak/0.wav", samples, 8000)
    assert check()["findings"] == []


def test_audio_in_both_validation_and_test_leaves_validation_up_to_half(check, own_corpus):
    for index in range(5):
        shutil.copy(own_corpus / f"test/{index}.wav", own_corpus / f"validation/{index}.wav")
    data = check()
    assert (
        data["parts"]["validation"]["clips"],
        data["parts"]["test"]["clips"],
        len(finding(data, "leak")["names"]),
    ) == (5, 10, 5)
    shutil.copy(own_corpus / "test/5.wav", own_corpus / "validation/5.wav")
    assert "validation and test share 6 clips" in check(refused=True)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("0.wav\t2\t1\tbeep", "before it starts"), ("0.wav\t1500\t2500\tbeep", "milliseconds")],
)
def test_an_impossible_event_is_refused_with_its_row(check, own_corpus, row, cause):
    append(own_corpus / "strong.tsv", row)
    message = check(refused=True)
    assert (
        f"strong.tsv, line {len((own_corpus / 'strong.tsv').read_text().splitlines())}:" in message
        and cause in message
    )


def test_late_empty_duplicate_and_overlapping_events(check, own_corpus):
    append(
        own_corpus / "strong.tsv",
        *(f"0.wav\t{times}\towl" for times in ("3\t4.5", "2\t2", "0\t1", "0\t1", "0.5\t1.5")),
    )
    data = check()
    assert [
        len(finding(data, kind)["names"])
        for kind in ("late_end", "no_length", "duplicate", "overlap")
    ] == [
        1,
        1,
        1,
        1,
    ]
    owl = data["parts"]["strong"]["classes"]["owl"]
    assert (owl["events"], owl["hours"]) == (2, pytest.approx(2.5 / 3600))


def test_labels_that_differ_in_case_or_spaces_are_one_class(check, own_corpus):
    append(own_corpus / "weak.tsv", "0.wav\t Beep ", "1.wav\tBEEP")
    data = check()
    assert data["classes"] == ["beep", "chirp", "hiss", "rumble"]
    assert finding(data, "spelling")["names"] == ["beep = BEEP = Beep"]


@pytest.mark.parametrize(
    ("table", "lacking"), [("strong", "validation"), ("validation", "training")]
)
def test_a_class_without_examples_is_named_with_the_nearest_label(
    check, own_corpus, table, lacking
):
    append(own_corpus / f"{table}.tsv", "0.wav\t1\t2\tchrip")
    assert [one["message"] for one in check()["findings"] if one["kind"] == "empty_class"] == [
        f"the class 'chrip' has no {side} example (the nearest label is 'chirp')"
        for side in (lacking, "test")
    ]


def test_classes_select_and_rename(check, own_corpus):
    append(own_corpus / "dataset.yaml", "classes: [hiss, {007: [beep, Chirp]}]")
    data = check()
    assert (data["classes"], finding(data, "unselected")["names"]) == (["hiss", "007"], ["rumble"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  weak:", "  week:", "line 4: unknown key 'train.week'. Did you mean 'weak'?"),
        ("audio: weak", "audio: nowhere", "line 4:"),
        ("audio: weak, labels: weak.tsv", "audio: weak", "line 4: the weak source needs 'labels'"),
        ("audio: weak", 'audio: "data\\weak"', "line 4: not valid YAML"),
        ("labels: crowd.tsv", "labels: strong.tsv", "has no annotator"),
        (
            "audio: strong, labels: strong.tsv",
            "audio: crowd, labels: crowd.tsv",
            "List this source under 'crowd'",
        ),
        ("validation: {audio: validation, labels: validation.tsv}", "", "'validation' is missing"),
        ("test:", "split: {validation: 0.2}\ntest:", "both a source and a split"),
    ],
)
def test_a_mistake_in_the_dataset_file(check, own_corpus, old, new, message):
    path = own_corpus / "dataset.yaml"
    path.write_text(path.read_text().replace(old, new))
    assert message in check(refused=True)


def test_a_dataset_file_saved_on_windows(check, own_corpus):
    clean, path = check(), own_corpus / "dataset.yaml"
    path.write_bytes(
        path.read_text().replace("audio: ", "audio: .\\").replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert check() == clean


@settings(max_examples=150)
@given(
    st.integers(0, 300),
    st.integers(0, 15),
    st.sampled_from(
        [
            *"{}[]:,&*\t\n\0~",
            "null",
            "x" * 300,
            "\nclasses: [[a]]\n",
            "\nclasses: {~: a}\n",
            "\nsplit: 3\n",
        ]
    ),
)
def test_a_damaged_dataset_file_never_ends_in_a_traceback(own_corpus, start, length, piece):
    text = (own_corpus / "dataset.yaml").read_text()
    (own_corpus / "damaged.yaml").write_text(text[:start] + piece + text[start + length :])
    try:
        assert load_dataset(own_corpus / "damaged.yaml", Quiet()).parts["validation"]
    except InputError as refusal:
        assert str(own_corpus.parent) in str(refusal)


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (labels, "MAX_CLASSES", 3),
        (loading, "MAX_ANNOTATORS", 2),
        (probing, "MAX_RECORDING_HOURS", 0.001),
    ],
)
def test_data_past_a_limit_is_refused(check, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    assert f"the limit of {value}" in check(refused=True)


@pytest.mark.parametrize("synthetic", ["", "dcase_synth/"])
def test_a_desed_root_in_both_layouts(corpus, tmp_path, synthetic):
    layout = {
        "strong": (synthetic, "train/synthetic21_train/soundscapes", ""),
        "validation": (synthetic, "validation/synthetic21_validation/soundscapes", ""),
        "weak": ("", "train/weak", "_16k"),
        "unlabeled": ("", "train/unlabel_in_domain", ""),
        "test": ("", "validation/validation", ""),
    }
    for role, (base, name, twin) in layout.items():
        shutil.copytree(corpus / role, tmp_path / f"{base}audio/{name}{twin}")
        (tmp_path / f"{base}metadata/{name}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(corpus / f"{role}.tsv", tmp_path / f"{base}metadata/{name}.tsv")
    shutil.copytree(corpus / "crowd", tmp_path / "audio/validation/validation_16k")
    desed, listed = load_dataset(tmp_path, Quiet()), load_dataset(corpus, Quiet())
    for role in layout:
        assert [clip.fingerprint for clip in desed.parts[role]] == [
            clip.fingerprint for clip in listed.parts[role]
        ]


@pytest.mark.parametrize("resources", ["{cpus: 4096}", "{gpus: 2}", "{parallel: 0}"])
def test_a_wrong_resource_request_is_refused_before_anything_is_written(
    command, corpus, tmp_path, resources
):
    code, _, err = command(
        "launch",
        "--space",
        write_space(tmp_path),
        "--data",
        corpus,
        "--out",
        tmp_path / "out",
        "--set",
        f"resources={resources}",
    )
    assert (code, "resources." in err, (tmp_path / "out").exists()) == (2, True, False)


def test_a_missing_clip_does_not_take_a_namesake_from_another_folder(check, own_corpus):
    append(own_corpus / "strong.tsv", "1.wav\t\t\t")
    (own_corpus / "strong/old").mkdir()
    (own_corpus / "strong/0.wav").rename(own_corpus / "strong/old/0.wav")
    assert finding(check(), "unreadable")["names"] == ["0.wav (missing)"]


def test_a_table_can_name_its_label_column(check, own_corpus):
    clean = check()
    for name, old, new in (
        ("strong.tsv", "event_label", "species"),
        ("dataset.yaml", "strong.tsv", "strong.tsv, label_column: species"),
    ):
        (own_corpus / name).write_text((own_corpus / name).read_text().replace(old, new))
    assert check() == clean


def test_sources_that_share_a_folder_are_decoded_once(own_corpus):
    for role in ("strong", "validation"):
        rows = (own_corpus / f"{role}.tsv").read_text().splitlines()
        (own_corpus / f"{role}.tsv").write_text(f"\n{role}/".join(rows))
    (own_corpus / "dataset.yaml").write_text(
        "train: {strong: {audio: ., labels: strong.tsv, heard: listed}}\n"
        "validation: {audio: ., labels: validation.tsv, heard: listed}"
    )
    first, second = Quiet(), Quiet()
    assert load_dataset(own_corpus, first) == load_dataset(own_corpus, second)
    assert (len(first.notes), second.notes) == (2, [])


def test_a_repeated_check_sees_every_change(check, own_corpus):
    first = check()
    assert check() == first
    append(own_corpus / "weak.tsv", "0.wav\towl")
    assert "owl" in check()["classes"]
    (own_corpus / "weak/1.wav").write_text("overwritten")
    assert check()["parts"]["weak"]["clips"] == 7


def test_a_cell_in_which_no_loss_has_weight_is_refused(command, corpus, tmp_path):
    weights = {"loss.strong.weight": {"values": [0, 1]}, "loss.weak.weight": {"values": [0, 1]}}

    def check_grid():
        space = write_space(tmp_path, weights, sampler={"type": "grid"})
        return command("check", "--space", space, "--data", corpus)

    code, _, err = check_grid()
    assert code == 2 and "loss.strong.weight 0.0 and loss.weak.weight 0.0" in err
    weights["loss.weak.weight"]["when"] = {"loss.strong.weight": 1}
    assert check_grid()[0] == 0


def test_tuned_post_processing_in_the_baseline_alone_tunes_the_thresholds(
    command, corpus, tmp_path
):
    space = write_space(tmp_path, baseline={"post.type": "tuned"})
    line = ("train", "--space", space, "--data", corpus, "--out", tmp_path / "run", "--json")
    assert command(*line)[0] == 0
    assert json.loads((tmp_path / "run/settings.json").read_text())["eval.thresholds"] == "tuned"
