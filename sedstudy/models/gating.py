"""A block's gate, dropout and average pooling as one CPU operation.

Done one after another, they stream activations of up to 120 MB through memory a dozen times. Here
each chunk stays in the cache for all of them, and the backward pass recomputes the gate instead of
storing it.
"""

import math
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
    """Computes `gate(values) * sigmoid(values)`, then dropout, then average pooling.

    Args:
        values: (clip, time, frequency, channel).
        gate: A linear layer from channels to as many channels.
        rate: The dropout rate.
        pool: The pooling over time and over frequency. What does not fill a cell is left out.

    Returns:
        (clip, time // pool[0], frequency // pool[1], channel).
    """
    clips, times, bins, channels = values.shape
    time_pool, frequency_pool = pool
    times //= time_pool
    bins //= frequency_pool
    whole_cells = values[:, : times * time_pool, : bins * frequency_pool]
    cells = whole_cells.reshape(clips * times, time_pool, bins, frequency_pool, channels)
    pooled = _GateDropPool.apply(cells, gate.weight, gate.bias, rate)
    return pooled.view(clips, times, bins, channels)


def _chunks(cells: Tensor, context: Any) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Each chunk's rows, its values as (position, channel), and its dropout mask."""
    for start, offset in zip(range(0, len(cells), context.rows), context.offsets, strict=True):
        rows = slice(start, start + context.rows)
        values = cells[rows].flatten(0, 3)
        mask = context.masks[offset : offset + values.numel()].view_as(values)
        yield rows, values, mask


class _GateDropPool(torch.autograd.Function):
    """Turns cells of (row, time pool, bin, frequency pool, channel) into (row, bin, channel).

    A row is one pooled frame of one clip. In `backward`, `of_x` is the gradient of `x`.
    """

    @staticmethod
    def forward(context: Any, cells: Tensor, weight: Tensor, bias: Tensor, rate: float) -> Tensor:
        row_count, time_pool, bins, frequency_pool, channels = cells.shape
        row_size = cells[0].numel()
        rows_in_cache = CHUNK_VALUES_PER_THREAD * torch.get_num_threads() // row_size
        context.rows = min(max(rows_in_cache, 1), row_count)
        chunk_count = math.ceil(row_count / context.rows)

        # Drawing a mask costs more than the convolution, so the chunks read one fresh draw at
        # random offsets.
        mask_size = context.rows * row_size + MASK_OFFSETS
        if rate:
            context.masks = random_keeps(mask_size, rate).to(cells.dtype)
            context.offsets = torch.randint(MASK_OFFSETS, (chunk_count,)).tolist()
        else:
            context.masks = torch.ones(mask_size).to(cells.dtype)
            context.offsets = [0] * chunk_count

        # Dropout's factor and the average's divisor go into the gate, so pooling is only a sum.
        context.scale = 1 / ((1 - rate) * time_pool * frequency_pool)
        weight = (weight * context.scale).to(cells.dtype)
        bias = (bias * context.scale).to(cells.dtype)
        pooled = cells.new_empty(row_count, bins, channels)
        for rows, values, mask in _chunks(cells, context):
            gated = torch.addmm(bias, values, weight.T)
            gated.mul_(values.sigmoid()).mul_(mask)
            gated = gated.view_as(cells[rows])
            _sum_into(gated[:, 0], gated.unbind(1))  # Over time.
            _sum_into(pooled[rows], gated[:, 0].unbind(2))  # Over frequency.
        context.save_for_backward(cells, weight, bias)
        return pooled

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        cells, weight, bias = context.saved_tensors
        exact = torch.promote_types(cells.dtype, torch.float32)
        of_cells = torch.empty_like(cells, memory_format=torch.contiguous_format)
        of_weight = torch.zeros_like(weight, dtype=exact)
        of_bias = torch.zeros_like(bias, dtype=exact)
        for rows, values, mask in _chunks(cells, context):
            # Every value of a cell gets the cell's gradient.
            spread = torch.stack([gradient[rows]] * cells.shape[3], 2)[:, None]
            of_gated = (mask.view_as(cells[rows]) * spread).view_as(values)
            sigmoid = values.sigmoid()
            of_sigmoid = torch.addmm(bias, values, weight.T).mul_(of_gated)
            through_sigmoid = torch.ops.aten.sigmoid_backward(of_sigmoid, sigmoid)
            del of_sigmoid  # Frees its place in the cache.
            of_linear = of_gated.mul_(sigmoid)
            torch.add(through_sigmoid, of_linear @ weight, out=of_cells[rows].view_as(values))
            of_weight += of_linear.T @ values
            over_rows = of_linear.view(len(spread), -1).sum(0)
            of_bias += over_rows.view(-1, len(bias)).sum(0, dtype=exact)
        return of_cells, of_weight * context.scale, of_bias * context.scale, None


def _sum_into(total: Tensor, parts: tuple[Tensor, ...]) -> None:
    """Overwrites `total` with the sum of `parts`. It may be the first of them."""
    if len(parts) == 1:
        total.copy_(parts[0])
        return
    torch.add(parts[0], parts[1], out=total)
    for part in parts[2:]:
        total += part
