"""A bidirectional GRU whose backward direction starts at a clip's end, not in its padding."""

from typing import Any

import torch
from torch import Tensor, nn


class BiGru(nn.Module):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList(nn.GRU(inputs, size, batch_first=True) for _ in range(2))

    def forward(self, values: Tensor, mask: Tensor | None) -> Tensor:
        inputs = (values, _reverse(values, mask))
        if values.device.type == "cpu":
            ahead, behind = self._both_at_once(torch.stack([one.transpose(0, 1) for one in inputs]))
        else:
            ahead, behind = (gru(one)[0] for gru, one in zip(self.directions, inputs, strict=True))
        return torch.cat([ahead, _reverse(behind, mask)], 2)

    def _both_at_once(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """`inputs` is (direction, frame, clip, size)."""
        weight_in, weight, bias_in, bias = (
            torch.stack(pair)
            for pair in zip(*(gru.parameters() for gru in self.directions), strict=True)
        )
        projected = torch.baddbmm(bias_in[:, None], inputs.flatten(1, 2), weight_in.mT).unflatten(
            1, inputs.shape[1:3]
        )
        return (
            _Recurrence.apply(projected.transpose(0, 1), weight, bias).permute(1, 2, 0, 3).unbind()
        )


def _reverse(values: Tensor, mask: Tensor | None) -> Tensor:
    """Reverses each clip's own frames. Unlike packing, this never makes a GPU report lengths to the host."""
    if mask is None:
        return values.flip(1)
    frames = torch.arange(mask.shape[1], device=mask.device)
    source = torch.where(mask, mask.sum(1, keepdim=True) - 1 - frames, frames)
    return values.gather(1, source[..., None].expand_as(values))


class _Recurrence(torch.autograd.Function):
    """torch's GRU equations on (frame, direction, clip, size), with the derivative written out.

    On a CPU the cost of a small GRU is the number of operations per frame. This takes nine, where autograd takes
    about a hundred.
    """

    @staticmethod
    def forward(context: Any, projected: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        size = weight.shape[2]
        states = projected.new_zeros(len(projected) + 1, *projected.shape[1:3], size)
        # The reset and update gates, then the state's share of the candidate.
        gates = bias[:, None].expand(projected.shape).contiguous()
        gates[..., : 2 * size] += projected[..., : 2 * size]
        candidates = projected[..., 2 * size :].clone(memory_format=torch.contiguous_format)
        transposed = weight.mT.contiguous()
        for before, after, all_gates, sigmoids, reset, update, from_state, candidate in zip(
            states[:-1],
            states[1:],
            gates,
            gates[..., : 2 * size],
            *gates.split(size, 3),
            candidates,
            strict=True,
        ):
            all_gates.baddbmm_(before, transposed)
            sigmoids.sigmoid_()
            candidate.addcmul_(reset, from_state).tanh_()
            torch.lerp(candidate, before, update, out=after)
        context.save_for_backward(states, gates, candidates, weight)
        return states[1:]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        states, gates, candidates, weight = context.saved_tensors
        reset, update, from_state = gates.split(weight.shape[2], 3)
        # Each gate's slope does not depend on the gradient, so all frames are done at once.
        candidate_slope = (1 - update) * (1 - candidates.square())
        reset_slope = candidate_slope * from_state * reset * (1 - reset)
        update_slope = (states[:-1] - candidates) * update * (1 - update)
        of_gates = torch.stack([reset_slope, update_slope, candidate_slope * reset], 3)
        of_states = torch.cat([torch.zeros_like(gradient[:1]), gradient]).contiguous()
        steps = zip(
            of_states[:-1],
            of_states[1:],
            of_states[1:, :, :, None],
            of_gates,
            of_gates.flatten(3),
            update,
            strict=True,
        )
        for before, after, spread_after, of_gate, flat, kept in reversed(list(steps)):
            of_gate.mul_(spread_after)
            before.addcmul_(after, kept).baddbmm_(flat, weight)
        of_projected = torch.cat(
            [of_gates[..., :2, :].flatten(3), candidate_slope * of_states[1:]], 3
        )
        of_gates = of_gates.flatten(3)
        return (
            of_projected,
            torch.einsum("tdcg,tdcs->dgs", of_gates, states[:-1]),
            of_gates.sum((0, 2)),
        )
