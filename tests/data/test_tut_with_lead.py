import re
import tarfile

import numpy as np
import soundfile
from examples import save_examples
from studies import plan_for


def lay_out_tut(shared, folder, year="2017"):
    """LEAD's real labels, over noise of each recording's name and length."""
    with tarfile.open(shared / "data/lead_labels.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    lengths = {}
    for path in (folder / "LEAD_dataset/dataset").glob(f"*{year}*/meta/*/*.ann"):
        audio = (
            folder
            / path.parts[-4]
            / "audio"
            / path.parent.name
            / f"{path.stem.partition('_')[0]}.wav"
        )
        lengths[audio] = max(
            [
                lengths.get(audio, 1),
                *map(float, re.findall(r"^\S+\t(\S+)", path.read_text(), re.MULTILINE)),
            ]
        )
    for seed, (audio, seconds) in enumerate(sorted(lengths.items())):
        audio.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(
            audio, np.random.default_rng(seed).uniform(-0.1, 0.1, int(seconds * 4000) + 1), 4000
        )
    save_examples("crowd-paper.md", folder)
    (folder / "tut.yaml").write_text((folder / "tut2017.yaml").read_text().replace("2017", year))
    return folder / "tut.yaml"


def test_the_documented_dataset_file_keeps_each_recording_on_one_side(shared, tmp_path):
    plan = plan_for("crowd_paper.yaml", lay_out_tut(shared, tmp_path))
    train, validation, test = (
        {clip.name for clip in plan.dataset.parts[role]} for role in ("crowd", "validation", "test")
    )
    assert (
        len(train | validation),
        len(test),
        len(train | validation | test),
        train & validation,
    ) == (
        24,
        8,
        32,
        set(),
    )
    assert len(plan.space.cells()) == 3
    assert any("each annotator in turn" in note for note in plan.notes)
