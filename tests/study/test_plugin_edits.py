"""Runs from before and after an edit of a plug-in are never pooled unasked."""

import importlib
import sys

import pytest
from studies import contents, launch_here, write_space

from sedstudy import api
from sedstudy.errors import Unfinished

PLUGIN = """
from edited_helper import factor
from sedstudy.models.pooling import Mean

class Scaled(Mean):
    def forward(self, probabilities, weights):
        in_a_real_batch = len(probabilities) > 3
        return super().forward(probabilities, weights) * (factor() if in_a_real_batch else 1)
"""


@pytest.fixture
def lab(tmp_path, corpus, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    axes = {"pooling.type": "edited_lab:Scaled", "optimizer.lr": {"min": 0.01, "max": 0.1}}
    space = write_space(tmp_path, axes, budget={"trials": 2})

    class Lab:
        study = tmp_path / "study"

        def write(self, plugin=PLUGIN, factor="1"):
            (tmp_path / "edited_lab.py").write_text(plugin)
            (tmp_path / "edited_helper.py").write_text(f"def factor():\n    return {factor}\n")
            for module in ("edited_lab", "edited_helper"):
                sys.modules.pop(module, None)
            importlib.invalidate_caches()

        def launch(self, *overrides, **more):
            return launch_here(space, corpus, self.study, overrides, report=False, **more)

        def line(self, verb, out):
            return verb, "--space", space, "--data", corpus, "--out", out

    Lab().write()
    return Lab()


@pytest.mark.parametrize(
    ("edit", "module"),
    [({"plugin": PLUGIN + "# More.\n"}, "edited_lab"), ({"factor": "0.5"}, "edited_helper")],
)
def test_an_edit_after_finished_runs_is_refused(lab, command, edit, module):
    lab.launch()
    before = contents(lab.study)
    lab.write(**edit)
    for line in (lab.line("launch", lab.study), ("test", lab.study)):
        code, _, err = command(*line)
        assert code == 2 and f"{module} has been edited since" in err and "--harmless-edit" in err
    assert contents(lab.study) == before


def test_an_edit_that_is_stated_to_be_harmless_is_accepted_from_then_on(lab, command):
    first = lab.launch().trials
    lab.write(PLUGIN + "# More.\n")
    assert command(*lab.line("launch", lab.study), "--harmless-edit")[0] == 0
    assert lab.launch("budget.trials=3").trials.psds2[:2].equals(first.psds2)
    assert api.test(lab.study)["runs"]


def test_an_edit_that_mends_a_plug_in_with_no_finished_run_starts_its_runs_again(lab):
    lab.write(factor="1 / 0")
    with pytest.raises(Unfinished, match="division by zero"):
        lab.launch()
    lab.write()
    assert lab.launch().trials.state.tolist() == ["complete", "complete"]


def test_train_does_not_go_on_after_an_edit(lab, command, tmp_path):
    line = (*lab.line("train", tmp_path / "run"), "--set", "optimizer.lr=0.01")
    assert command(*line)[0] == 0
    lab.write(factor="0.5")
    assert "differs in the code of edited_helper" in command(*line)[2]


def test_an_onnx_export_finds_the_plug_ins_where_they_lay(lab, command, tmp_path):
    lab.write("from sedstudy.models.pooling import Mean\n\nclass Scaled(Mean): ...\n")
    lab.launch()
    assert command(*lab.line("train", tmp_path / "run"))[0] == 0
    for folder, trial in ((lab.study, 0), (tmp_path / "run", None)):
        sys.path.remove(str(tmp_path))
        del sys.modules["edited_lab"]
        assert api.export(folder, trial, tmp_path / f"{folder.name}.onnx").stat().st_size
