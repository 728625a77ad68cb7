"""The field's label files. Each says that an owl calls in a.wav from 1 to 2 s, and nothing else."""

import pympi
import pytest
from recordings import HEADER, named, noise

OWL = ["a.wav\t1\t2\towl"]
RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)"
VIEW = "Spectrogram 1"
TEXTGRID = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n60\n<exists>\n{}\n{}'
TIER = '"IntervalTier"\n"{}"\n0\n60\n3\n0\n1\n""\n1\n2\n"{}"\n2\n60\n""\n'

FILES = {
    "a.Table.1.selections.txt": [
        f"{RAVEN}\tSpecies",
        f"1\t{VIEW}\t1\t2\towl",
        f"2\t{VIEW}\t5\t6\t",
    ],
    "a.Table.2.selections.txt": [f"{RAVEN}\tAnnotation\tSpecies", f"1\t{VIEW}\t1\t2\t\towl"],
    "a.selections.txt": [f"{RAVEN}\tFile Offset (s)\tSpecies", f"1\t{VIEW}\t61\t62\t1\towl"],
    "night.selections.txt": [
        f"{RAVEN}\tBegin Path\tFile Offset (s)\tSpecies",
        f"1\t{VIEW}\t61\t62\tD:\\field\\a.wav\t1\towl",
    ],
    "a.BirdNET.selection.table.txt": [f"{RAVEN}\tCommon Name", f"1\t{VIEW}\t1\t2\towl"],
    "a.some_tool.txt": ["1\t2\towl"],
    "a.txt": ["calls\t\t1.0\t2.0\t1.0\towl"],
    "a.ann": ["1.0\t2.0\towl\t0.9", "4.0\t5.0\towl\t0.05"],
    "a.tsv": ["start\tend\tlabel\tconfidence", "1\t2\towl\t0.5", "4\t5\towl\t0.49"],
    "a.csv": ["Audiofilename,Starttime,Endtime,owl,frog", "a.wav,1,2,POS,NEG", "a.wav,5,6,UNK,UNK"],
    "a.TextGrid": [TEXTGRID.format(1, TIER.format("calls", "owl"))],
}
TABLES = {
    "TUT": ["b.wav\tpark", "a.wav\tpark\t1.0\t2.0\towl"],
    "AudioSet": ["segment_id\tstart_time_seconds\tend_time_seconds\tlabel", "a\t1.0\t2.0\towl"],
    "other names": ["File,Start (s),End (s),Class", "a.wav,1,2,owl"],
}


def assert_is_the_owl(result):
    assert (result["event_f1"], result["counts"]["true_events"]) == (1, 1)


@pytest.mark.parametrize("name", FILES)
def test_a_file_per_recording(folder, name):
    assert_is_the_owl(folder.evaluate(folder.text(f"labels/{name}", *FILES[name]).parent, OWL))


@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_many_recordings(folder, name):
    truth = folder.text("truth.txt", *TABLES[name])
    assert_is_the_owl(folder.evaluate(truth, OWL, durations=["a.wav", "b.wav"]))


def test_an_elan_document(folder):
    document = pympi.Eaf()
    document.add_annotation("default", 1000, 2000, "owl")
    (folder.path / "labels").mkdir()
    document.to_file(str(folder.path / "labels/a.eaf"))
    assert_is_the_owl(folder.evaluate(folder.path / "labels", OWL))


@pytest.mark.parametrize("name", ["a.eaf", "a.TextGrid"])
def test_a_damaged_document_is_named(folder, name):
    labels = folder.text(f"labels/{name}", "<nonsense").parent
    assert f"{name}: cannot be read" in folder.evaluate(labels, OWL, refused=True)


def test_several_tiers_need_the_users_word(folder):
    tiers = TIER.format("calls", "owl") + TIER.format("remarks", "windy")
    labels = folder.text("labels/a.TextGrid", TEXTGRID.format(2, tiers)).parent
    assert "--columns 'label=calls'" in folder.evaluate(labels, OWL, refused=True)
    assert_is_the_owl(folder.evaluate(labels, OWL, "--columns", "label=calls"))
    by_tier = folder.evaluate(labels, OWL, "--columns", "label=tier")
    assert set(by_tier["per_class"]["event_f1"]) == {"calls", "remarks"}


@pytest.mark.parametrize("label", ["onset, offset", '"big" owl', '5" drum', "a;b", "NA", "7"])
def test_an_audacity_label_may_hold_any_text(folder, label):
    labels = folder.text(
        "labels/a.txt", f"1.000000\t2.000000\t{label}", f"3.0\t4.0\t{label}"
    ).parent
    assert folder.evaluate(labels, labels)["per_class"]["event_f1"] == {label: 1}


