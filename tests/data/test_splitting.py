import random
from collections import Counter
from pathlib import Path

import pytest
from studies import Quiet

from sedstudy.data.annotators import compare_annotators
from sedstudy.data.dataset import Clip, Event, majority
from sedstudy.data.dataset_file import Split
from sedstudy.data.loading import StoredChoice, load_dataset
from sedstudy.data.splitting import choose_split
from sedstudy.errors import InputError
from sedstudy.metrics.events import SECOND


def clip(index, tags=(0,), group="", annotations=None):
    return Clip(
        str(index),
        Path(str(index)),
        str(index),
        10 * SECOND,
        8000,
        annotations or {},
        frozenset(tags),
        group,
    )


@pytest.mark.parametrize("seed", range(10))
def test_shares_are_met_and_a_rare_class_reaches_every_part(seed):
    clips = [clip(index, (0, 2) if index < 3 else (index % 2,)) for index in range(100)]
    parts = choose_split(clips, Split(validation=0.2, test=0.1, seed=seed), "f")
    assert Counter(parts.values()) == {"train": 70, "validation": 20, "test": 10}
    assert {parts[name] for name in "012"} == {"train", "validation", "test"}


def test_the_seed_decides_and_the_order_does_not():
    clips = [clip(index) for index in range(30)]
    first, reversed_, other = (
        choose_split(order, Split(validation=0.3, seed=seed), "f")
        for order, seed in ((clips, 0), (clips[::-1], 0), (clips, 1))
    )
    assert first == reversed_ != other


def test_a_group_stays_on_one_side():
    clips = [clip(index, group=f"site {index % 5}") for index in range(40)]
    parts = choose_split(clips, Split(validation=0.2, test=0.2, group="site"), "f")
    assert len({(one.group, parts[one.digest]) for one in clips}) == 5
    with pytest.raises(InputError, match="2 groups cannot fill 3 parts"):
        choose_split(clips[:2], Split(validation=0.2, test=0.2, group="site"), "f")


def test_a_stored_split_stands(own_corpus):
    (own_corpus / "dataset.yaml").write_text(
        "train: {crowd: {audio: crowd, labels: crowd.tsv}}\nsplit: {validation: 0.25, test: 0.25}"
    )
    first = load_dataset(own_corpus, Quiet())
    assert sum(map(len, first.parts.values())) == 8 and first.has_annotators("validation")
    swapped = {
        digest: {"test": "validation", "validation": "test"}.get(part, part)
        for digest, part in first.split.items()
    }
    assert (
        load_dataset(own_corpus, Quiet(), StoredChoice(swapped)).parts["validation"]
        == first.parts["test"]
    )


def test_a_majority_is_more_than_half_of_those_who_heard_the_clip():
    annotations = [[Event(0, 4, 0), Event(1, 3, 0)], [Event(2, 6, 0)], [Event(3, 9, 0)], []]
    assert majority(annotations) == [Event(3, 4, 0)]
    assert majority(annotations[:3]) == [Event(2, 6, 0)]


def test_planted_habits_are_found_and_a_clip_that_was_not_heard_is_no_miss():
    truth = [Event(0, SECOND, 0), Event(3 * SECOND, 5 * SECOND, 1)]
    simulated = {
        "p": truth,
        "q": truth,
        "r": truth,
        "misses": truth[:1],
        "swaps": [truth[0]._replace(label=1), truth[1]],
    }
    pairs = [(first, second) for first in simulated for second in simulated if first < second]
    clips = [
        clip(index, (0, 1), annotations={name: simulated[name] for name in pairs[index % 10]})
        for index in range(100)
    ]
    found = {
        one["name"]: [(habit["class"], habit["instead"]) for habit in one["habits"]]
        for one in compare_annotators(clips, ["cat", "dog"])["annotators"]
    }
    assert found == {
        "p": [],
        "q": [],
        "r": [],
        "misses": [("dog", None)],
        "swaps": [("cat", "dog")],
    }


def with_sites(corpus, **sites):
    for role, by_clip in sites.items():
        header, *rows = (corpus / f"{role}.tsv").read_text().splitlines()
        rows = [f"{by_clip[int(row[0])]}\t{row}" for row in rows]
        (corpus / f"{role}.tsv").write_text("\n".join([f"site\t{header}", *rows]))


