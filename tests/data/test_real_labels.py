import tarfile

from sedstudy.data.event_labels import read_events
from sedstudy.data.labels import Reading, read_clip_rows, read_tags
from sedstudy.data.reference import Reference
from sedstudy.data.tables import read_table


def test_deseds_tables(shared):
    folder = shared / "data/desed_metadata"
    reference = Reference(
        folder / "validation/validation.tsv",
        folder / "validation/validation_durations.tsv",
        "majority",
    )
    marks = [
        (mark, reference.durations[name])
        for name, clip in reference.listed.items()
        for mark in clip.marks[""]
    ]
    assert len(reference.listed) == 1168
    assert sum(not clip.marks[""] for clip in reference.listed.values()) == 15
    assert sum(mark.offset > duration + 1e6 for mark, duration in marks) == 16
    assert sum(duration < 9.9e9 for duration in reference.durations.values()) == 88
    weak = read_tags(read_table(folder / "train/weak.tsv", ["filename", "event_labels"])).clips
    assert (len(weak), len({tag for clip in weak.values() for tag in clip.tags})) == (1578, 10)
    assert (
        len(
            read_clip_rows(read_table(folder / "train/unlabel_in_domain.tsv", ["filename"]))[
                0
            ].clips
        )
        == 14412
    )
    assert len(read_events(folder / "eval/public.tsv", bool, Reading()).clips) == 692


def test_all_of_lead(shared, tmp_path):
    with tarfile.open(shared / "data/lead_labels.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    clips = read_events(
        tmp_path / "LEAD_dataset/dataset",
        lambda name: "_" not in name.rpartition("/")[2],
        Reading(),
    ).clips
    files = [(who, marks) for clip in clips.values() for who, marks in clip.marks.items()]
    rows = [mark for _, marks in files for mark in marks]
    assert (
        len(files),
        len(rows),
        len({mark.label for mark in rows}),
        len({who for who, _ in files}),
    ) == (
        1280,
        32522,
        37,
        20,
    )
    assert sum(mark.onset == mark.offset for mark in rows) == 1
    assert sum(len(marks) - len({mark[:3] for mark in marks}) for _, marks in files) == 1
