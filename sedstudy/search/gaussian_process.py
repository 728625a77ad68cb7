"""Gaussian process regression whose covariance is a weighted sum of given parts."""

import numpy as np
import scipy.optimize
from threadpoolctl import ThreadpoolController

from sedstudy.metrics.events import Floats

PRIOR_SPREAD = 1.2
"""Of a weight's logarithm. A weight may well be three times its usual value, or a third."""
MOST_ITERATIONS = 25
LOG_LIMIT = 7

on_one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")
"""A decorator. On matrices this small, threads that wait for busy cores take ten times as long."""


def fit_weights(parts: Floats, usual: Floats, values: Floats) -> Floats:
    """Finds the most probable weight of each part of the covariance.

    Args:
        parts: (part, run, run). One of them must be the noise.
        usual: (part,), the weights that are most probable before any run.
        values: (run, objective), centred and scaled. All objectives share the weights.

    Returns:
        (part,)
    """
    flat_parts = parts.reshape(len(parts), -1)
    # The objectives rise and fall together, so between them they count as one observation.
    scatter = values @ values.T / values.shape[1]

    def surprise_and_slope(log_factors: Floats) -> tuple[float, Floats]:
        weights = usual * np.exp(log_factors)
        covariance = np.tensordot(weights, parts, 1)
        inverse = np.linalg.inv(covariance)
        misfit = (inverse * scatter).sum() + np.linalg.slogdet(covariance).logabsdet
        of_covariance = inverse - inverse @ scatter @ inverse
        slope = weights * (flat_parts @ of_covariance.ravel())
        unusual = log_factors / PRIOR_SPREAD**2
        return (misfit + unusual @ log_factors) / 2, slope / 2 + unusual

    found = scipy.optimize.minimize(
        surprise_and_slope,
        np.zeros(len(usual)),
        jac=True,
        bounds=[(-LOG_LIMIT, LOG_LIMIT)] * len(usual),
        options={"maxiter": MOST_ITERATIONS, "ftol": 1e-4},
    )
    return usual * np.exp(found.x)
