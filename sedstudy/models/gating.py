"""A block's gate, dropout and average pooling as one CPU operation.

Done one after another, they stream activations of up to 120 MB through memory a dozen times. Here each chunk
stays in the cache for all of them, and the backward pass recomputes the gate instead of storing it.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from sedstudy.models.dropout import random_keeps

CHUNK_VALUES_PER_THREAD = 1 << 18
MASK_OFFSETS = 1 << 15


def gate_drop_pool(
    values: Tensor, gate: torch.nn.Linear, rate: float, pool: tuple[int, int]
) -> Tensor:
    """`values` is (clip, time, frequency, channel). The result is `pool` times smaller."""
    clips, times, bins, channels = values.shape
    times, bins = times // pool[0], bins // pool[1]
    cells = values[:, : times * pool[0], : bins * pool[1]].reshape(
        clips * times, pool[0], bins, pool[1], channels
    )
    return _GateDropPool.apply(cells, gate.weight, gate.bias, rate).view(
        clips, times, bins, channels
    )


def _chunks(cells: Tensor, context: Any) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Each chunk's rows, its values as (position, channel), and its dropout mask."""
    for start, offset in zip(range(0, len(cells), context.rows), context.offsets, strict=True):
        rows = slice(start, start + context.rows)
        values = cells[rows].flatten(0, 3)
        yield rows, values, context.masks[offset : offset + values.numel()].view_as(values)


class _GateDropPool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, cells: Tensor, weight: Tensor, bias: Tensor, rate: float) -> Tensor:
        row_size = cells[0].numel()
        context.rows = min(
            max(CHUNK_VALUES_PER_THREAD * torch.get_num_threads() // row_size, 1), len(cells)
        )
        # Drawing a mask costs more than the convolution, so the chunks read one fresh draw at random offsets.
        chunk_count, drawn = -(-len(cells) // context.rows), context.rows * row_size + MASK_OFFSETS
        context.masks = (random_keeps(drawn, rate) if rate else torch.ones(drawn)).to(cells.dtype)
        context.offsets = (
            torch.randint(MASK_OFFSETS, (chunk_count,)).tolist() if rate else [0] * chunk_count
        )
        context.scale = 1 / ((1 - rate) * cells.shape[1] * cells.shape[3])
        weight, bias = ((part * context.scale).to(cells.dtype) for part in (weight, bias))
        pooled = cells.new_empty(len(cells), cells.shape[2], cells.shape[4])
        for rows, values, mask in _chunks(cells, context):
            gated = (
                torch.addmm(bias, values, weight.T)
                .mul_(values.sigmoid())
                .mul_(mask)
                .view_as(cells[rows])
            )
            _sum_into(pooled[rows], _sum_into(gated[:, 0], gated.unbind(1)).unbind(2))
        context.save_for_backward(cells, weight, bias)
        return pooled

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        cells, weight, bias = context.saved_tensors
        exact = torch.promote_types(cells.dtype, torch.float32)
        of_cells = torch.empty_like(cells, memory_format=torch.contiguous_format)
        of_weight, of_bias = (
            torch.zeros_like(weight, dtype=exact),
            torch.zeros_like(bias, dtype=exact),
        )
        for rows, values, mask in _chunks(cells, context):
            spread = torch.stack([gradient[rows]] * cells.shape[3], 2)[:, None]
            of_gated = (mask.view_as(cells[rows]) * spread).view_as(values)
            sigmoid = values.sigmoid()
            through_sigmoid = torch.ops.aten.sigmoid_backward(
                torch.addmm(bias, values, weight.T).mul_(of_gated), sigmoid
            )
            of_linear = of_gated.mul_(sigmoid)
            torch.add(through_sigmoid, of_linear @ weight, out=of_cells[rows].view_as(values))
            of_weight += of_linear.T @ values
            of_bias += (
                of_linear.view(len(spread), -1).sum(0).view(-1, len(bias)).sum(0, dtype=exact)
            )
        return of_cells, of_weight * context.scale, of_bias * context.scale, None


def _sum_into(total: Tensor, parts: tuple[Tensor, ...]) -> Tensor:
    if len(parts) == 1:
        return total.copy_(parts[0])
    torch.add(parts[0], parts[1], out=total)
    for part in parts[2:]:
        total += part
    return total
