"""A model as an ONNX file, which turns samples into frame scores with the mels inside."""

import io
import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from sedstudy.errors import InputError
from sedstudy.features.embeddings import NONE
from sedstudy.features.inputs import input_options
from sedstudy.features.mel import STEPS_PER_DECIBEL, MelOptions, filterbank, mel_steps
from sedstudy.inference.framing import Framing
from sedstudy.inference.networks import load_detector
from sedstudy.models.detector import Detector
from sedstudy.store.model_file import ModelDescription

OPSET = 17


class _FromSamples(nn.Module):
    def __init__(self, detectors: Sequence[Detector], mel: MelOptions, with_tags: bool) -> None:
        super().__init__()
        self.with_tags = with_tags
        self.detectors = nn.ModuleList(detectors)
        self.time_pool = detectors[0].network.time_pool
        self.mel = mel
        self.bank = filterbank(mel)
        # As a convolution, the Fourier transform runs wherever ONNX does.
        window = torch.hamming_window(mel.window, periodic=False, dtype=torch.float64)
        basis = torch.fft.rfft(torch.diag(window)).T
        self.basis = torch.cat([basis.real, basis.imag]).float()[:, None]

    def forward(self, audio: Tensor) -> tuple[Tensor, ...]:
        before = self.mel.window // 2
        padded = functional.pad(audio[:, None], (before, self.mel.window - before - 1), "reflect")
        real, imaginary = functional.conv1d(padded, self.basis, stride=self.mel.hop).chunk(2, 1)
        magnitudes = (real * real + imaginary * imaginary).sqrt().transpose(1, 2)
        decibels = mel_steps(magnitudes, self.bank) / STEPS_PER_DECIBEL
        # The nearest whole number of frames, with the last mel row repeated if need be.
        nearest = (decibels.shape[1] + (self.time_pool - 1) // 2) // self.time_pool
        # At least one. Tracing would fix the outcome of `max` at that of its example.
        frames = nearest + 1 // (nearest + 1)
        repeated = torch.cat([decibels, decibels[:, -1:].repeat(1, self.time_pool, 1)], 1)
        decibels = repeated[:, : frames * self.time_pool]
        outputs = [detector(decibels) for detector in self.detectors]
        scores = torch.stack([output.frames for output in outputs]).mean(0)
        if not self.with_tags:
            return (scores,)
        return scores, torch.stack([output.tags for output in outputs]).mean(0)


def to_onnx(weights: Sequence[Path], description: ModelDescription) -> bytes:
    """Makes the file of one network or of the mean of several.

    Raises:
        InputError: If the model needs embeddings, or has a part that ONNX cannot express.
    """
    settings = description.settings
    if settings.get("embeddings.source") != NONE:
        raise InputError(
            "A model with embeddings or a trainer of your own cannot be written as ONNX."
        )
    cpu = torch.device("cpu")
    detectors = [load_detector(settings, description.sizes, path, cpu) for path in weights]
    mel, _ = input_options(settings)
    post_processing = _post_processing(description)
    output_axes = {"scores": {0: "batch", 1: "frame"}}
    if any(own.get("tags") for own in post_processing):
        output_axes["tags"] = {0: "batch"}
    module = _FromSamples(detectors, mel, "tags" in output_axes).eval()
    framing = Framing.of(settings, module.time_pool)
    window_samples = framing.window * module.time_pool * mel.hop

    content = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            # The tracing exporter keeps a GRU's length free, where the newer one unrolls it.
            torch.onnx.export(
                module,
                (torch.zeros(1, max(window_samples, mel.window)),),
                content,  # type: ignore[arg-type]
                input_names=["audio"],
                output_names=list(output_axes),
                dynamic_axes={"audio": {0: "batch", 1: "samples"}, **output_axes},
                opset_version=OPSET,
                dynamo=False,
            )
    except RuntimeError as error:
        raise InputError(f"ONNX cannot express this model: {str(error).splitlines()[0]}") from None
    metadata = {
        "classes": description.classes,
        "sample_rate": mel.sample_rate,
        "window_samples": window_samples,
        "window": window_samples / mel.sample_rate,
        "frame_seconds": framing.frame_seconds,
        "thresholds": description.decoding.thresholds,
        "post_processing": post_processing,
    }
    model = onnx.load_from_string(content.getvalue())
    onnx.helper.set_model_props(model, {key: json.dumps(own) for key, own in metadata.items()})
    return model.SerializeToString()


def _post_processing(description: ModelDescription) -> list[dict[str, object]]:
    """What is done to each class's scores before its threshold."""
    settings = description.settings
    names = [name for name in settings if name.startswith("post.")]
    options = {name.removeprefix("post."): settings[name] for name in names}
    if options["type"] == "tuned":
        # Its options say only what was tried.
        options = {"type": "tuned", "tags": False}
    return [options | choice for choice in description.decoding.post]
