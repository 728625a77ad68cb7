import pytest
import torch
from plain_recipe import PlainCrnn

from sedstudy.models.base import Sizes
from sedstudy.models.detector import Detector


@pytest.mark.parametrize(
    ("bf16", "output_tolerance", "gradient_tolerance"), [(False, 1e-5, 1e-3), (True, 0.02, 0.1)]
)
def test_outputs_and_gradients_match_the_plain_recipe(bf16, output_tolerance, gradient_tolerance):
    torch.manual_seed(0)
    fast = Detector({"model.dropout": 0, "input.scaling": "dcase"}, Sizes(10, 128))
    plain = PlainCrnn(dropout=0)
    for ours, theirs in zip(fast.parameters(), plain.parameters(), strict=True):
        theirs.data.copy_(ours)
    decibels, targets = torch.randn(4, 64, 128) * 15, torch.rand(4, 16, 10).round()
    results = []
    for model, (frames, tags) in (
        (fast, fast(decibels, bf16=bf16)[1:3]),
        (plain, plain(10 ** (decibels / 20))),
    ):
        loss = torch.nn.functional.binary_cross_entropy(frames, targets) + tags.square().mean()
        results.append(
            (
                frames,
                tags,
                torch.cat(
                    [
                        gradient.flatten()
                        for gradient in torch.autograd.grad(loss, list(model.parameters()))
                    ]
                ),
            )
        )
    (frames, tags, gradients), (plain_frames, plain_tags, plain_gradients) = results
    assert frames.dtype == tags.dtype == torch.float32
    torch.testing.assert_close(
        (frames, tags), (plain_frames, plain_tags), atol=output_tolerance, rtol=0
    )
    assert (gradients - plain_gradients).norm() < gradient_tolerance * plain_gradients.norm()
