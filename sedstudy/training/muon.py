"""Muon: momentum whose update of each weight matrix is made nearly orthogonal.

See Jordan et al., 2024, and for the update's scale Liu et al., arXiv 2502.16982. torch's own Muon
takes no convolution kernels, and computes in bfloat16, which most CPUs only emulate.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
NEWTON_SCHULZ_STEPS = 5
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
ADAM_UPDATE_SIZE = 0.2
"""The usual root mean square of Adam's update, which Muon's is scaled to."""


def hidden_matrices(network: nn.Module) -> list[nn.Parameter]:
    """Finds the weights that suit Muon: all matrices and kernels but those of one input."""
    return [weight for weight in network.parameters() if weight.ndim > 1 and weight.shape[1] > 1]


class Muon(torch.optim.Optimizer):
    """Takes groups as torch's optimizers do. Each needs `lr` and `weight_decay`."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, defaults={})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Moves every weight that has a gradient."""
        for group in self.param_groups:
            # Matrices of one shape are done together, which saves many small operations.
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                directions = torch.stack([self._direction(weight) for weight in weights]).flatten(2)
                size = ADAM_UPDATE_SIZE * math.sqrt(max(directions.shape[1:]))
                for weight, update in zip(weights, orthogonalised(directions), strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * size)

    def _direction(self, weight: Any) -> Tensor:
        """The gradient with Nesterov's momentum."""
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        momentum = state["momentum"].mul_(MOMENTUM).add_(weight.grad)
        return weight.grad.add(momentum, alpha=MOMENTUM)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Brings the singular values of each of (matrix, row, column) close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    values = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = values @ values.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        values = torch.baddbmm(values, polynomial, values, beta=linear)
    return values
