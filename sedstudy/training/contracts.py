"""The contracts that a plug-in must keep: shapes, padding, gradients and resuming. Built-in parts keep the same."""

import json
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sedstudy.errors import InputError
from sedstudy.inference.postprocessing import POST
from sedstudy.models.attention import ATTENTION
from sedstudy.models.augmentations import CUSTOM_AUGMENTATION
from sedstudy.models.base import Sizes
from sedstudy.models.batch import Batch
from sedstudy.models.crnn import NETWORK
from sedstudy.models.crowd import CROWD
from sedstudy.models.pooling import POOLING
from sedstudy.options import Settings, Slot

CLIPS, FRAMES, SHORT_FRAMES = 3, 40, 9


class _Broken(Exception):
    pass


def check_contract(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    """Raises `InputError`, naming the class that `settings` choose for `slot` and what it does wrong."""
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            _CONTRACTS.get(slot.key, _check_loss)(slot, settings, sizes)
    except Exception as error:
        reason = (
            str(error)
            if isinstance(error, _Broken)
            else f"it raised {type(error).__name__}: {error}"
        )
        raise InputError(
            f"{slot.key}: '{settings[slot.key]}' breaks its contract: {reason}."
        ) from error


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _Broken(otherwise)


def _mask() -> Tensor:
    return torch.arange(FRAMES) < torch.tensor([FRAMES, SHORT_FRAMES, FRAMES - 1])[:, None]


def _check_module(
    slot: Slot,
    settings: Settings,
    sizes: Sizes,
    call: Callable[..., Tensor],
    inputs: Tensor,
    shape: tuple[int, ...],
    padded: bool,
) -> Tensor:
    """`call(part, inputs)` runs it. With `padded`, the second clip's padding must not reach the output."""
    part = slot.build(settings, sizes)
    leaf = inputs.clone().requires_grad_()
    output = call(part, leaf)
    _require(
        tuple(output.shape) == shape, f"its output is shaped {tuple(output.shape)}, not {shape}"
    )
    _require(output.isfinite().all(), "its output is not finite")
    if output.requires_grad:
        (output * torch.rand_like(output)).sum().backward()
    gradients = [tensor.grad for tensor in (leaf, *part.parameters()) if tensor.grad is not None]
    _require(
        all(gradient.isfinite().all() for gradient in gradients), "its gradients are not finite"
    )
    _require(
        slot is ATTENTION or (leaf.grad is not None and leaf.grad.any()),
        "no gradient reaches its input",
    )

    restored = slot.build(settings, sizes)
    restored.load_state_dict(part.state_dict())
    outputs = []
    for copy in (part, restored):
        torch.manual_seed(1)
        outputs.append(call(copy, inputs))
    _require(
        torch.equal(*outputs),
        "it cannot be resumed. Keep its state in parameters or buffers, and draw from torch's generator",
    )

    if padded:
        part.eval()
        noisy = inputs.clone()
        noisy[1, SHORT_FRAMES * inputs.shape[1] // FRAMES :].uniform_(0.01, 0.99)
        kept = (1, slice(SHORT_FRAMES)) if len(shape) == 3 else (...,)
        _require(
            torch.allclose(call(part, inputs)[kept], call(part, noisy)[kept], atol=1e-5),
            "padding changes its output",
        )
    return output.detach()


def _check_probabilities(output: Tensor) -> None:
    _require(((output >= 0) & (output <= 1 + 1e-6)).all(), "its output is not between 0 and 1")


def _check_network(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    network = slot.build(settings, sizes)
    _require(
        all(isinstance(getattr(network, name, None), int) for name in ("width", "time_pool")),
        "it must set 'width' and 'time_pool'",
    )
    features = torch.rand(CLIPS, FRAMES * network.time_pool, sizes.mels)
    embeddings = torch.randn(CLIPS, FRAMES, sizes.embedding) if sizes.embedding else None
    _check_module(
        slot,
        settings,
        sizes,
        lambda part, values: part(values, _mask(), embeddings),
        features,
        (CLIPS, FRAMES, network.width),
        True,
    )
    alone = network.eval()(
        features[:1, : network.time_pool], None, None if embeddings is None else embeddings[:1, :1]
    )
    _require(
        alone.shape == (1, 1, network.width),
        f"one frame without a mask gives the shape {tuple(alone.shape)}",
    )


def _check_attention(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    hidden, shape = torch.randn(CLIPS, FRAMES, sizes.hidden), (CLIPS, FRAMES, sizes.classes)
    weights = _check_module(
        slot, settings, sizes, lambda part, values: part(values, _mask()), hidden, shape, True
    )
    _require((weights[_mask()] > 0).all(), "its weights are not all positive")


def _check_pooling(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    probabilities, weights = torch.rand(2, CLIPS, FRAMES, sizes.classes) * 0.9 + 0.05
    weights = weights * _mask()[..., None]
    probabilities[1, SHORT_FRAMES:] = 0
    _check_probabilities(
        _check_module(
            slot,
            settings,
            sizes,
            lambda part, values: part(values, weights),
            probabilities,
            (CLIPS, sizes.classes),
            True,
        )
    )
    part = slot.build(settings, sizes).eval()
    alone = part(probabilities[1:2, :SHORT_FRAMES], weights[1:2, :SHORT_FRAMES])
    _require(
        torch.allclose(alone, part(probabilities, weights)[1:2], atol=1e-5),
        "padding changes its output",
    )
    _check_probabilities(part(probabilities[:, :1], weights[:, :1]))


def _check_loss(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    probabilities, targets = torch.rand(2, CLIPS, FRAMES, sizes.classes)
    # A sigmoid in fp32 reaches both ends.
    probabilities[0, :2] = torch.tensor([0.0, 1.0])[:, None]
    weights = _mask()[..., None].float()
    _check_module(
        slot,
        settings,
        sizes,
        lambda part, values: part(values, targets.round(), weights),
        probabilities,
        (),
        True,
    )


def _check_crowd(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    logits, annotators = (
        torch.randn(CLIPS, FRAMES, sizes.classes),
        torch.arange(CLIPS) % sizes.annotators,
    )
    _check_probabilities(
        _check_module(
            slot,
            settings,
            sizes,
            lambda part, values: part(values, annotators),
            logits,
            tuple(logits.shape),
            False,
        )
    )


def _check_augmentation(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    labels = torch.rand(2, FRAMES, sizes.classes).round() * _mask()[:2, :, None]
    embeddings = torch.randn(CLIPS, FRAMES, sizes.embedding) if sizes.embedding else None
    pair = torch.arange(2)
    batch = Batch(
        torch.randn(CLIPS, 2 * FRAMES, sizes.mels),
        embeddings,
        _mask(),
        True,
        2,
        labels,
        pair,
        pair * 0,
        torch.ones(2),
        labels[:1, 0],
    )
    part, restored = slot.build(settings, sizes), slot.build(settings, sizes)
    part(batch, np.random.default_rng(0))
    restored.load_state_dict(part.state_dict())
    results = []
    for copy in (part, restored):
        torch.manual_seed(1)
        results.append(copy(batch, np.random.default_rng(1)))
    first, second = results
    _require(isinstance(first, Batch), "it must return a Batch")
    same_shapes = all(
        getattr(first, name).shape == getattr(batch, name).shape
        for name in ("decibels", "mask", "tags")
    )
    _require(
        same_shapes and first.labels.shape == (len(first.label_clips), *labels.shape[1:]),
        "it changes the batch's shapes",
    )
    _require(first.decibels.isfinite().all(), "its features are not finite")
    _require(
        not first.labels[~first.mask[first.label_clips]].any(), "it moves labels into the padding"
    )
    _require(
        torch.equal(first.decibels, second.decibels),
        "it cannot be resumed. Draw from the generator that it is given",
    )


def _check_post(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    processor = slot.build(settings, 0.064)
    choices = processor.choices()
    _require(
        choices and json.loads(json.dumps(choices)) == choices,
        "its choices must be a list that JSON keeps as it is",
    )
    scores, tags = np.random.default_rng(0).random((2, CLIPS, FRAMES), dtype=np.float32)
    for choice in choices:
        processed = processor.process(scores.copy(), tags, choice)
        _require(
            processed.shape == scores.shape and np.isfinite(processed).all(),
            "its output must be finite and shaped as its input",
        )
        _require(
            np.allclose(processor.process(scores[1:2].copy(), tags[1:2], choice), processed[1:2]),
            "one clip changes another's scores",
        )
        _require(
            processor.process(scores[:, :1].copy(), tags[:, :1], choice).shape == (CLIPS, 1),
            "it fails on a clip of one frame",
        )


_CONTRACTS = {
    NETWORK.key: _check_network,
    ATTENTION.key: _check_attention,
    POOLING.key: _check_pooling,
    CROWD.key: _check_crowd,
    CUSTOM_AUGMENTATION.key: _check_augmentation,
    POST.key: _check_post,
}
