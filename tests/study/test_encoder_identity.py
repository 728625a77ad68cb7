"""A study and its models know their encoder again, and no other."""

import pytest
from encoders import save_encoder
from studies import launch_here, write_space

from sedstudy import api
from sedstudy.errors import InputError

MASK = ["masked_spec_embed"]


@pytest.fixture
def begin(corpus, tmp_path):
    """Trains one trial, and gives the three later uses that load the encoder anew."""

    def run(without):
        source = save_encoder(tmp_path / "encoder", "wav2vec2", without)
        space = write_space(tmp_path, {"embeddings.source": source})
        study = launch_here(space, corpus, tmp_path / "study", report=False).folder.path
        model = api.export(study, 0, tmp_path / "model")
        return [
            lambda: len(launch_here(space, corpus, study, report=False).records),
            lambda: len(api.test(study)["runs"]),
            lambda: len(api.load_model(model).classes),
        ]

    return run


def assert_refused(uses):
    for use in uses:
        with pytest.raises(InputError, match=r"have changed|has other weights"):
            use()


@pytest.mark.parametrize(("stored", "swapped"), [(MASK, MASK), ([], MASK), (MASK, [])])
def test_the_same_checkpoint_is_accepted_and_another_refused(begin, tmp_path, stored, swapped):
    uses = begin(stored)
    save_encoder(tmp_path / "encoder", "wav2vec2", swapped, seed=1)
    assert_refused(uses)
    save_encoder(tmp_path / "encoder", "wav2vec2", stored)
    assert all(use() for use in uses)
