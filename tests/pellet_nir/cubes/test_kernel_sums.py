import numpy as np
import pytest
from scipy.spatial.distance import cdist

from stoker_pellet_nir.cubes.kernel_sums import kernel_sums

KERNELS = {"rbf": lambda d: np.exp(-(d**2)), "matern32": lambda d: (1 + d) * np.exp(-d)}


@pytest.mark.parametrize("shape", KERNELS)
@pytest.mark.parametrize("penalty", [0.1, 1e-4, 1e-6])
@pytest.mark.parametrize("samples", [60, 1000])
def test_five_digits_are_kept_near_the_training_rows_and_far_from_them(shape, penalty, samples):
    rng, spreads = np.random.default_rng(0), 0.1 * 0.5 ** np.arange(12)
    support, kernel = rng.normal(0, spreads, (samples, 12)), KERNELS[shape]
    y = np.sin(10 * support[:, :2]) + rng.normal(0, 0.05, (samples, 2))
    weights = np.linalg.solve(kernel(cdist(support, support)) + penalty * np.eye(samples), y)
    sums = kernel_sums(support, shape, weights, np.linalg.norm(weights, axis=0).max())
    for distance in (0.1, 1, 3, 10, 1000):
        x = rng.normal(0, distance * spreads, (20, 12)).astype("f4")
        np.testing.assert_allclose(sums(x.T).T, kernel(cdist(x, support)) @ weights, atol=1e-4)
