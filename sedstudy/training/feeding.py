"""Gets feature rows to the device without making it wait."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sedstudy.models.batch import to_device

RESIDENT_SHARE = 0.25
"""Features stay on a GPU if they take no more than this share of a trial's memory there."""

T = TypeVar("T")


class HostRows:
    """Gathers each step's rows from the memory-mapped cache, and sends them to the device."""

    def __init__(self, arrays: Callable[[int], NDArray[Any]], device: torch.device) -> None:
        self.arrays = arrays
        self.device = device

    def gather(self, clips: NDArray[np.int64], rows: NDArray[np.int64]) -> Tensor:
        """Fetches some rows of some clips.

        Args:
            clips: (clip,), the clips' indexes.
            rows: (clip, row), indexes into each clip's own array.

        Returns:
            (clip, row, column), on the device.
        """
        gathered = []
        for clip, own_rows in zip(clips, rows, strict=True):
            gathered.append(self.arrays(clip).take(own_rows, 0))
        return to_device(np.stack(gathered), self.device)


class DeviceRows:
    """Holds every clip's rows on the device, so that a step sends only their indexes."""

    def __init__(
        self, arrays: Callable[[int], NDArray[Any]], lengths: Sequence[int], device: torch.device
    ) -> None:
        self.starts = np.cumsum([0, *lengths])
        first = torch.from_numpy(arrays(0).copy())
        self.rows = first.new_empty(int(self.starts[-1]), first.shape[1], device=device)
        for clip in range(len(lengths)):
            place = slice(self.starts[clip], self.starts[clip + 1])
            self.rows[place] = torch.from_numpy(arrays(clip).copy())

    def gather(self, clips: NDArray[np.int64], rows: NDArray[np.int64]) -> Tensor:
        """Fetches some rows of some clips, as `HostRows.gather` does."""
        indexes = self.starts[clips, None] + rows
        return self.rows[to_device(indexes, self.rows.device)]


def rows_for(
    arrays: Callable[[int], NDArray[Any]],
    lengths: Sequence[int],
    device: torch.device,
    gpu_share: float,
) -> HostRows | DeviceRows:
    """Keeps the features on a GPU if they fit there easily, and otherwise on the host.

    Args:
        arrays: Gives the (row, column) array of the clip with an index.
        lengths: Each clip's number of rows.
        device: Where the model trains.
        gpu_share: The share of the GPU's memory that this trial may use.
    """
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        available = min(free, gpu_share * total)
        row_bytes = arrays(0)[0].nbytes
        if sum(lengths) * row_bytes <= RESIDENT_SHARE * available:
            return DeviceRows(arrays, lengths, device)
    return HostRows(arrays, device)


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """Yields `items`, preparing the next in a thread while one is used. None ends them."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = pool.submit(lambda: next(items, None))
            yield item
