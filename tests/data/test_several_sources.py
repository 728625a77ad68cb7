"""One recording in several tables, and what is left to score."""

import pandas as pd
import pytest
from studies import Quiet, launch_here, plan_for, write_space

from sedstudy import api
from sedstudy.data.loading import load_dataset
from sedstudy.errors import InputError

STRONG = "{audio: strong, labels: strong.tsv}"
TRAIN, VALIDATION = (
    f"train: {{strong: {STRONG}}}\n",
    "validation: {audio: validation, labels: validation.tsv}\n",
)


def loaded(corpus, text):
    (corpus / "dataset.yaml").write_text(text)
    return load_dataset(corpus, Quiet())


def table(corpus, name):
    return pd.read_csv(corpus / f"{name}.tsv", sep="\t")


def source(corpus, audio, name, rows):
    rows.to_csv(corpus / f"{name}.tsv", sep="\t", index=False)
    return f"{{audio: {audio}, labels: {name}.tsv, heard: listed}}"


def blanked(rows, where):
    return rows.assign(
        **{name: rows[name].mask(where) for name in ("onset", "offset", "event_label")}
    )


@pytest.mark.parametrize(
    "form", ["train: {crowd: %s}\nsplit: {validation: 0.25, test: 0.25}", TRAIN + "validation: %s"]
)
def test_a_table_for_each_annotator_is_the_same_as_one_table(own_corpus, form):
    each = [
        source(own_corpus, "crowd", name, rows)
        for name, rows in table(own_corpus, "crowd").groupby("annotator")
    ]
    together = loaded(own_corpus, form % "{audio: crowd, labels: crowd.tsv}")
    assert loaded(own_corpus, form % f"[{', '.join(each)}]").parts == together.parts


def test_a_table_for_each_class_is_refused(own_corpus):
    each = [
        source(own_corpus, "strong", name, rows)
        for name, rows in table(own_corpus, "strong").groupby("event_label")
    ]
    with pytest.raises(InputError, match="listed twice under 'strong', with different labels"):
        loaded(own_corpus, f"train: {{strong: [{', '.join(each)}]}}\n{VALIDATION}")


def test_a_source_listed_twice_is_drawn_twice_and_scored_once(own_corpus):
    scored = "{audio: validation, labels: validation.tsv}"
    parts = loaded(
        own_corpus, f"train: {{strong: [{STRONG}, {STRONG}]}}\nvalidation: [{scored}, {scored}]"
    ).parts
    assert (len(parts["strong"]), len(parts["validation"])) == (16, 10)


def test_a_class_that_no_majority_marks_is_named_and_no_majority_at_all_is_refused(
    own_corpus, tmp_path
):
    def plan(rows, **parameters):
        loaded(own_corpus, f"{TRAIN}validation: {source(own_corpus, 'crowd', 'votes', rows)}")
        return plan_for(write_space(tmp_path, parameters), own_corpus)

    rows = table(own_corpus, "crowd")
    others = rows.annotator != rows.annotator[0]
    label = rows.event_label[~others].dropna().iloc[0]
    findings = plan(blanked(rows, others & (rows.event_label == label))).dataset.findings
    assert f"the class '{label}' has no validation example that a majority marks" in [
        one.message for one in findings
    ]
    with pytest.raises(InputError, match="more than half"):
        plan(blanked(rows, others))
    assert (
        plan(blanked(rows, others), **{"eval.annotators": "each"})
        .dataset.truth("validation", "each")[0]
        .present
    )


def test_a_test_split_without_events_is_named_and_not_spent(own_corpus, tmp_path):
    rows = table(own_corpus, "test")
    empty = source(own_corpus, "test", "empty", blanked(rows, rows.filename.notna()))
    dataset = loaded(own_corpus, f"{TRAIN}{VALIDATION}test: {empty}")
    assert sum("has no test example" in one.message for one in dataset.findings) == len(
        dataset.classes
    )
    study = launch_here(write_space(tmp_path), own_corpus, tmp_path / "study", report=False)
    with pytest.raises(InputError, match="has no event"):
        api.test(study.folder.path)
    assert not study.folder.test_uses()


def test_tuned_post_processing_needs_two_validation_recordings(own_corpus, tmp_path):
    rows = table(own_corpus, "validation").dropna()
    loaded(own_corpus, f"{TRAIN}validation: {source(own_corpus, 'validation', 'one', rows[:1])}")
    with pytest.raises(InputError, match="has only one"):
        plan_for(write_space(tmp_path, {"post.type": "tuned"}), own_corpus)
