import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import plan_for, read_study, write_space

from sedstudy.config.document import parse_document
from sedstudy.errors import InputError
from sedstudy.training.catalogue import find_idle

CLEAN = """\
parameters:
  train.epochs: 20
  pooling.type: {values: [mean, max]}
  loss.weak.type: {values: [bce, focal]}
  loss.weak.gamma: {min: 1, max: 3}
  model.rnn_size: {min: 8, max: 64, when: {pooling.type: max}}
  optimizer.lr: {min: 1e-4, max: 3e-3, log: true}
baseline: {pooling.type: max, train.epochs: 30}
budget: {trials: 4}
"""


def read(tmp_path, text=CLEAN, *overrides):
    (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_study(tmp_path / "s.yaml", overrides)


def test_the_declared_type_decides_between_int_and_float(tmp_path):
    axes = {axis.name: axis for axis in read(tmp_path)[1].axes}
    assert [axes[name].is_integer for name in ("model.rnn_size", "loss.weak.gamma")] == [
        True,
        False,
    ]
    assert axes["optimizer.lr"].low == 1e-4


def test_an_axis_applies_only_under_its_condition_and_its_type(tmp_path):
    space = read(tmp_path)[1]
    drawn = [space.draw(random.Random(seed)) for seed in range(30)]
    assert {(point["pooling.type"], "model.rnn_size" in point) for point in drawn} == {
        ("mean", False),
        ("max", True),
    }
    assert {(point["loss.weak.type"], "loss.weak.gamma" in point) for point in drawn} == {
        ("bce", False),
        ("focal", True),
    }


def test_set_fixes_an_option_for_the_baseline_too(tmp_path):
    file, space = read(
        tmp_path,
        CLEAN,
        "train.epochs=2",
        "pooling.type=auto",
        "budget.trials=8",
        "pruning=null",
        "confirm.seeds=3",
    )
    assert (space.baseline.settings["train.epochs"], space.baseline.settings["pooling.type"]) == (
        2,
        "auto",
    )
    assert (file.spec.budget.trials, file.spec.pruning, file.spec.confirm.seeds) == (8, None, 3)


def test_thresholds_are_tuned_by_default_where_an_f1_is_an_objective(tmp_path):
    assert read(tmp_path)[1].baseline.settings["eval.thresholds"] == 0.5
    assert (
        read(tmp_path, CLEAN, "objectives={event_f1: maximize}")[1].baseline.settings[
            "eval.thresholds"
        ]
        == "tuned"
    )


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "---\n" + CLEAN.replace("\n", "  # a comment\n\n"),
        CLEAN.replace("  train.epochs: 20", "  train:\n    epochs: '20'")
        .replace("1e-4", "0.0001")
        .replace("true", "yes"),
    ],
    ids=["windows", "comments", "by hand"],
)
def test_a_file_as_people_save_it_gives_the_clean_files_space(tmp_path, saved):
    clean, other = read(tmp_path)[1], read(tmp_path, saved)[1]
    assert (other.fixed, other.axes, other.baseline_choices) == (
        clean.fixed,
        clean.axes,
        clean.baseline_choices,
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "train.epochs: 20",
            "train.epoch: 20",
            "line 2: unknown option 'train.epoch'. Did you mean 'train.epochs'?",
        ),
        (
            "train.epochs: 20",
            "train.epochs: 0",
            "line 2: train.epochs is 0. It should be greater than or equal to 1",
        ),
        ("train.epochs: 20", "train.epochs: true", "line 2: train.epochs is true"),
        (
            "train.epochs: 20",
            "train.seed: {values: [1, 2]}",
            "line 2: train.seed cannot be searched",
        ),
        (
            "train.epochs: 20",
            "crowd.centre: false",
            "line 2: crowd.centre is an option of 'crowd.type:",
        ),
        (
            "train.epochs: 20",
            "optimizer.lr: 1",
            'line 7: not valid YAML (found duplicate key "optimizer.lr")',
        ),
        (
            "train.epochs: 20",
            "features.hop: 4096",
            "features.hop (4096) is longer than features.window",
        ),
        ("  train.epochs", "\ttrain.epochs", "line 2: not valid YAML"),
        (
            "[mean, max]",
            "[mean, mxa]",
            "line 3: pooling.type has no type 'mxa'. Did you mean 'max'?",
        ),
        ("[mean, max]", "[max, max]", "line 3: pooling.type lists 'max' twice"),
        (
            "[mean, max]",
            "[max, no_such_module:Pool]",
            "line 3: pooling.type: cannot import 'no_such_module:Pool'",
        ),
        (
            "[mean, max]",
            "[max, json:JSONDecoder]",
            "must be a subclass of sedstudy.models.pooling.Pooling",
        ),
        ("{values: [mean, max]}", "[mean, max]", "write {values: [...]}"),
        (
            "{values: [mean, max]}",
            "{value: [mean, max]}",
            "line 3: unknown key 'value' in pooling.type. Did you mean 'values'?",
        ),
        (
            "min: 1, max: 3",
            "min: 3, max: 1",
            "line 5: loss.weak.gamma: 'min' (3.0) must be a number below",
        ),
        (
            "min: 1, max: 3",
            "min: 0, max: 1, log: true",
            "line 5: loss.weak.gamma: a 'log' range must start above 0",
        ),
        ("min: 1, max: 3", "min: 1, max: .inf", "line 5: loss.weak.gamma is inf"),
        (
            "when: {pooling.type: max}",
            "when: {pooling.type: auto}",
            "line 6: 'when' can never hold",
        ),
        (
            "when: {pooling.type: max}",
            "when: {optimizer.lr: 0.001}",
            "line 6: 'when' must name an earlier choice",
        ),
        (
            "budget: {trials: 4}",
            "budgte: {trials: 4}",
            "line 9: unknown key 'budgte'. Did you mean 'budget'?",
        ),
        (
            "budget: {trials: 4}",
            "confirm: {top: 2, seed: 4}",
            "line 9: unknown key 'confirm.seed'. Did you mean 'seeds'?",
        ),
        (
            "budget: {trials: 4}",
            "sampler: {type: grid}",
            "line 5: loss.weak.gamma: a grid cannot cover a continuous range",
        ),
        ("budget: {trials: 4}", "budget: {trials:4}", "Put a space after the colon"),
        ("min: 1, max: 3", "min:1, max:3", "Put a space after the colon"),
        ("budget: {trials: 4}", "objectives: {psds: maximize}", "line 9: unknown metric 'psds'"),
        ("budget: {trials: 4}", "objectives: {segment_er: maximize}", "Write minimize"),
        (
            "budget: {trials: 4}",
            "pruning: {rungs: [0.5, 0.2]}",
            "line 9: pruning.rungs is [0.5, 0.2]",
        ),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_the_way_out(tmp_path, old, new, message):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, CLEAN.replace(old, new, 1))
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "override",
    [
        "train.epochs",
        "train.epochs=x",
        "budget.trails=3",
        "nonsense=1",
        "pooling.type={values: [",
        "train.epochs=",
    ],
)
def test_a_bad_override_is_named(tmp_path, override):
    with pytest.raises(InputError, match=f"^--set {override.partition('=')[0]}"):
        read(tmp_path, CLEAN, override)


