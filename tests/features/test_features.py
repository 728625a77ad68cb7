import errno
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import ray.cloudpickle
import soundfile
import torch
import torchaudio
from encoders import save_encoder
from studies import Quiet, write_space

from sedstudy.data import audio
from sedstudy.data.loading import load_dataset
from sedstudy.errors import InputError
from sedstudy.features import cache, inputs
from sedstudy.features.embeddings import EmbeddingOptions, array_blocks
from sedstudy.features.encoder import Encoder
from sedstudy.features.inputs import prepare_inputs
from sedstudy.features.mel import STEPS_PER_DECIBEL, MelOptions, mel_blocks

SMALL = MelOptions(8000, 256, 200, 16)


def decibels(path, options):
    return np.concatenate(list(mel_blocks(path, options))) / STEPS_PER_DECIBEL


@pytest.mark.parametrize("block", [1 << 20, 7001, 900])
def test_mels_are_the_baselines_however_the_audio_is_cut_into_blocks(tmp_path, monkeypatch, block):
    monkeypatch.setattr(audio, "BLOCK_VALUES", block)
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 48_000).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", samples, 16_000, "FLOAT")
    transform = torchaudio.transforms.MelSpectrogram(
        16_000,
        2048,
        hop_length=256,
        n_mels=128,
        window_fn=torch.hamming_window,
        wkwargs={"periodic": False},
        power=1,
    )
    expected = 20 * transform(torch.from_numpy(samples)).clamp_min(1e-5).log10().T
    np.testing.assert_allclose(decibels(tmp_path / "a.wav", MelOptions()), expected, atol=0.003)


@pytest.mark.parametrize(("samples", "frames"), [(1, 1), (200, 1), (201, 2), (1000, 5)])
def test_a_frame_for_each_hop_that_starts_in_the_audio(tmp_path, samples, frames):
    soundfile.write(tmp_path / "a.wav", np.full(samples, 0.1), 8000)
    assert decibels(tmp_path / "a.wav", SMALL).shape == (frames, 16)


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "channels"),
    [
        ("a.wav", 44100, "PCM_24", 2),
        ("a.wav", 11025, "PCM_U8", 1),
        ("a.flac", 96000, None, 6),
        ("a.ogg", 22050, None, 2),
        ("a.mp3", 48000, None, 1),
    ],
)
def test_any_format_gives_the_same_tone_at_the_same_time(tmp_path, name, rate, subtype, channels):
    def write(path, rate, subtype, channels):
        time = np.arange(2 * rate) / rate
        soundfile.write(
            path,
            np.repeat((0.5 * np.sin(2 * np.pi * 1000 * time) * (time > 1))[:, None], channels, 1),
            rate,
            subtype,
        )
        return decibels(path, SMALL)

    found, expected = (
        write(tmp_path / name, rate, subtype, channels),
        write(tmp_path / "plain.wav", 8000, None, 1),
    )
    band = expected[60].argmax()
    assert found.shape == expected.shape
    np.testing.assert_allclose(found[42:78, band], expected[42:78, band], atol=0.6)
    assert found[:37, band].max() < found[60, band] - 30


@pytest.fixture
def build(own_corpus, tmp_path, monkeypatch):
    """Returns the strong clips' features, and the names of the clips that had to be computed."""
    monkeypatch.setenv("SEDSTUDY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "SHARD_DURATION", 8 * 10**9)

    def run(options=SMALL, fail_on=None):
        computed = []

        def watched(path, options):
            if path.name == fail_on:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            computed.append(path.name)
            return mel_blocks(path, options)

        monkeypatch.setattr(inputs, "mel_blocks", watched)
        clips = load_dataset(own_corpus, Quiet()).parts["strong"]
        prepared = prepare_inputs((options, EmbeddingOptions()), [clips], Quiet())
        for clip in clips:
            np.testing.assert_array_equal(
                prepared.mels[clip] / STEPS_PER_DECIBEL, decibels(clip.path, options)
            )
        return computed

    return run


def test_features_are_computed_once_for_each_setting(build):
    assert [len(build()), len(build()), len(build(MelOptions(8000, 256, 200, 16, min_hz=50)))] == [
        8,
        0,
        8,
    ]


def test_changed_audio_is_noticed_even_with_its_old_size_and_time(build, own_corpus):
    build()
    path = own_corpus / "strong/3.wav"
    before = path.stat()
    soundfile.write(path, soundfile.read(path)[0][::-1], 8000)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "3.wav" in (computed := build()) and len(computed) < 8


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:50] + b"x" + content[51:],
        lambda content: content[:-9],
        lambda content: b"",
    ],
    ids=["flipped", "cut", "empty"],
)
def test_a_damaged_cache_is_rebuilt(build, tmp_path, damage):
    build()
    for path in [min((tmp_path / "cache").rglob("*.shard")), *(tmp_path / "cache").rglob("*.npz")]:
        path.write_bytes(damage(path.read_bytes()))
    assert 0 < len(build()) < 8


