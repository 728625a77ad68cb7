"""A bidirectional GRU whose backward direction starts at a clip's end, not in its padding."""

from typing import Any

import torch
from torch import Tensor, nn

from sedstudy.models.base import takes_cpu_shortcuts


class BiGru(nn.Module):
    """One layer of a bidirectional GRU, from `inputs` values per frame to `size` per direction."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList(nn.GRU(inputs, size, batch_first=True) for _ in range(2))

    def forward(self, values: Tensor, mask: Tensor | None) -> Tensor:
        """Runs over each clip in both directions.

        Args:
            values: (clip, frame, inputs).
            mask: (clip, frame), false on padding. None if no clip is padded.

        Returns:
            (clip, frame, 2 * size), with the forward direction first.
        """
        reversed_values = _reverse(values, mask)
        if takes_cpu_shortcuts(values):
            both = torch.stack([values.transpose(0, 1), reversed_values.transpose(0, 1)])
            ahead, behind = self._both_at_once(both)
        else:
            ahead, _ = self.directions[0](values)
            behind, _ = self.directions[1](reversed_values)
        return torch.cat([ahead, _reverse(behind, mask)], 2)

    def _both_at_once(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """Turns (direction, frame, clip, inputs) into one (clip, frame, size) per direction."""
        ahead, behind = self.directions
        pairs = zip(ahead.parameters(), behind.parameters(), strict=True)
        weight_in, weight, bias_in, bias = (torch.stack(pair) for pair in pairs)
        projected = torch.baddbmm(bias_in[:, None], inputs.flatten(1, 2), weight_in.mT)
        by_frame = projected.unflatten(1, inputs.shape[1:3]).transpose(0, 1)
        states = _Recurrence.apply(by_frame, weight, bias)
        return states.permute(1, 2, 0, 3).unbind()


def _reverse(values: Tensor, mask: Tensor | None) -> Tensor:
    """Reverses each clip's own frames, and leaves its padding in place.

    Unlike packing, this never makes a GPU report lengths to the host.
    """
    if mask is None:
        return values.flip(1)
    frames = torch.arange(mask.shape[1], device=mask.device)
    last = mask.sum(1, keepdim=True) - 1
    source = torch.where(mask, last - frames, frames)
    return values.gather(1, source[..., None].expand_as(values))


class _Recurrence(torch.autograd.Function):
    """torch's GRU equations on (frame, direction, clip, size), with the derivative written out.

    On a CPU the cost of a small GRU is the number of operations per frame. This takes nine, where
    autograd takes about a hundred. In `backward`, `of_x` is the gradient of `x`.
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
        resets, updates, from_states = gates.split(size, 3)
        steps = zip(
            states[:-1],
            states[1:],
            gates,
            gates[..., : 2 * size],
            resets,
            updates,
            from_states,
            candidates,
            strict=True,
        )
        for before, after, all_gates, sigmoids, reset, update, from_state, candidate in steps:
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
        of_sigmoids = of_gates[..., :2, :].flatten(3)
        of_candidates = candidate_slope * of_states[1:]
        of_projected = torch.cat([of_sigmoids, of_candidates], 3)
        of_gates = of_gates.flatten(3)
        # The letters are time, direction, clip, gate and state.
        of_weight = torch.einsum("tdcg,tdcs->dgs", of_gates, states[:-1])
        of_bias = of_gates.sum((0, 2))
        return of_projected, of_weight, of_bias
