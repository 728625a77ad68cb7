import csv
import io
import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sedstudy.data import tables
from sedstudy.data.event_labels import read_events
from sedstudy.data.labels import EVENT_COLUMNS, Reading, read_tags
from sedstudy.data.tables import read_table
from sedstudy.errors import InputError

ROWS = [
    list(EVENT_COLUMNS),
    ["café 1.2.wav", "0.5", "1.25", "NA"],
    ["b.wav", "2", "3.125", "1"],
    ["c.wav", "", "", ""],
]
EXPECTED = {"café 1.2.wav": [(0.5, 1.25, "NA")], "b.wav": [(2, 3.125, "1")], "c.wav": []}


def saved(rows, delimiter="\t", ending="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending, **options).writerows(rows)
    return text.getvalue()


def decimal_commas(rows):
    return [
        [cell.replace(".", ",") if cell.replace(".", "").isdigit() else cell for cell in row]
        for row in rows
    ]


FORMS = {
    "tabs": saved,
    "commas": lambda rows: saved(rows, ","),
    "semicolons and decimal commas": lambda rows: saved(decimal_commas(rows), ";"),
    "quoted decimal commas": lambda rows: saved(decimal_commas(rows), ",", quoting=csv.QUOTE_ALL),
    "byte-order mark and CRLF": lambda rows: "\ufeff" + saved(rows, ending="\r\n"),
    "CR": lambda rows: saved(rows, ending="\r"),
    "header in capitals with spaces": lambda rows: saved(
        [[f" {name.upper()} " for name in rows[0]], *rows[1:]]
    ),
    "columns reversed": lambda rows: saved([row[::-1] for row in rows]),
    "an index column": lambda rows: saved(
        [[index or "", *row] for index, row in enumerate(rows)], ","
    ),
    "empty rows": lambda rows: saved([[], rows[0], [""] * len(rows[0]), *rows[1:], []], ";"),
    "a title": lambda rows: "Labels, second round; final\n\n" + saved(rows),
    "accents as macOS writes them": lambda rows: unicodedata.normalize("NFD", saved(rows)),
    "no-break spaces": lambda rows: saved(rows).replace(" ", "\xa0"),
    "joined with cat": lambda rows: saved(rows[:2]) + saved([rows[0], *rows[2:]]),
}


def read_label_folder(folder, has_audio, label_column=None):
    return read_events(
        folder, has_audio, Reading({"label": label_column} if label_column else {})
    ).clips


def seconds(marks):
    return [(mark.onset / 1e9, mark.offset / 1e9, mark.label) for mark in marks]


def marks_in(folder, label_column=None):
    return [
        mark
        for clip in read_label_folder(folder, bool, label_column).values()
        for marks in clip.marks.values()
        for mark in marks
    ]


def read(tmp_path, content):
    (tmp_path / "labels.tsv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return {
        name: seconds(clip.marks[""])
        for name, clip in read_events(
            tmp_path / "labels.tsv", lambda name: False, Reading()
        ).clips.items()
    }


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, form):
    assert read(tmp_path, FORMS[form](ROWS)) == EXPECTED


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_evaluate_the_clean_psds(command, shared, tmp_path, form):
    source = shared / "data/dcase2023_scores"
    (tmp_path / "scores").mkdir()
    for path in source.rglob("*.tsv"):
        rows = [line.split("\t") for line in path.read_text().splitlines()]
        (tmp_path / path.relative_to(source)).write_bytes(FORMS[form](rows).encode())
    _, out, err = command(
        "evaluate",
        "--truth",
        tmp_path / "truth.tsv",
        "--durations",
        tmp_path / "durations.tsv",
        "--scores",
        tmp_path / "scores",
        "--json",
    )
    assert [json.loads(out)[name] for name in ("psds1", "psds2")] == pytest.approx(
        [0.26974328, 0.58105463], abs=1e-6
    ), err


@pytest.mark.parametrize("empty", ["c.wav", "c.wav\tNA\tNA\tNA", "c.wav\tnan\tnan\t"])
def test_a_clip_without_events(tmp_path, empty):
    assert read(tmp_path, saved(ROWS[:3]) + empty) == EXPECTED


def test_extra_columns_are_passed_over(tmp_path):
    assert (
        read(
            tmp_path,
            saved(
                [
                    [*row, 'a, "note"\non two lines' if index else "note"]
                    for index, row in enumerate(ROWS)
                ],
                ",",
            ),
        )
        == EXPECTED
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            saved(ROWS[:1], ",") + "a.wav,0,5,1,5,dog",
            "line 2: 6 values under 4 column names. Decimal commas",
        ),
        (
            saved(ROWS[:1]) + "a.wav\t999.5\t1,234\tdog",
            "line 2: offset is '1,234', whose mark could be for decimals or thousands",
        ),
        (saved(ROWS[:1], ",") + 'a.wav,999,"1,234",dog', "could be for decimals or thousands"),
        (saved(ROWS[:1]) + "a.wav\t0:01\t0:02\tdog", "line 2: onset is '0:01'"),
        (saved(ROWS[:1]) + "a.wav\t1\t\tdog", "line 2: offset is empty"),
        (saved(ROWS[:1]) + "a.wav\t-1\t2\tdog", "line 2: the time -1"),
        (saved(ROWS[:1]) + "a.wav\t1\t2", "line 2: the event in a.wav has no label"),
        (saved(ROWS[:1]) + "\t1\t2\tdog", "line 2: the row has no filename"),
        (saved(ROWS[:1]) + 'a.wav\t1\t2\t"dog\nb.wav\t1\t2\tdog', "line 2: cannot read the row"),
        (
            saved(ROWS[:1]) + "a.wav,1,2,dog",
            "line 2: its values are not separated as the header's are",
        ),
        (saved([[*row, row[1]] for row in ROWS]), "2 columns are named 'onset'"),
        (
            "filename\tonset\toffset\tevent_label\tnote\n" + 'a.wav\t1\t2\tdog\t"\n' * 2,
            "line 2: cannot read the row (a quote runs on",
        ),
        (saved([row[:3] for row in ROWS]), "no column 'event_label'"),
        (saved(ROWS).encode("cp1252"), "line 2: this is not UTF-8"),
        (saved(ROWS[:1]).encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_by_cause(tmp_path, content, message):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, content)
    assert message in str(refusal.value)


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read(tmp_path, saved(ROWS))