def test_text_that_is_not_utf8_is_refused_by_cause(tmp_path):
    with pytest.raises(InputError, match="Save the file as UTF-8"):
        read(tmp_path, CLEAN.encode("utf-16"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a0: &a0 [1, 1]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)),
            "counting what aliases repeat",
        ),
        ("a: " + "[" * 5000, "nested deeper"),
        (
            "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)),
            "nested deeper",
        ),
        ("a: &a [*a]", "no finished anchor"),
        ("#" * 2_000_000, "limit of 1 MB"),
    ],
    ids=["aliases", "nesting", "nesting by alias", "cycle", "size"],
)
def test_yaml_past_a_limit_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("within", "past", "message"),
    [
        ("a:\n  " + "[" * 19 + "]" * 19, "a:\n  " + "[" * 20 + "]" * 20, "line 2: nested deeper"),
        (
            "- &a [" + "1, " * 9998 + "]\n- *a\n- 1",
            "- &a [" + "1, " * 9999 + "]\n- *a",
            "line 2: more than the limit",
        ),
        ("a: &a 1\nb: *a", "a: &a 1\nb: *b", r"line 2: the alias \*b"),
    ],
    ids=["levels", "values", "anchor"],
)
def test_a_limit_is_exact_and_its_refusal_names_the_line(within, past, message):
    parse_document(within, "f")
    with pytest.raises(InputError, match=message):
        parse_document(past, "f")


def test_a_label_stays_as_it_was_typed():
    assert parse_document("[007, true, 1.10, NA, 2020-01-01]", "f", scalars_as_text=True).value == [
        "007",
        "true",
        "1.10",
        "NA",
        "2020-01-01",
    ]


PIECES = st.sampled_from(
    [
        *"{}[]:,&*!|>?-'\"#\t\n \0%",
        "null",
        "true",
        "1e999",
        "!!set ",
        "!!int ",
        "<<: ",
        "2020-13-45",
        "[[1]]",
        "{a: 1}",
        "values",
        "when",
    ]
)


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 12), PIECES), min_size=1, max_size=3
    )
)
def test_a_damaged_space_file_never_ends_in_a_traceback(tmp_path, edits):
    text = CLEAN
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    try:
        assert read(tmp_path, text)[1].baseline.settings
    except InputError as refusal:
        assert "s.yaml" in str(refusal)