def test_a_group_of_a_listed_test_source_leaves_training(own_corpus):
    with_sites(own_corpus, strong="aabbccdd", test="a" * 10)
    sources = (
        "train: {strong: {audio: strong, labels: strong.tsv}}\n"
        "test: {audio: test, labels: test.tsv}\n"
    )
    (own_corpus / "dataset.yaml").write_text(sources + "split: {validation: 0.25, group: site}")
    assert "a" not in {clip.group for clip in load_dataset(own_corpus, Quiet()).parts["strong"]}


@pytest.mark.parametrize(("listed", "share"), [("test", "validation"), ("validation", "test")])
@pytest.mark.parametrize("seed", range(3))
def test_a_listed_sources_group_goes_to_no_other_part(own_corpus, listed, share, seed):
    with_sites(own_corpus, strong="aabbccdd", test="ab" * 5)
    sources = (
        f"train: {{strong: {{audio: strong, labels: strong.tsv}}}}\n"
        f"{listed}: {{audio: test, labels: test.tsv}}\n"
    )
    (own_corpus / "dataset.yaml").write_text(
        sources + f"split: {{{share}: 0.5, group: site, seed: {seed}}}"
    )
    parts = load_dataset(own_corpus, Quiet()).parts
    assert sorted({clip.group for clip in parts[role]}.pop() for role in ("strong", share)) == [
        "c",
        "d",
    ]
    assert [len(parts[role]) for role in ("strong", share, listed)] == [2, 2, 10]


def test_a_group_in_both_listed_sources_leaves_validation(own_corpus):
    with_sites(own_corpus, strong="aabbccdd", validation="xxxxxyyyyy", test="x" * 10)
    sources = "".join(
        f"{role}: {{audio: {role}, labels: {role}.tsv}}\n" for role in ("validation", "test")
    )
    train = "train: {strong: {audio: strong, labels: strong.tsv}}\n"
    (own_corpus / "dataset.yaml").write_text(train + sources + "split: {group: site}")
    dataset = load_dataset(own_corpus, Quiet())
    assert {clip.group for clip in dataset.parts["validation"]} == {"y"}
    assert [len(one.names) for one in dataset.findings if one.kind == "leak"] == [5]


@pytest.mark.parametrize("seed", range(5))
def test_rare_classes_move_a_share_by_no_more_than_half(seed):
    draw = random.Random(seed)
    long_tail = [
        clip(n, draw.choices(range(30), [k**-1.5 for k in range(1, 31)], k=2), str(n % 20))
        for n in range(400)
    ]
    own_class = [clip(n, (0, 1 + n % 20), str(n % 20)) for n in range(400)]
    for clips in (long_tail, own_class):
        sizes = Counter(
            choose_split(
                clips, Split(validation=0.1, test=0.1, group="site", seed=seed), "f"
            ).values()
        )
        assert 20 <= sizes["validation"] <= 60 and 20 <= sizes["test"] <= 60


@pytest.mark.parametrize("seed", range(5))
def test_groups_too_large_for_a_share_still_bring_each_part_each_class(seed):
    clips = [
        clip(site, tags, str(site))
        for site, tags in enumerate([(0, 1), (0, 1), (0, 1), (0,), (0,), ()])
    ]
    parts = choose_split(clips, Split(validation=0.1, test=0.1, group="site", seed=seed), "f")
    assert {parts[site] for site in "012"} == {"train", "validation", "test"}


def test_a_class_for_each_recording_leaves_each_part_half_its_share():
    parts = choose_split(
        [clip(index, (index,)) for index in range(100)], Split(validation=0.1, test=0.1), "f"
    )
    assert min(Counter(parts.values()).values()) >= 5


def test_a_share_that_the_groups_cannot_meet_is_named(own_corpus):
    with_sites(own_corpus, strong="aaaabbbb")
    (own_corpus / "dataset.yaml").write_text(
        "train: {strong: {audio: strong, labels: strong.tsv}}\n"
        "split: {validation: 0.1, group: site}"
    )
    assert any("has 50% of" in one.message for one in load_dataset(own_corpus, Quiet()).findings)
