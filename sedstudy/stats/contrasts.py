"""Contrasts: weighted sums of runs' scores, each with its way of telling how noisy runs are.

`noise` takes (run, column) values. It gives the variance of the contrast in each column, and the
degrees of freedom of that estimate in the first. With no degrees, the noise is unknown.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sedstudy.metrics.events import Floats, Ints


class Noise(NamedTuple):
    """How much a contrast would vary if all its runs were trained again."""

    variances: Floats
    degrees: float


class Contrast(Protocol):
    """A difference or an effect."""

    @property
    def weights(self) -> Floats:
        """Of each run."""

    def noise(self, values: Floats) -> Noise:
        """Estimates the contrast's variance from the scatter among its runs."""


@dataclass(frozen=True)
class Independent:
    """Every run has luck of its own, and each configuration its own spread (Welch)."""

    weights: Floats
    configurations: Ints
    """Of each run. The runs of one configuration have equal weights."""

    def noise(self, values: Floats) -> Noise:
        """Adds up the configurations' variances, with Satterthwaite's degrees of freedom."""
        parts = []
        degrees = []
        for configuration in np.unique(self.configurations[self.weights != 0]):
            own = self.configurations == configuration
            if own.sum() < 2:
                return Noise(np.zeros(values.shape[1]), 0)
            parts.append(values[own].var(0, ddof=1) * (self.weights[own] ** 2).sum())
            degrees.append(own.sum() - 1)
        variances = np.sum(parts, 0)
        divisor = (np.array(parts)[:, 0] ** 2 / degrees).sum()
        return Noise(variances, variances[0] ** 2 / divisor if divisor else sum(degrees))


@dataclass(frozen=True)
class Paired:
    """Runs that share a seed or a fold share luck, so the contrast is taken within each block."""

    weights: Floats
    blocks: Ints
    """Of each run, counted from 0. Every block has the same weights."""

    def noise(self, values: Floats) -> Noise:
        """Takes the variance of the blocks' own contrasts."""
        count = int(self.blocks.max()) + 1
        in_block = self.blocks == np.arange(count)[:, None]
        by_block = count * (in_block * self.weights) @ values
        return Noise(by_block.var(0, ddof=1) / count, count - 1)


@dataclass(frozen=True)
class Fitted:
    """A term of a linear model, whose residuals stand in for repeated runs."""

    weights: Floats
    design: Floats
    """(run, term), of full rank."""

    def noise(self, values: Floats) -> Noise:
        """Takes the variance of the residuals."""
        residuals = values - self.design @ np.linalg.lstsq(self.design, values, rcond=None)[0]
        degrees = self.design.shape[0] - self.design.shape[1]
        return Noise((residuals**2).sum(0) / degrees * (self.weights**2).sum(), degrees)


def difference_weights(own: int, reference: int) -> Floats:
    """The weights of one mean less another, given how many runs each has, in that order."""
    return np.repeat([1 / own, -1 / reference], [own, reference])


def independent_difference(own: int, reference: int) -> Independent:
    """One mean less another, where no run has anything in common with a run of the other."""
    return Independent(difference_weights(own, reference), np.repeat([0, 1], [own, reference]))


def paired_difference(pairs: int) -> Paired:
    """One mean less another, where the two have the same seeds in the same order."""
    return Paired(difference_weights(pairs, pairs), np.tile(np.arange(pairs), 2))


def two_level_design(factors: int, most_runs: int) -> list[Sequence[bool]]:
    """Gives each run's factors, so that no main effect is mixed up with another or with a pair.

    It is the largest such design within `most_runs`, repeated as often as it fits. It is empty
    if there is none, which takes twice as many runs as factors.
    """
    if most_runs < 2:
        return []
    bits = min(most_runs.bit_length() - 1, factors)
    # Columns that multiply an odd number of basic factors make a design of resolution IV.
    odd = [mask for mask in range(2**bits) if mask.bit_count() % 2]
    masks = sorted(odd, key=lambda mask: (mask.bit_count() > 1, -mask.bit_count()))[:factors]
    if len(masks) < factors:
        return []
    rows = [[(row & mask).bit_count() % 2 == 1 for mask in masks] for row in range(2**bits)]
    return [*rows] * (most_runs // len(rows))
