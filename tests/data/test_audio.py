"""Audio as recorders and pipes really write it."""

import gc

import av
import numpy as np
import psutil
import pytest
import soundfile
from recordings import HEADER, RATE, named, noise

from sedstudy.data import audio
from sedstudy.data.audio import Unreadable, facts_of, read_stretch, resampled_blocks


def encode(path, samples, rate, codec, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = rate
        for packet in (*stream.encode(frame), *stream.encode(None)):
            container.mux(packet)
    return path


@pytest.fixture
def corpus_folder(folder):
    folder.audio("train/a.wav", noise(1))
    folder.audio("validation/v.wav", noise(2))
    return folder


def test_an_mp3_without_an_index_is_read_whole(tmp_path):
    path = encode(tmp_path / "a.mp3", noise(0, 20, 22050), 22050, "libmp3lame", write_xing="0")
    facts = facts_of(path)
    assert facts.duration / 1e9 == pytest.approx(20, abs=0.1) and not facts.faults


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "flac", "aiff"])
def test_no_sample_is_lost_at_the_edge_of_a_block(folder, monkeypatch, suffix):
    monkeypatch.setattr(audio, "BLOCK_VALUES", 5000)
    path = folder.audio(f"a.{suffix}", np.stack([noise(0), noise(1)], 1))
    whole = soundfile.read(path)[0].mean(1)
    np.testing.assert_allclose(read_stretch(path, RATE, 0, 10**9), whole, atol=1e-5)


@pytest.mark.parametrize("samples", [0, 2 * 4 * RATE])
def test_a_flac_whose_header_gives_no_length_or_too_much(corpus_folder, samples):
    path = corpus_folder.audio("train/b.flac", noise(3))
    content = bytearray(path.read_bytes())
    content[22:26] = samples.to_bytes(4, "big")
    path.write_bytes(content)
    corpus_folder.two_parts()
    data = corpus_folder.check()
    assert data["parts"]["strong"]["hours"] == pytest.approx(8 / 3600)
    assert named(data, "cut_short") == (["b.flac"] if samples else [])


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
@pytest.mark.parametrize(("offset", "kept"), [(1, True), (3.5, False)])
def test_a_file_that_was_cut_is_kept_unless_labels_lie_past_the_cut(
    corpus_folder, suffix, offset, kept
):
    path = corpus_folder.audio(f"train/b.{suffix}", noise(3))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    corpus_folder.two_parts()
    corpus_folder.text("train.tsv", HEADER, "a.wav\t1\t2\towl", f"{path.name}\t0\t{offset}\towl")
    data = corpus_folder.check()
    assert data["parts"]["strong"]["clips"] == 1 + kept
    (name,) = named(data, "cut_short" if kept else "unreadable")
    assert name.startswith(path.name)


def test_cancelling_channels_and_huge_floats_are_named(corpus_folder):
    corpus_folder.audio("train/anti.wav", np.stack([noise(3), -noise(3)], 1))
    corpus_folder.audio("train/stereo.wav", np.stack([noise(4), noise(5)], 1))
    corpus_folder.audio("train/loud.wav", noise(6) * 32768, RATE, "FLOAT")
    corpus_folder.two_parts()
    data = corpus_folder.check()
    assert (named(data, "channels_cancel"), named(data, "too_loud")) == (["anti.wav"], ["loud.wav"])


def test_a_playlist_is_not_followed(folder):
    folder.audio("real.wav", noise(0))
    with pytest.raises(Unreadable):
        facts_of(folder.text("list.wav", "ffconcat version 1.0", "file real.wav"))


@pytest.mark.parametrize(("hz", "refused"), [(40_000, True), (5000, False)])
def test_events_above_the_features_are_refused(folder, hz, refused):
    rate = 192_000
    for seed, name in enumerate(("train/a.wav", "validation/v.wav")):
        samples = noise(seed, 1, rate) / 10
        time = np.arange(round(0.3 * rate)) / rate
        samples[rate // 10 :][: len(time)] += np.sin(2 * np.pi * hz * time) / 4
        folder.audio(name, samples, rate)
    folder.two_parts()
    result = folder.check(refused=refused)
    if refused:
        assert "owl (40 kHz)" in result and "features.sample_rate" in result
        assert folder.check("--set", "features.sample_rate=96000")["findings"] == []


def test_labels_whose_frequencies_lie_above_the_features_are_refused(corpus_folder):
    corpus_folder.text("labels/a.txt", "1\t2\tbat", "\\\t30000\t50000")
    corpus_folder.two_parts()
    text = (corpus_folder.path / "dataset.yaml").read_text().replace("train.tsv", "labels")
    corpus_folder.text("dataset.yaml", text)
    assert "bat (30 kHz)" in corpus_folder.check(refused=True)


def test_predict_reads_an_m4a_and_names_what_it_passes_over(folder, finished_study, command):
    (folder.path / "in").mkdir()
    encode(folder.path / "in/memo.m4a", noise(0, 2, 16000), 16000, "aac")
    folder.text("in/film.avi", "no audio")
    command("export", finished_study, "--trial", 0, "--out", folder.path / "model")
    code, out, err = command("predict", folder.path / "model", folder.path / "in", "--out", "-")
    assert (code, out.startswith(HEADER), "memo.m4a" in out, "film.avi" in err) == (
        0,
        True,
        True,
        True,
    )


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_decoding_gives_full_scale_floats_and_leaves_no_threads(tmp_path, subtype):
    path = tmp_path / "a.wav"
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, (800, 2)), 8000, subtype)
    gc.collect()
    threads = psutil.Process().num_threads()
    decoded = [np.concatenate(list(resampled_blocks(path, 8000))) for _ in range(5)]
    assert psutil.Process().num_threads() <= threads
    np.testing.assert_allclose(decoded[0], soundfile.read(path)[0].mean(1), atol=1e-6)
