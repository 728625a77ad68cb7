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
    """Gathers from the memory-mapped cache."""

    def __init__(self, arrays: Callable[[int], NDArray[Any]], device: torch.device) -> None:
        self.arrays, self.device = arrays, device

    def gather(self, clips: NDArray[np.int64], rows: NDArray[np.int64]) -> Tensor:
        """`rows` is (clip, row)."""
        return to_device(
            np.stack(
                [self.arrays(clip).take(own, 0) for clip, own in zip(clips, rows, strict=True)]
            ),
            self.device,
        )


class DeviceRows:
    """Holds every clip's rows on the device, so that a step sends only their indexes."""

    def __init__(
        self, arrays: Callable[[int], NDArray[Any]], lengths: Sequence[int], device: torch.device
    ) -> None:
        self.starts = np.cumsum([0, *lengths])
        first = torch.from_numpy(arrays(0).copy())
        self.rows = first.new_empty(int(self.starts[-1]), first.shape[1], device=device)
        for clip in range(len(lengths)):
            self.rows[self.starts[clip] : self.starts[clip + 1]] = torch.from_numpy(
                arrays(clip).copy()
            )

    def gather(self, clips: NDArray[np.int64], rows: NDArray[np.int64]) -> Tensor:
        return self.rows[to_device(self.starts[clips, None] + rows, self.rows.device)]


def rows_for(
    arrays: Callable[[int], NDArray[Any]],
    lengths: Sequence[int],
    device: torch.device,
    gpu_share: float,
) -> HostRows | DeviceRows:
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        if sum(lengths) * arrays(0)[0].nbytes <= RESIDENT_SHARE * min(free, gpu_share * total):
            return DeviceRows(arrays, lengths, device)
    return HostRows(arrays, device)


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """Prepares the next item in a thread while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = pool.submit(lambda: next(items, None))
            yield item
