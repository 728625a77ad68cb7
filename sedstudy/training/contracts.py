"""The contracts that a plug-in must keep: shapes, padding, gradients and resuming.

Built-in parts keep the same. Each check runs the part on a small made-up batch.
"""

import json
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sedstudy.errors import InputError
from sedstudy.models.attention import ATTENTION
from sedstudy.models.augmentations import CUSTOM_AUGMENTATION
from sedstudy.models.base import Sizes
from sedstudy.models.batch import Batch
from sedstudy.models.crnn import NETWORK
from sedstudy.models.crowd import CROWD
from sedstudy.models.pooling import POOLING
from sedstudy.options import Settings, Slot
from sedstudy.scoring.postprocessing import POST

CLIPS = 3
FRAMES = 40
SHORT_FRAMES = 9
"""The length of the second clip. The rest of its frames are padding."""


class _Broken(Exception):
    """A part breaks its contract. The message says how."""


def check_contract(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    """Tests the class that `settings` choose for `slot` against that slot's contract.

    Raises:
        InputError: The class breaks the contract. The message names it and what it does wrong.
    """
    check = _CONTRACTS.get(slot.key, _check_loss)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            check(slot, settings, sizes)
    except Exception as error:
        if isinstance(error, _Broken):
            reason = str(error)
        else:
            reason = f"it raised {type(error).__name__}: {error}"
        raise InputError(
            f"{slot.key}: '{settings[slot.key]}' breaks its contract: {reason}."
        ) from error


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _Broken(otherwise)


def _mask() -> Tensor:
    """The made-up batch's (clip, frame) mask, false on padding."""
    lengths = torch.tensor([FRAMES, SHORT_FRAMES, FRAMES - 1])
    return torch.arange(FRAMES) < lengths[:, None]


def _check_module(
    slot: Slot,
    settings: Settings,
    sizes: Sizes,
    *,
    call: Callable[..., Tensor],
    inputs: Tensor,
    shape: tuple[int, ...],
    padded: bool,
) -> Tensor:
    """Runs the checks that parts from tensors to tensors share, and returns the part's output.

    Args:
        call: Runs the part, as `call(part, inputs)`.
        inputs: The tensor that gradients must reach.
        shape: The shape that the output must have.
        padded: Whether to check that the second clip's padding does not reach the output.
    """
    part = slot.build(settings, sizes)
    leaf = inputs.clone().requires_grad_()
    output = call(part, leaf)
    found = tuple(output.shape)
    _require(found == shape, f"its output is shaped {found}, not {shape}")
    _require(output.isfinite().all(), "its output is not finite")

    if output.requires_grad:
        (output * torch.rand_like(output)).sum().backward()
    for tensor in (leaf, *part.parameters()):
        if tensor.grad is not None:
            _require(tensor.grad.isfinite().all(), "its gradients are not finite")
    # An attention may ignore its input, as equal weights do.
    if slot is not ATTENTION:
        _require(leaf.grad is not None and leaf.grad.any(), "no gradient reaches its input")

    restored = slot.build(settings, sizes)
    restored.load_state_dict(part.state_dict())
    outputs = []
    for copy in (part, restored):
        torch.manual_seed(1)
        outputs.append(call(copy, inputs))
    _require(
        torch.equal(*outputs),
        "it cannot be resumed. Keep its state in parameters or buffers, "
        "and draw from torch's generator",
    )

    if padded:
        part.eval()
        noisy = inputs.clone()
        padding_start = SHORT_FRAMES * inputs.shape[1] // FRAMES
        noisy[1, padding_start:].uniform_(0.01, 0.99)
        # Of an output per frame, only the second clip's own frames are compared.
        kept = (1, slice(SHORT_FRAMES)) if len(shape) == 3 else (...,)
        without_noise = call(part, inputs)[kept]
        with_noise = call(part, noisy)[kept]
        _require(torch.allclose(without_noise, with_noise, atol=1e-5), "padding changes its output")
    return output.detach()


def _check_probabilities(output: Tensor) -> None:
    in_range = (output >= 0) & (output <= 1 + 1e-6)
    _require(in_range.all(), "its output is not between 0 and 1")


def _check_network(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    network = slot.build(settings, sizes)
    for name in ("width", "time_pool"):
        is_set = isinstance(getattr(network, name, None), int)
        _require(is_set, "it must set 'width' and 'time_pool'")
    features = torch.rand(CLIPS, FRAMES * network.time_pool, sizes.mels)
    embeddings = torch.randn(CLIPS, FRAMES, sizes.embedding) if sizes.embedding else None
    _check_module(
        slot,
        settings,
        sizes,
        call=lambda part, values: part(values, _mask(), embeddings),
        inputs=features,
        shape=(CLIPS, FRAMES, network.width),
        padded=True,
    )
    one_frame = features[:1, : network.time_pool]
    one_embedding = None if embeddings is None else embeddings[:1, :1]
    alone = network.eval()(one_frame, None, one_embedding)
    _require(
        alone.shape == (1, 1, network.width),
        f"one frame without a mask gives the shape {tuple(alone.shape)}",
    )


def _check_attention(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    weights = _check_module(
        slot,
        settings,
        sizes,
        call=lambda part, values: part(values, _mask()),
        inputs=torch.randn(CLIPS, FRAMES, sizes.hidden),
        shape=(CLIPS, FRAMES, sizes.classes),
        padded=True,
    )
    _require((weights[_mask()] > 0).all(), "its weights are not all positive")


def _check_pooling(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    probabilities, weights = torch.rand(2, CLIPS, FRAMES, sizes.classes) * 0.9 + 0.05
    weights = weights * _mask()[..., None]
    probabilities[1, SHORT_FRAMES:] = 0
    pooled = _check_module(
        slot,
        settings,
        sizes,
        call=lambda part, values: part(values, weights),
        inputs=probabilities,
        shape=(CLIPS, sizes.classes),
        padded=True,
    )
    _check_probabilities(pooled)
    part = slot.build(settings, sizes).eval()
    alone = part(probabilities[1:2, :SHORT_FRAMES], weights[1:2, :SHORT_FRAMES])
    in_batch = part(probabilities, weights)[1:2]
    _require(torch.allclose(alone, in_batch, atol=1e-5), "padding changes its output")
    of_one_frame = part(probabilities[:, :1], weights[:, :1])
    _check_probabilities(of_one_frame)


def _check_loss(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    probabilities, targets = torch.rand(2, CLIPS, FRAMES, sizes.classes)
    # A sigmoid in fp32 reaches both ends.
    probabilities[0, :2] = torch.tensor([0.0, 1.0])[:, None]
    weights = _mask()[..., None].float()
    _check_module(
        slot,
        settings,
        sizes,
        call=lambda part, values: part(values, targets.round(), weights),
        inputs=probabilities,
        shape=(),
        padded=True,
    )


def _check_crowd(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    logits = torch.randn(CLIPS, FRAMES, sizes.classes)
    annotators = torch.arange(CLIPS) % sizes.annotators
    probabilities = _check_module(
        slot,
        settings,
        sizes,
        call=lambda part, values: part(values, annotators),
        inputs=logits,
        shape=tuple(logits.shape),
        padded=False,
    )
    _check_probabilities(probabilities)


def _made_up_batch(sizes: Sizes) -> Batch:
    """Two strong clips and a weak one."""
    labels = torch.rand(2, FRAMES, sizes.classes).round() * _mask()[:2, :, None]
    embeddings = torch.randn(CLIPS, FRAMES, sizes.embedding) if sizes.embedding else None
    return Batch(
        decibels=torch.randn(CLIPS, 2 * FRAMES, sizes.mels),
        embeddings=embeddings,
        mask=_mask(),
        padded=True,
        strong_clips=2,
        labels=labels,
        label_clips=torch.arange(2),
        label_annotators=torch.zeros(2, dtype=torch.int64),
        label_shares=torch.ones(2),
        tags=labels[:1, 0],
    )


def _check_augmentation(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    batch = _made_up_batch(sizes)
    part = slot.build(settings, sizes)
    restored = slot.build(settings, sizes)
    part(batch, np.random.default_rng(0))
    restored.load_state_dict(part.state_dict())
    results = []
    for copy in (part, restored):
        torch.manual_seed(1)
        results.append(copy(batch, np.random.default_rng(1)))
    first, second = results

    _require(isinstance(first, Batch), "it must return a Batch")
    same_shapes = (
        first.decibels.shape == batch.decibels.shape
        and first.mask.shape == batch.mask.shape
        and first.tags.shape == batch.tags.shape
        and first.labels.shape == (len(first.label_clips), *batch.labels.shape[1:])
    )
    _require(same_shapes, "it changes the batch's shapes")
    _require(first.decibels.isfinite().all(), "its features are not finite")
    padding = ~first.mask[first.label_clips]
    _require(not first.labels[padding].any(), "it moves labels into the padding")
    _require(
        torch.equal(first.decibels, second.decibels),
        "it cannot be resumed. Draw from the generator that it is given",
    )


def _check_post(slot: Slot, settings: Settings, sizes: Sizes) -> None:
    frame_seconds = 0.064
    processor = slot.build(settings, frame_seconds)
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
        alone = processor.process(scores[1:2].copy(), tags[1:2], choice)
        _require(np.allclose(alone, processed[1:2]), "one clip changes another's scores")
        of_one_frame = processor.process(scores[:, :1].copy(), tags[:, :1], choice)
        _require(of_one_frame.shape == (CLIPS, 1), "it fails on a clip of one frame")


# The two slots that are not listed here are losses.
_CONTRACTS = {
    NETWORK.key: _check_network,
    ATTENTION.key: _check_attention,
    POOLING.key: _check_pooling,
    CROWD.key: _check_crowd,
    CUSTOM_AUGMENTATION.key: _check_augmentation,
    POST.key: _check_post,
}
