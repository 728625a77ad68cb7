"""Pretrained embeddings, averaged onto a regular grid in time.

They come from the user's arrays or from a frozen Hugging Face encoder.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sedstudy.errors import InputError
from sedstudy.options import IdleFields, Situation, option

# The values of `embeddings.source` that name no encoder.
NONE = "none"
ARRAYS = "arrays"
_CELLS_PER_BLOCK = 4096


@dataclass(frozen=True)
class EmbeddingOptions:
    """The options under `embeddings.`."""

    source: str = option(
        NONE,
        "`none`, `arrays` for those that the dataset file names, "
        "or a Hugging Face audio encoder's name or folder.",
    )
    layer: int = option(-1, "The encoder's layer, from 0, or from the end if negative.")
    frame_seconds: float = option(
        0.064, "The grid that embeddings are averaged onto and cached at.", ge=0.005, le=10
    )

    def idle(self, situation: Situation) -> IdleFields:
        """Yields the options that cannot act, each with the reason."""
        if self.source == NONE:
            yield "layer", "there are no embeddings"
            yield "frame_seconds", "there are no embeddings"
        elif self.source == ARRAYS:
            yield "layer", "there is no encoder"


def onto_grid(rows: NDArray[Any], edges: NDArray[Any], grid: NDArray[Any]) -> NDArray[np.float16]:
    """Averages embeddings over each cell of a grid in time.

    Args:
        rows: (row, size) embeddings.
        edges: (row + 1,), the times between which the rows lie.
        grid: (cell + 1,), the times between which the cells lie.

    Returns:
        (cell, size), clipped to what float16 holds.
    """
    # A cell's mean is the rise of the rows' integral across it, over its length.
    totals = np.cumsum(rows * np.diff(edges)[:, None], axis=0, dtype=np.float64)
    integral_at_edges = np.vstack([np.zeros(rows.shape[1]), totals])
    within = np.clip(np.searchsorted(edges, grid, "right") - 1, 0, len(rows) - 1)
    past_edge = grid - edges[within]
    integral = integral_at_edges[within] + past_edge[:, None] * rows[within]
    means = np.diff(integral, axis=0) / np.diff(grid)[:, None]
    largest = np.finfo(np.float16).max
    return np.clip(means, -largest, largest).astype(np.float16)


def cell_edges(seconds: float, frame_seconds: float) -> NDArray[Any]:
    """The edges of cells of `frame_seconds`. The last cell ends at `seconds`."""
    cells = max(math.ceil(seconds / frame_seconds - 1e-6), 1)
    return np.append(np.arange(cells) * frame_seconds, seconds)


def open_array(path: Path) -> NDArray[Any]:
    """Memory-maps one clip's embeddings from a `.npy` file.

    Raises:
        InputError: The file cannot be read, or is not a (time, size) array of numbers.
    """
    try:
        array = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: cannot read this clip's embeddings ({error}).") from None
    if getattr(array, "ndim", 0) != 2 or not array.size or array.dtype.kind not in "fiu":
        raise InputError(f"{path}: embeddings must be one array of numbers, shaped (time, size).")
    return array


def array_blocks(
    path: Path, seconds: float, options: EmbeddingOptions
) -> Iterator[NDArray[np.float16]]:
    """Yields a clip's embeddings from a `.npy` file, on the grid, as (cell, size) blocks.

    The array's rows are taken to span the clip's `seconds` evenly.

    Raises:
        InputError: The file is not a (time, size) array of finite numbers.
    """
    array = open_array(path)
    grid = cell_edges(seconds, options.frame_seconds)
    edges = np.linspace(0, seconds, len(array) + 1)
    for start in range(0, len(grid) - 1, _CELLS_PER_BLOCK):
        cells = grid[start : start + _CELLS_PER_BLOCK + 1]
        first = np.searchsorted(edges, cells[0], "right") - 1
        last = np.searchsorted(edges, cells[-1])
        if not np.isfinite(array[first:last]).all():
            raise InputError(f"{path}: the embeddings hold values that are not finite.")
        yield onto_grid(array[first:last], edges[first : last + 1], cells)
