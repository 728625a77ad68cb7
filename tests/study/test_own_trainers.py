"""A user's class or script in place of the built-in trainer. Ray's part is in `test_ray.py`."""

import json
import sys
import time

import psutil
import pytest
from examples import save_examples
from studies import Quiet, launch_here

from sedstudy import api
from sedstudy.errors import InputError


@pytest.fixture
def lab(tmp_path, monkeypatch):
    save_examples("own-trainer.md", tmp_path)
    monkeypatch.delitem(sys.modules, "lab", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_a_class_is_exported_and_predicts_as_it_was_scored(lab, corpus):
    assert len((lab / "lab.py").read_text().splitlines()) < 60
    run = api.train(lab / "lab.yaml", corpus, lab / "run", {"train.epochs": 2}, Quiet())
    model = api.export(run["folder"], None, lab / "lab.safetensors")
    with pytest.raises(InputError, match="--allow-plugins"):
        api.load_model(model)
    api.predict(model, corpus / "validation", scores=lab / "scores", allow_plugins=True)
    again = api.evaluate(corpus / "validation.tsv", corpus / "validation", lab / "scores")
    assert again.metrics == pytest.approx(run["metrics"])


def test_the_built_in_options_are_refused(lab, corpus):
    with pytest.raises(InputError, match="rnn_size is no option of your own trainer"):
        api.check(lab / "lab.yaml", corpus, {"model.rnn_size": 8})


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('("net", "sgd", "schedule")', '("sgd",)', "all that predict needs"),
        ('("net", "sgd", "schedule")', '("net",)', "all that training goes on from"),
        ("self.logits(clip).sigmoid()", "self.logits(clip)", "outside 0 to 1"),
        ("self.logits(clip).sigmoid()", "self.logits(clip).sigmoid().T", "gave the shape"),
        ('clips("strong")', 'clips("validation")', "given only these clips"),
    ],
)
def test_a_class_that_breaks_its_contract_is_refused(lab, old, new, cause):
    (lab / "lab.py").write_text((lab / "lab.py").read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        api.check_plugin("trainer.type", "lab:Lab", {"trainer.lr": 0.1})


def test_a_clip_to_predict_has_no_labels(lab, corpus):
    guard = "assert not (clip.events or clip.tags or clip.annotations)\n        return self.logits"
    text = (lab / "lab.py").read_text().replace("return self.logits(clip).s", f"{guard}(clip).s")
    (lab / "lab.py").write_text(text)
    assert api.train(lab / "lab.yaml", corpus, lab / "run", {"train.epochs": 1}, Quiet())["metrics"]


NUMBERS = """
import json, os, subprocess, sys, time
folder, way, seed, word = sys.argv[1:]
print("given", word, flush=True)
if way == "crash":
    sys.exit("No such layer.")
if way == "hang":
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    open(f"{folder}/child", "w").write(str(child.pid))
    time.sleep(600)
if way == "malformed":
    os.mkdir(f"{folder}/epoch-1")
    for clip in json.load(open(f"{folder}/job.json"))["score"]:
        open(f"{folder}/epoch-1/{clip['scores']}", "w").write("onset,offset,beep\\n0,1,high\\n")
value = {"poor": 0.2, "good": 0.6}.get(way, 0) + int(seed) * (way == "good") / 100
json.dump({"psds1": value, "loss": 0.5}, open(f"{folder}/epoch-1.json", "w"))
"""


def test_a_script_with_only_numbers_and_each_way_of_failing(tmp_path, corpus):
    (tmp_path / "numbers_only.py").write_text(NUMBERS)
    parameters = {
        "trainer.type": "command",
        "trainer.command": [
            sys.executable,
            "numbers_only.py",
            "{folder}",
            "{way}",
            "{seed}",
            "{word}",
        ],
        "trainer.timeout": 3,
        "trainer.word": "$(touch pwned); {seed}",
        "trainer.way": {"values": ["poor", "good", "crash", "hang", "malformed"]},
        "train.epochs": 1,
    }
    keys = {"sampler": {"type": "grid"}, "confirm": {"top": 1, "seeds": 3}}
    space = tmp_path / "space.yaml"
    space.write_text(
        json.dumps({"parameters": parameters, "objectives": {"psds1": "maximize"}} | keys)
    )
    study = launch_here(space, corpus, tmp_path / "study", parallel=1)

    trials = {trial.settings["trainer.way"]: trial for trial in study.records}
    assert study.recommended == trials["good"].trial
    assert study.comparisons.recordings.isna().all()
    assert "exit code 1" in trials["crash"].failure.text
    assert "No such layer." in trials["crash"].failure.text
    assert "trainer.timeout" in trials["hang"].failure.text
    assert "line 2: beep is 'high'" in trials["malformed"].failure.text
    hung = study.folder.run(trials["hang"].name).script_folder
    assert (hung / "output.log").read_text() == "given $(touch pwned); {seed}\n"
    time.sleep(0.2)
    child = int((hung / "child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie"
    job = json.loads((hung / "job.json").read_text())
    assert all(set(clip) == {"name", "path", "duration", "scores"} for clip in job["score"])
    with pytest.raises(InputError, match="only numbers"):
        api.test(study.folder.path)


def test_a_placeholder_that_nothing_fills_is_refused(lab, corpus):
    with pytest.raises(InputError, match=r"nothing fills in \{depth\}"):
        api.check(lab / "script.yaml", corpus, {"trainer.command": ["python", "{depth}"]})
    with pytest.raises(InputError, match=r"fills in \{seed\} itself"):
        api.check(lab / "script.yaml", corpus, {"trainer.seed": 7})