def test_one_raven_table_for_several_files(folder):
    rows = [f"1\t{VIEW}\t1\t2\ta.wav\towl", f"2\t{VIEW}\t65\t66\tb.wav\towl"]
    clips = {"durations": ["a.wav", "b.wav"]}
    labels = folder.text("labels/n.txt", f"{RAVEN}\tBegin File\tSpecies", *rows).parent
    assert "File Offset" in folder.evaluate(labels, OWL, **clips, refused=True)
    header = f"{RAVEN}\tBegin File\tSpecies\tFile Offset (s)"
    table = folder.text("labels/n.txt", header, f"{rows[0]}\t1", f"{rows[1]}\t5")
    for truth in (labels, table):
        assert folder.evaluate(truth, [*OWL, "b.wav\t5\t6\towl"], **clips)["event_f1"] == 1


def test_two_label_columns_or_none_need_the_users_word(folder):
    both = folder.text("two/a.txt", f"{RAVEN}\tSpecies\tAnnotation", f"1\t{VIEW}\t1\t2\towl\tfaint")
    assert "--columns 'label=" in folder.evaluate(both.parent, OWL, refused=True)
    assert_is_the_owl(folder.evaluate(both.parent, OWL, "--columns", "label=Species"))
    for lines in ([RAVEN, f"1\t{VIEW}\t1\t2"], ["1.0\t2.0\t"]):
        none = folder.text("none/a.txt", *lines).parent
        assert "--label NAME" in folder.evaluate(none, OWL, refused=True)
        assert_is_the_owl(folder.evaluate(none, OWL, "--label", "owl"))


@pytest.mark.parametrize(
    ("lines", "columns"),
    [
        (["tape;from;length;what", "a.wav;1;1;owl"], ["tape", "from", "length", "what"]),
        (["owl\t1\t1\ta.wav"], [4, 2, 3, 1]),
    ],
)
def test_columns_by_name_or_number_with_a_duration(folder, lines, columns):
    truth = folder.text("truth.txt", *lines)
    given = dict(zip(("filename", "onset", "duration", "label"), columns, strict=True))
    options = [part for pair in given.items() for part in ("--columns", "{}={}".format(*pair))]
    assert_is_the_owl(folder.evaluate(truth, OWL, *options))

    folder.audio("audio/a.wav", noise(0))
    folder.audio("validation/v.wav", noise(1))
    train = f"train: {{strong: {{audio: audio, labels: truth.txt, columns: {given}}}}}"
    folder.text("dataset.yaml", train, f"validation: {folder.listed('validation')}")
    assert folder.check()["parts"]["strong"]["active_share"] == 0.25


def test_a_name_that_begins_like_a_licence(folder):
    folder.text("labels/LICENSE.txt", "All rights reserved.")
    labels = folder.text("labels/Eulampis_01.txt", "1\t2\towl").parent
    found = ["Eulampis_01.wav\t1\t2\towl"]
    assert_is_the_owl(folder.evaluate(labels, found, durations=["Eulampis_01.wav"]))


def test_detections_all_count_and_touching_ones_are_merged_as_true_ones_are(folder):
    rows = [f"a.wav\t{start}\t{start + 1}\towl" for start in range(3)]
    truth = folder.text("truth.tsv", HEADER, *rows)
    found = folder.text("low.tsv", f"{HEADER}\tconfidence", *(f"{row}\t0.1" for row in rows))
    result = folder.evaluate(truth, found, "--official")
    assert (result["event_f1"], result["counts"]["merged_detections"]) == (1, 2)
    assert {opinion["status"] for opinion in result["official"]} <= {"agrees", "explained"}


def test_unsure_rows_are_no_events_and_are_named(folder):
    folder.audio("audio/a.wav", noise(0))
    folder.audio("validation/v.wav", noise(1))
    train = "train: {strong: {audio: audio, labels: t.tsv}}"
    folder.text("dataset.yaml", train, f"validation: {folder.listed('validation')}")
    folder.text("t.tsv", f"{HEADER}\tconfidence", f"{OWL[0]}\t0.8", "a.wav\t3\t4\towl\t0.05")
    data = folder.check()
    assert (data["parts"]["strong"]["events"], len(named(data, "unsure"))) == (1, 1)
    folder.text("t.tsv", f"{HEADER}\tconfidence", f"{OWL[0]}\t80")
    assert "the confidence is '80'" in folder.check(refused=True)
