import json
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import soundfile

from sedstudy import api

HEADER = "filename\tonset\toffset\tevent_label\n"


@pytest.fixture
def system(tmp_path):
    (tmp_path / "truth.tsv").write_text(HEADER + "a.b.wav\t1\t2\tdog\nc.wav\t\t\t\n")
    (tmp_path / "durations.tsv").write_text("filename\tduration\na.b.wav\t3\nc.wav\t1\n")
    (tmp_path / "found.tsv").write_text(HEADER + "a.b.wav\t1\t2\tdog\n")
    (tmp_path / "scores").mkdir()
    (tmp_path / "scores/a.b.tsv").write_text(
        "onset\toffset\tdog\n0\t1\t0.1\n1\t2\t0.9\n2\t3\t0.2\n"
    )
    (tmp_path / "scores/c.tsv").write_text("onset\toffset\tdog\n0\t1\t0.3\n")
    return tmp_path


def arguments(folder, kind, name):
    return [
        "evaluate",
        "--truth",
        folder / "truth.tsv",
        "--durations",
        folder / "durations.tsv",
        f"--{kind}",
        folder / name,
    ]


def test_prints_a_table_for_people(command, system):
    code, out, _ = command(*arguments(system, "scores", "scores"))
    assert code == 0
    assert ["psds1", "1.0000"] in [line.split() for line in out.splitlines()]


def test_starts_without_torch_or_ray(system):
    script = (
        "import sys, atexit; atexit.register(lambda: print({'torch', 'ray', "
        "'optuna'} & set(sys.modules))); "
        "import sedstudy.__main__"
    )
    out = subprocess.run(
        [sys.executable, "-c", script, *arguments(system, "scores", "scores")],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert "psds1" in out and out.endswith("set()\n")


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        ("scores/c.tsv", "onset\toffset\tdog\n0\t1\tnan\n", ["c.tsv, line 2", "not a finite"]),
        ("scores/c.tsv", "onset\toffset\tdog\n0\t1\t-inf\n", ["c.tsv, line 2", "not a finite"]),
        (
            "scores/c.tsv",
            "onset\toffset\tdog\n0\t0.6\t0\n0.5\t1\t0\n",
            ["c.tsv, line 3", "overlaps"],
        ),
        ("scores/c.tsv", "onset\toffset\tdog\n1\t0\t0\n", ["c.tsv, line 2", "backwards"]),
        ("scores/c.tsv", "onset\toffset\tdog\n0\t0.2\t0\n0.5\t1\t0\n", ["c.tsv, line 3", "gap"]),
        (
            "scores/c.tsv",
            "onset\toffset\tdug\n0\t1\t0\n",
            ["c.tsv", "no column for the class 'dog'"],
        ),
        ("scores/c.tsv", None, ["no scores", "c.wav"]),
        ("scores/zebra.tsv", "onset\toffset\tdog\n0\t1\t0\n", ["zebra.tsv", "unknown clip"]),
        ("found.tsv", HEADER + "zebra.wav\t1\t2\tdog\n", ["found.tsv, line 2", "zebra.wav"]),
        (
            "found.tsv",
            HEADER + "c.wav\t2\t1\tdog\n",
            ["found.tsv, line 2", "c.wav", "before it starts"],
        ),
        ("truth.tsv", HEADER + "a.b.wav\t1000\t2000\tdog\n", ["truth.tsv, line 2", "milliseconds"]),
        ("truth.tsv", HEADER + "d.wav\t1\t2\tdog\n", ["truth.tsv, line 2", "d.wav", "durations"]),
        ("truth.tsv", HEADER + "c.wav\t\t\t\n", ["truth.tsv", "no events"]),
        (
            "durations.tsv",
            "filename\tduration\na.b.wav\t3\nc.wav\t1\nc.wav\t2\n",
            ["durations.tsv, line 4", "c.wav"],
        ),
    ],
)
def test_bad_input_is_refused_by_file_and_clip(command, system, file, content, named):
    (system / file).write_text(content) if content else (system / file).unlink()
    code, out, err = command(
        *arguments(system, *(("detections", file) if file == "found.tsv" else ("scores", "scores")))
    )
    assert (code, out) == (2, "")
    assert all(part in err for part in named), err


