"""These tests need only torch and numpy.

`python -m unittest discover -s tests/cuda` runs them on a bare GPU machine.
"""

import copy
import unittest
import warnings

import numpy as np
import torch

from sedstudy.models.augmentations import AUGMENTATIONS
from sedstudy.models.base import Sizes
from sedstudy.models.batch import Batch
from sedstudy.models.detector import Detector
from sedstudy.training import feeding
from sedstudy.training.step import MeanTeacher

SIZES = Sizes(classes=4, mels=32, annotators=2)
SETTINGS = {
    "model.filters": [8, 16, 16],
    "model.rnn_size": 16,
    "model.dropout": 0.0,
    "crowd.type": "matrix",
    "eval.model": "average",
    "optimizer.warmup": 0,
}
CUDA = torch.device("cuda")


def make_batch():
    torch.manual_seed(0)
    mask, clips = (
        torch.arange(20) < torch.tensor([20, 11, 20, 20, 7, 20])[:, None],
        torch.tensor([0, 0, 1]),
    )
    labels = torch.rand(3, 20, 4).round() * mask[clips, :, None]
    parts = (
        torch.randn(6, 80, 32) * 10,
        None,
        mask,
        True,
        2,
        labels,
        clips,
        torch.tensor([0, 1, -1]),
        torch.ones(3),
        torch.rand(2, 4).round(),
    )
    return Batch(*(part.to(CUDA) if isinstance(part, torch.Tensor) else part for part in parts))


@unittest.skipUnless(torch.cuda.is_available(), "no CUDA device")
class OnCuda(unittest.TestCase):
    def test_outputs_and_gradients_equal_the_cpus(self):
        batch, on_cpu, results = make_batch(), Detector(SETTINGS, SIZES), []
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            for detector, device in ((copy.deepcopy(on_cpu).cuda(), "cuda"), (on_cpu, "cpu")):
                tags = detector(batch.decibels.to(device), batch.mask.to(device)).tags
                results.append(
                    [
                        tensor.cpu()
                        for tensor in (
                            tags,
                            *torch.autograd.grad(tags.sum(), list(detector.parameters())),
                        )
                    ]
                )
        torch.testing.assert_close(*results, atol=1e-3, rtol=1e-2)

    def test_a_step_never_waits_for_the_gpu(self):
        augmented = {f"{prefix}.probability": 1 for prefix in AUGMENTATIONS} | {
            "loss.strong.type": "balanced"
        }
        model, batch, random = (
            MeanTeacher(SETTINGS | augmented, SIZES, CUDA),
            make_batch(),
            np.random.default_rng(0),
        )
        model.step(batch, random, 1, 10)
        self.addCleanup(torch.cuda.set_sync_debug_mode, "default")
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.set_sync_debug_mode("error")
        losses = model.step(batch, random, 2, 10)
        torch.cuda.set_sync_debug_mode("default")
        self.assertTrue(losses.isfinite().all())

    def test_mixed_precision_learns(self):
        model, batch = (
            MeanTeacher(
                SETTINGS | {"augment.mixup.probability": 0, "optimizer.lr": 0.01}, SIZES, CUDA
            ),
            make_batch(),
        )
        losses = [
            model.step(batch, np.random.default_rng(0), number, 80)[0].item()
            for number in range(1, 81)
        ]
        self.assertLess(losses[-1], 0.7 * losses[0])

    def test_features_are_the_same_resident_or_streamed(self):
        arrays = [np.arange(length * 3, dtype=np.int16).reshape(length, 3) for length in (4, 9)]
        resident, streamed = (
            feeding.rows_for(arrays.__getitem__, [4, 9], CUDA, share) for share in (1, 1e-12)
        )
        self.assertEqual([type(resident), type(streamed)], [feeding.DeviceRows, feeding.HostRows])
        request = (np.array([1, 0]), np.array([[7, 8], [0, 3]]))
        self.assertTrue(torch.equal(resident.gather(*request), streamed.gather(*request)))