@pytest.mark.parametrize(
    "text",
    [
        "filename\tevent_labels\na.wav\tdog, cat\nb.wav\t",
        "filename,event_labels\na.wav,dog,cat\nb.wav",
        "filename,event_labels,\na.wav,dog,cat\nb.wav,,",
        'event_labels;filename\n"dog,cat";a.wav\n;b.wav',
    ],
)
def test_weak_labels(tmp_path, text):
    (tmp_path / "weak.csv").write_text(text)
    clips = read_tags(
        read_table(tmp_path / "weak.csv", ["filename", "event_labels"], "event_labels")
    ).clips
    assert {name: clip.tags for name, clip in clips.items()} == {
        "a.wav": ["dog", "cat"],
        "b.wav": [],
    }


LABEL_FILES = {
    "r_1.ann": "0.5\t1.25\tbird singing\n",
    "r_1.wav.ann": "audio/street/r_1.wav\tstreet\t0.5\t1.25\tbird singing\tmixture\tr_1\n",
    "r_1.txt": "0,500000\t1,250000\tbird singing\r\n\\\t100,0\t4000,0\r\n",
    "r_1.csv": "onset,offset,event_label\n0.5,1.25,bird singing\n",
    "r_1.Table.1.selections.txt": (
        "Selection\tView\tBegin Time (s)\tEnd Time (s)\tAnnotation\n1\tWaveform 1\t0.5\t1.25\tbird "
        "singing\n1\tSpectrogram 1\t0.5\t1.25\tbird singing\n"
    ),
}


@pytest.mark.parametrize("name", LABEL_FILES)
def test_the_fields_label_files(tmp_path, name):
    (tmp_path / name).write_bytes(LABEL_FILES[name].encode())
    (tmp_path / "README.txt").write_text("About these labels")
    clips = read_label_folder(tmp_path, lambda recording: recording == "r_1")
    assert {name: seconds(clip.marks[""]) for name, clip in clips.items()} == {
        "r_1": [(0.5, 1.25, "bird singing")]
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("n/a\t1.5\tdog", "onset is 'n/a'"),
        ("a.wav\tstreet\tn/a\t1.5\tdog", "onset is 'n/a'"),
        ("0.5\tn/a\tdog", "offset is 'n/a'"),
        ("a.wav\tstreet\t0.5\tn/a\tdog", "offset is 'n/a'"),
    ],
)
def test_a_label_file_without_a_header_is_refused_by_the_time_that_is_wrong(tmp_path, row, message):
    (tmp_path / "a.txt").write_text(row)
    with pytest.raises(InputError, match=message):
        read_label_folder(tmp_path, lambda name: name == "a")


def test_files_per_annotator(tmp_path):
    (tmp_path / "r_1_05.ann").write_text("0.5\t1.25\tcar\t4\t5\n")
    (tmp_path / "r_1_second_team.ann").write_text("")
    marks = read_label_folder(tmp_path, lambda recording: recording == "r_1")["r_1"].marks
    assert {who: seconds(own) for who, own in marks.items()} == {
        "05": [(0.5, 1.25, "car")],
        "second_team": [],
    }


def test_an_annotator_column_in_a_label_file(tmp_path):
    (tmp_path / "r.csv").write_text("onset,offset,event_label,annotator\n1,2,car,p\n,,,q\n")
    assert {who: len(own) for who, own in read_label_folder(tmp_path, bool)["r"].marks.items()} == {
        "p": 1,
        "q": 0,
    }


def test_a_raven_table_whose_label_column_is_unclear(tmp_path):
    (tmp_path / "r.txt").write_text(
        "Begin Time (s)\tEnd Time (s)\tSpecies\tAnnotation\n1\t2\twren\tfaint\n"
    )
    with pytest.raises(InputError, match=r"columns: \{label: Annotation\}"):
        marks_in(tmp_path)
    assert seconds(marks_in(tmp_path, "species")) == [(1, 2, "wren")]


PIECES = st.sampled_from(
    [*'\t,;"\n\r\0\\ -', "", "1e999", "nan", "1e9", "0,5", "\ufeff", "onset", "\u0661"]
)


@settings(max_examples=400)
@given(
    st.sampled_from([saved(ROWS), saved(ROWS, ","), *LABEL_FILES.values()]),
    st.lists(st.tuples(st.integers(0, 120), st.integers(0, 6), PIECES), max_size=4),
)
def test_a_damaged_table_never_ends_in_a_traceback(tmp_path, text, edits):
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    for reader in (
        lambda: [event for events in read(tmp_path, text).values() for event in events],
        lambda: marks_in(tmp_path),
    ):
        try:
            assert all(0 <= event[0] <= event[1] and event[2] for event in reader())
        except InputError as refusal:
            assert "labels.tsv" in str(refusal)