def test_axes_that_cannot_act_on_the_data_are_dropped_with_a_reason(tmp_path, own_corpus):
    (own_corpus / "dataset.yaml").write_text(
        "train: {strong: {audio: strong, labels: strong.tsv}}\n"
        "validation: {audio: validation, labels: validation.tsv}"
    )
    axes = {
        "crowd.type": {"values": ["none", "matrix"]},
        "crowd.centre": {"values": [True, False]},
        "pooling.type": {"values": ["mean", "max"]},
        "loss.weak.weight": {"min": 1, "max": 2},
        "loss.strong.type": {"values": ["bce", "balanced"]},
    }
    plan = plan_for(write_space(tmp_path, axes | {"loss.consistency.weight": 0}), own_corpus)
    assert [axis.name for axis in plan.space.axes] == ["loss.strong.type"]
    assert "Dropped the axis crowd.type: the data has no annotators." in plan.notes
    assert plan.space.dropped["pooling.type"] == "there is neither a weak nor a consistency loss"


def test_a_vote_acts_through_the_tags_that_the_weak_loss_takes_from_it(tmp_path, corpus):
    parameters = {"loss.strong.weight": 0, "crowd.type": {"values": ["none", "matrix", "majority"]}}
    assert "crowd.type" in plan_for(write_space(tmp_path, parameters), corpus).space.dropped
    space = plan_for(
        write_space(tmp_path, parameters | {"loss.weak.from_strong": True}), corpus
    ).space
    assert [cell.acting for cell in space.cells()] == [
        {"crowd.type": "none"},
        {"crowd.type": "majority"},
    ]


def test_a_plug_ins_option_is_not_idle_for_beginning_like_one_that_is(tmp_path, corpus):
    plan = plan_for(
        write_space(tmp_path, {"loss.weak.weight": 0, "loss.consistency.weight": 0}), corpus
    )
    idle = find_idle(plan.space.baseline.settings | {"model.attention_heads": 4}, plan.dataset)
    assert "model.attention" in idle and "model.attention_heads" not in idle


def test_points_that_would_train_alike_are_one_cell(tmp_path, corpus):
    axes = {
        "augment.mixup.probability": {"values": [0, 0.5]},
        "augment.mixup.alpha": {"values": [0.2, 0.4, 1]},
    }
    assert len(plan_for(write_space(tmp_path, axes), corpus).space.cells()) == 4


def test_trials_with_and_without_a_teacher_keep_the_epochs_length(tmp_path, corpus):
    space = plan_for(
        write_space(
            tmp_path, {"train.steps_per_epoch": None, "loss.consistency.weight": {"values": [0, 2]}}
        ),
        corpus,
    ).space
    assert [cell.settings["train.batch_unlabeled"] for cell in space.cells()] == [2, 2]


def test_a_choice_is_recorded_as_it_is_trained(tmp_path, own_corpus):
    (own_corpus / "crowd.tsv").write_text(
        "filename,onset,offset,event_label,annotator\n0.wav,1,2,beep,p\n1.wav,,,,p"
    )
    (own_corpus / "dataset.yaml").write_text(
        (own_corpus / "dataset.yaml").read_text() + "classes: [beep]"
    )
    axes = {
        "model.attention": {"values": ["none", "class", "time"]},
        "crowd.type": {"values": ["none", "soft", "matrix"]},
    }
    space = plan_for(write_space(tmp_path, axes), own_corpus).space
    assert (space.baseline.acting, len(space.cells())) == ({"model.attention": "none"}, 2)
    assert space.dropped == {"crowd.type": "there is only one annotator"}


def test_a_space_extends_another(tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/base.yaml").write_text("extends: quick\ndata: corpus\nbudget: {hours: 2}\n")
    (tmp_path / "quick.yaml").write_text(
        "extends: lab/base.yaml\n"
        "parameters: {train: {epochs: 3}, pooling.type: max}\n"
        "objectives: {event_f1: maximize}\n"
        "ablate: null\n"
    )
    file, space = read_study(tmp_path / "quick.yaml")
    settings = space.baseline.settings
    assert (settings["train.epochs"], settings["pooling.type"]) == (3, "max")
    assert settings["optimizer.muon"] and "pooling.type" not in [axis.name for axis in space.axes]
    assert (file.spec.budget.trials, file.spec.budget.hours, file.spec.ablate) == (16, 2, None)
    assert list(file.spec.objectives) == ["event_f1"]
    assert file.resolve(file.spec.data) == tmp_path / "lab/corpus"


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        ("extends: own.yaml", "base.yaml, line 1: extends: own.yaml leads back"),
        ("extends: quack", "base.yaml, line 1: extends: no file.*quick"),
        ("parameters:\n  train.epochs: 0", "base.yaml, line 2: train.epochs"),
    ],
)
def test_a_mistake_in_an_extended_file_is_placed_there(tmp_path, base, cause):
    (tmp_path / "base.yaml").write_text(base)
    (tmp_path / "own.yaml").write_text("extends: base.yaml")
    with pytest.raises(InputError, match=cause):
        read_study(tmp_path / "own.yaml")