def test_a_shard_that_is_in_use_holds_no_file_open(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("SEDSTUDY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "SHARD_DURATION", 1)
    clips = load_dataset(corpus, Quiet()).parts["strong"]
    prepared = prepare_inputs((SMALL, EmbeddingOptions()), [clips], Quiet())
    arrays = [prepared.mels[clip] for clip in clips]
    assert len(prepared.shards) == len(arrays) > 1
    assert not prepared.shards & {file.path for file in psutil.Process().open_files()}


def test_an_interrupted_build_keeps_its_finished_shards(build, own_corpus, tmp_path):
    last = max(load_dataset(own_corpus, Quiet()).parts["strong"], key=lambda clip: clip.digest)
    with pytest.raises(OSError, match="No space"):
        build(fail_on=last.name)
    assert not list((tmp_path / "cache").rglob("*.partial"))
    assert 0 < len(build()) < 8


def test_two_builds_at_once_agree(build, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        assert sum(map(len, pool.map(lambda _: build(), range(2)))) == 8


def test_a_full_disk_gives_a_clear_error(command, corpus, tmp_path, monkeypatch):
    def full(path, options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setenv("SEDSTUDY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(inputs, "mel_blocks", full)
    code, _, err = command(
        "train", "--space", write_space(tmp_path), "--data", corpus, "--out", tmp_path / "run"
    )
    assert code == 1 and f"{tmp_path}/cache/features" in err and "Free some space" in err


def test_clearing_the_cache_leaves_other_files(build, command, tmp_path):
    build()
    (tmp_path / "cache/thesis.tex").write_text("mine")
    assert "features" in command("cache")[1]
    command("cache", "--clear")
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize("rows", [7, 50, 4000])
def test_arrays_at_any_rate_land_on_the_grid(tmp_path, rows):
    np.save(tmp_path / "a.npy", ((np.arange(rows) + 0.5) * 10 / rows)[:, None])
    aligned = np.concatenate(
        list(array_blocks(tmp_path / "a.npy", 10, EmbeddingOptions("arrays", frame_seconds=0.1)))
    )
    np.testing.assert_allclose(aligned[:, 0], (np.arange(100) + 0.5) / 10, atol=5 / rows + 0.01)


@pytest.mark.parametrize("kind", ["ast", "ast for short clips", "whisper", "wav2vec2"])
def test_an_encoders_embeddings_line_up_with_the_audio(kind, tmp_path):
    encoder = Encoder(EmbeddingOptions(save_encoder(tmp_path / "encoder", kind), layer=0))
    noise = np.random.default_rng(0).normal(0, 0.01, 25 * 16_000)
    times = np.arange(len(noise)) / 16_000
    burst = noise + np.where(abs(times - 22.5) < 0.3, 0.3 * np.sin(2 * np.pi * 1000 * times), 0)
    embedded = []
    for samples in (noise, burst):
        soundfile.write(tmp_path / "a.wav", samples, 16_000, "FLOAT")
        blocks = [block for _, block in encoder.blocks([tmp_path / "a.wav"])]
        embedded.append(np.concatenate(blocks).astype(float))
    change = np.abs(embedded[0] - embedded[1]).sum(1)
    # The last cell sees Whisper's padding, whose level follows the loudest mel.
    change[-1] = 0
    assert len(change) == 391
    assert np.average((np.arange(391) + 0.5) * 0.064, weights=change) == pytest.approx(
        22.5, abs=0.03
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [("array", "mean 'arrays'"), ("None", "mean 'none'"), ("a/encoder", "pip install")],
)
def test_an_encoder_that_cannot_be_had_is_refused_with_the_way_out(source, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=message):
        Encoder(EmbeddingOptions(source))


@pytest.mark.parametrize("kind", ["ast", "whisper", "wav2vec2"])
def test_a_checkpoint_with_gaps_is_refused_and_not_filled_at_random(kind, tmp_path):
    source = save_encoder(tmp_path, kind, without=["encoder.layer", "layers."])
    with pytest.raises(InputError, match="lacks weights"):
        Encoder(EmbeddingOptions(source))


def test_whisper_needs_no_decoder(tmp_path):
    sources = [
        save_encoder(tmp_path / "whole", "whisper"),
        save_encoder(tmp_path / "half", "whisper", ["decoder."]),
    ]
    assert len({Encoder(EmbeddingOptions(source)).origin for source in sources}) == 1


@pytest.mark.parametrize("damaged", ["model.safetensors", "config.json"])
def test_a_cut_off_or_misfitting_checkpoint_is_refused(damaged, tmp_path):
    source, file = save_encoder(tmp_path, "ast"), tmp_path / damaged
    content = file.read_bytes()
    file.write_bytes(
        content.replace(b'size": 8', b'size": 4') if damaged == "config.json" else content[:-100]
    )
    with pytest.raises(InputError, match="cannot load the encoder"):
        Encoder(EmbeddingOptions(source))


@pytest.mark.parametrize("kind", ["ast", "whisper", "wav2vec2"])
def test_a_clips_embeddings_are_the_same_in_a_batch_and_on_another_machine(kind, tmp_path):
    encoder = Encoder(EmbeddingOptions(save_encoder(tmp_path / "encoder", kind)))
    random = np.random.default_rng(0)
    paths = [tmp_path / f"{number}.wav" for number in range(3)]
    for path, seconds, level in zip(paths, (2, 0.5, 2), (0.3, 0.01, 0.001), strict=True):
        soundfile.write(path, random.normal(0, level, int(seconds * 16_000)), 16_000, "FLOAT")
    together = dict(pickle.loads(ray.cloudpickle.dumps(encoder)).blocks(paths))
    for place, path in enumerate(paths):
        ((_, alone),) = encoder.blocks([path])
        np.testing.assert_allclose(together[place], alone, atol=2e-3)


def test_another_machine_refuses_other_weights_under_the_same_name(tmp_path):
    sent = ray.cloudpickle.dumps(Encoder(EmbeddingOptions(save_encoder(tmp_path, "ast"))))
    save_encoder(tmp_path, "ast", seed=1)
    with pytest.raises(InputError, match="differs from the launch's"):
        pickle.loads(sent)
