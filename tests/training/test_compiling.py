"""The compiled step, traced by torch's real compiler but not turned into machine code."""

import dataclasses

import numpy as np
import torch
from studies import Quiet, plan_for, write_space
from torch._dynamo.testing import CompileCounterWithBackend

from sedstudy.training import compiling
from sedstudy.training.built_in import BuiltInTrainer

SETTINGS = {
    "crowd.type": "matrix",
    "loss.strong.type": "balanced",
    "loss.weak.from_strong": True,
    "loss.consistency.weight": 2,
    "model.dropout": 0,
    "model.rnn_layers": 1,
    "train.precision": "fp32",
    "train.steps_per_epoch": 8,
}


def cut_short(batch):
    """The batch with its last clip half as long."""
    mask = batch.mask.clone()
    mask[-1, mask.shape[1] // 2 :] = False
    return dataclasses.replace(batch, mask=mask, padded=True)


def test_one_compilation_serves_every_batch_and_gives_the_plain_gradients(
    corpus, tmp_path, monkeypatch
):
    compiler = CompileCounterWithBackend("aot_eager")
    monkeypatch.setattr(compiling, "BACKEND", compiler)
    plan = plan_for(write_space(tmp_path, SETTINGS | {"train.compile": True}), corpus)
    trainer = BuiltInTrainer(plan.space.baseline.settings, plan.trial_data(Quiet()))
    model = trainer.model
    weights = [*model.student.parameters(), *model.crowd.parameters()]
    random = np.random.default_rng(0)
    kinds = set()
    graphs = []
    for number, batch in enumerate(trainer.batches.epoch(1)):
        batch = model.augment(cut_short(batch) if number % 2 else batch, random)
        kinds.add((batch.padded, len(batch.labels)))
        results = []
        for losses in (model.compiled_losses, model.losses):
            own = losses(batch, (number + 1) / 8)
            results.append([own, *torch.autograd.grad(own.sum(), weights)])
        torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)
        graphs.append(compiler.frame_count)
    assert len(kinds) > 3 and graphs[0] > 0 and graphs == [graphs[0]] * 8
    traced = [str(node.target) for graph in compiler.graphs for node in graph.graph.nodes]
    assert sum("conv2d" in name for name in traced) == 2 * len(model.student.network.blocks)

    assert np.isfinite(list(trainer.train_epoch(1).values())).all()
    trainer.score(plan.dataset.parts["validation"])
    assert compiler.frame_count == graphs[0]