def test_the_2023_baselines_scores(command, shared):
    code, out, _ = command(
        *arguments(shared / "data/dcase2023_scores", "scores", "scores"), "--json"
    )
    assert code == 0
    assert [json.loads(out)[name] for name in ("psds1", "psds2")] == pytest.approx(
        [0.26974328, 0.58105463], abs=1e-6
    )


def test_the_2022_baselines_detections(command, shared, tmp_path):
    with tarfile.open(shared / "data/desed_baseline_detections.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "desed_baseline_detections"

    def evaluate(name, *more):
        return json.loads(
            command(
                "evaluate",
                "--truth",
                folder / "validation.tsv",
                "--durations",
                folder / "validation_durations.tsv",
                "--detections",
                folder / "student" / name,
                "--json",
                *more,
            )[1]
        )

    points, whole, fifths = (
        evaluate("predictions_operating_points"),
        evaluate("predictions0.5.csv"),
        evaluate("predictions0.5.csv", "--segment", 0.2),
    )
    segments = ("segment_f1", "segment_f1_micro", "segment_er", "segment_er_micro")
    assert [points["psds1"], points["psds2"]] == pytest.approx([0.33447, 0.52810], abs=1e-4)
    assert points["counts"]["detections_starting_past_end"] == 27
    assert [whole["event_f1"], whole["event_f1_micro"], whole["intersection_f1"]] == pytest.approx(
        [0.3987, 0.4095, 0.6374], abs=1e-3
    )
    assert [whole[name] for name in segments] == pytest.approx(
        [0.6935, 0.7547, 0.5679, 0.3752], abs=1e-3
    )
    assert [fifths[name] for name in segments] == pytest.approx(
        [0.6673, 0.7361, 0.5974, 0.4081], abs=1e-3
    )


def test_the_shared_scoring_cases(command, shared, tmp_path):
    for number, case in enumerate(json.loads((shared / "cases/scoring.json").read_text())["cases"]):
        folder = tmp_path / str(number)
        (folder / "scores").mkdir(parents=True)
        clips = sorted({row[0] for row in case["truth"]})
        labels = sorted({row[3] for row in case["truth"] + case["output"] if row[1:]})
        for name, rows in (("truth.tsv", case["truth"]), ("detections", case["output"])):
            (folder / name).write_text(
                HEADER + "".join("\t".join(map(str, row)) + "\n" for row in rows)
            )
        (folder / "durations.tsv").write_text(
            "filename\tduration\n" + "".join(f"{clip}\t10\n" for clip in clips)
        )
        for clip in clips:
            active = {
                (frame, label)
                for name, on, off, label in case["output"]
                if name == clip
                for frame in range(round(on * 10), round(off * 10))
            }
            frames = [
                [
                    frame / 10,
                    (frame + 1) / 10,
                    *(case.get("inside", 1) * ((frame, label) in active) for label in labels),
                ]
                for frame in range(100)
            ]
            (folder / "scores" / clip.replace(".wav", ".tsv")).write_text(
                "\n".join(
                    "\t".join(map(str, row)) for row in [["onset", "offset", *labels], *frames]
                )
            )
        code, out, err = command(
            *arguments(folder, case["as"], case["as"]),
            "--segment",
            case.get("segment", 1),
            "--json",
        )
        if "error" in case:
            assert code == 2 and case["error"] in err
        else:
            assert {name: json.loads(out)[name] for name in case["expect"]} == pytest.approx(
                case["expect"], abs=1e-6
            ), case["name"]


def test_the_recordings_serve_as_durations(system):
    (system / "audio").mkdir()
    for name, seconds in {"a.b.wav": 3, "c.flac": 1}.items():
        soundfile.write(system / "audio" / name, np.zeros(seconds * 8000), 8000)
    from_audio, from_table = (
        api.evaluate(system / "truth.tsv", system / name, system / "scores")
        for name in ("audio", "durations.tsv")
    )
    assert from_audio.to_json() == from_table.to_json()
    assert from_audio.counts["hours"] == pytest.approx(4 / 3600)


@pytest.mark.parametrize(
    ("kind", "name", "note"),
    [
        ("scores", "scores", "threshold of 0.5"),
        ("detections", "found.tsv", "1 clip with no row in the detections"),
    ],
)
def test_says_what_it_assumed(command, system, kind, name, note):
    assert note in command(*arguments(system, kind, name))[2]
